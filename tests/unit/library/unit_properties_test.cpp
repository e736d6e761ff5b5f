#include "jail/cgroup/unit_properties.h"

#include "expect.h"
#include "jail/cgroup/limits.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

UnitProperty number(const char* name, std::uint64_t value, int since = 0) { return {name, value, since}; }

std::vector<UnitProperty> properties_of(std::string_view document, bool v2 = true) {
  const Resources resources = parse_resources(document);
  CgroupValues values;
  for (const auto& setting : v2 ? v2_settings(resources) : v1_settings(resources)) values[setting.file] = setting.value;
  return unit_properties(values, v2);
}

TEST(UnitProperties, TakeAQuotaInEitherForm) {
  const auto expected = ElementsAre(number("CPUQuotaPeriodUSec", 50'000), number("CPUQuotaPerSecUSec", 600'000));
  EXPECT_THAT(properties_of(R"({"cpu": {"quota": 30000, "period": 50000}})"), expected);
  EXPECT_THAT(properties_of(R"({"cpu": {"quota": 30000, "period": 50000}})", false), expected);
  EXPECT_THAT(properties_of(R"({"cpu": {"quota": 1000}, "unified": {"cpu.max": "30000 50000"}})"), expected);
  EXPECT_THAT(properties_of(R"({"unified": {"cpu.max": "max"}})"),
              ElementsAre(number("CPUQuotaPerSecUSec", UINT64_MAX)));
  EXPECT_THAT(properties_of(R"({"cpu": {"quota": -1}})", false), ElementsAre(number("CPUQuotaPerSecUSec", UINT64_MAX)));
  EXPECT_THAT(properties_of(R"({"cpu": {"quota": 1001}})"), ElementsAre(number("CPUQuotaPerSecUSec", 20'000)));
}

TEST(UnitProperties, LetIdlenessWinOverAWeight) {
  EXPECT_THAT(properties_of(R"({"cpu": {"shares": 1024, "idle": 1}})"), ElementsAre(number("CPUWeight", 0, 252)));
  EXPECT_THAT(properties_of(R"({"unified": {"cpu.idle": "1"}})"), ElementsAre(number("CPUWeight", 0, 252)));
  EXPECT_THAT(properties_of(R"({"cpu": {"shares": 1024, "idle": 0}})"), ElementsAre(number("CPUWeight", 100)));
  EXPECT_THAT(properties_of(R"({"cpu": {"idle": 1}})", false), IsEmpty());
}

TEST(UnitProperties, KeepAGroupKill) {
  EXPECT_THAT(properties_of(R"({"unified": {"memory.oom.group": "1"}})"),
              ElementsAre(UnitProperty{"OOMPolicy", "kill", 253}));
  EXPECT_THAT(properties_of(R"({"unified": {"memory.oom.group": "0"}})"), IsEmpty());
}

TEST(UnitProperties, ReadValuesAsTheKernelDoes) {
  EXPECT_THAT(
      unit_properties({{"memory.max", "max\n"}, {"memory.high", "200M"}, {"io.weight", "default 50\n8:0 70"}}, true),
      ElementsAre(number("MemoryMax", UINT64_MAX), number("MemoryHigh", 200 << 20), number("IOWeight", 50)));
  EXPECT_THAT(properties_of(R"({"cpu": {"cpus": "0-1,9"}})"),
              ElementsAre(UnitProperty{"AllowedCPUs", UnitProperty::Bitmap{3, 2}}));
  EXPECT_THAT(properties_of(R"({"pids": {"limit": 0}})"), ElementsAre(number("TasksMax", 1)));
}

}  // namespace
}  // namespace wherry
