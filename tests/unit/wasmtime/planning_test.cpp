// What is decided before a component runs: its composition, entry, interfaces and capacity.
#include "library/expect.h"
#include "wasmtime/capacity.h"
#include "wasmtime/composition.h"
#include "wasmtime/entry.h"
#include "wasmtime/interfaces.h"
#include "wasmtime/names.h"
#include "wasmtime/options.h"

namespace wherry {
namespace {

using bridge::EntryKind;
using bridge::Interface;
using testing::ElementsAre;

constexpr std::uint64_t kMiB = 1 << 20;

TEST(Names, AreCompatibleWithinATrack) {
  EXPECT_TRUE(are_compatible("a:b/c", "a:b/c"));
  EXPECT_TRUE(are_compatible("a:b/c@1.0.0", "a:b/c@1.2.3+build-1"));
  EXPECT_TRUE(are_compatible("a:b/c-d@0.2.0", "a:b/c-d@0.2.12"));
  for (const auto& [one, other] :
       {std::pair{"1.0.0", "10.0.0"}, {"0.2.0", "0.21.0"}, {"0.0.1", "0.0.2"}, {"0.3.0-rc", "0.3.0"}, {"1.0.0", "1"}}) {
    EXPECT_FALSE(are_compatible(std::string("a:b/c@") + one, std::string("a:b/c@") + other)) << one << " " << other;
  }
  EXPECT_FALSE(are_compatible("a:b/c@1.0.0", "a:b/c"));
  EXPECT_FALSE(are_compatible("a:b/c@1.0.0", "a:b/d@1.0.0"));
}

ComponentLayer layer(std::string name, std::vector<std::string> imports, std::vector<std::string> exports) {
  ComponentLayer made{std::move(name), {}};
  made.interface.imports = std::move(imports);
  made.interface.exports = std::move(exports);
  return made;
}

TEST(Composition, WiresWhatTheEntryNeedsOnce) {
  EXPECT_THAT(match_imports({layer("app", {"m@1.0.0", "base", "wasi"}, {"wasi"}), layer("unused", {"base"}, {"other"}),
                             layer("base", {"base"}, {"base"}), layer("middle", {"base"}, {"m@1.2.0"})}),
              ElementsAre(Wire{3, "base", 2, "base"}, Wire{0, "m@1.0.0", 3, "m@1.2.0"}, Wire{0, "base", 2, "base"}));
}

TEST(Composition, PrefersTheExactVersion) {
  EXPECT_THAT(match_imports({layer("app", {"m@1.1.0"}, {}), layer("a", {}, {"m@1.2.0"}), layer("b", {}, {"m@1.1.0"})}),
              ElementsAre(Wire{0, "m@1.1.0", 2, "m@1.1.0"}));
}

TEST(Composition, NamesAnAmbiguityAndACycle) {
  const ComponentLayer app = layer("app", {"x"}, {});
  EXPECT_REFUSED(match_imports({app, layer("a", {}, {"x"}), layer("b", {}, {"x"})}),
                 "the import `x` of app is ambiguous: both a and b export it");
  EXPECT_REFUSED(match_imports({app, layer("a", {"y"}, {"x"}), layer("b", {"x"}, {"y"})}),
                 "the import `x` of b forms a cycle with a");
}

TEST(Entry, IsTheNewestHandlerOrElseTheNewestCommand) {
  std::vector<ExportedFunction> functions{{"wasi:cli/run@0.2.12", "run"}, {"wasi:cli/run@0.2.9", "run"}};
  EXPECT_EQ(choose_entry(functions, kDefaultFunc).function.interface, "wasi:cli/run@0.2.12");
  functions.push_back({"wasi:http/incoming-handler@0.2.0", "handle", 2});
  EXPECT_EQ(choose_entry(functions, kDefaultFunc).kind, EntryKind::Handler02);
  functions.push_back({"wasi:http/handler@0.3.0", "handle", 1});
  EXPECT_EQ(choose_entry(functions, kDefaultFunc).kind, EntryKind::Handler03);
  EXPECT_EQ(choose_entry(functions, "wasi:cli/run@0.2.9#run").kind, EntryKind::Function);
}

TEST(Entry, IsFoundByItsName) {
  const std::vector<ExportedFunction> functions{{"a@1.2.0", "top"},   {"", "top"},    {"a@1.2.0", "inner"},
                                                {"a@1.2.0", "twice"}, {"b", "twice"}, {"", "take", 1}};
  const auto interface_of = [&](std::string_view func) { return choose_entry(functions, func).function.interface; };
  EXPECT_EQ(interface_of("top"), "");
  EXPECT_EQ(interface_of("inner"), "a@1.2.0");
  EXPECT_EQ(interface_of("b#twice"), "b");
  EXPECT_EQ(interface_of("a@1.0.0#twice"), "a@1.2.0");
  EXPECT_REFUSED(interface_of("twice"), "ambiguous; name its interface, as in #a@1.2.0#twice");
  EXPECT_REFUSED(interface_of("b#inner"), "exports no function \"b#inner\"");
  EXPECT_REFUSED(interface_of("take"), "takes parameters");
  EXPECT_REFUSED(interface_of(kDefaultFunc), "exports neither");
}

TEST(Interfaces, FollowTheCircumstances) {
  EXPECT_THAT(interfaces_for({}),
              ElementsAre(Interface::Wasi02, Interface::Http02, Interface::Files02, Interface::Exit02));
  EXPECT_THAT(interfaces_for({.concurrent = true, .restricted = true, .served = true}),
              ElementsAre(Interface::Wasi02, Interface::Http02, Interface::Files02, Interface::Lookup02,
                          Interface::Wasi03, Interface::Http03, Interface::Files03, Interface::Lookup03));
}

Shape read_back(const ShapeTrailer& trailer) {
  return shape_of(blob_of("code" + std::string(reinterpret_cast<const char*>(trailer.data()), sizeof trailer)));
}

constexpr Shape kHandler{.component = true, .outline = {.handler = true}, .resources = {1, 2, 16, 100}};
constexpr Machine kMachine{.cpus = 8, .descriptors = 1024, .scans_pagemap = true};

TEST(Shape, SurvivesItsTrailer) { EXPECT_EQ(trailer_of(read_back(trailer_of(kHandler))), trailer_of(kHandler)); }

TEST(Shape, IsNotTrusted) {
  EXPECT_REFUSED(shape_of(blob_of("short")), "truncated");
  EXPECT_REFUSED(read_back({2}), "damaged");
  EXPECT_REFUSED(read_back({0, 1}), "damaged");
  EXPECT_REFUSED(read_back({0, 0, 0, 0, 0, 0, 0, 2}), "damaged");

  constexpr std::uint64_t kAll = UINT64_MAX;
  const Shape huge = read_back({1, 1, 1, kAll, kAll, kAll, kAll});
  const Capacity limited = plan_capacity({}, {.memory_bytes = 128 * kMiB, .cpus{}, .threads{}}, {huge}, kMachine);
  EXPECT_GE(limited.admission.instances, 1);
  EXPECT_EQ(limited.admission.memory.total, 128 * kMiB);
  const Capacity unlimited = plan_capacity({}, {}, {huge}, kMachine);
  EXPECT_EQ(unlimited.pool.memories / (unlimited.admission.instances + kProbePlaces), huge.resources.memories + 1);
}

TEST(Capacity, WithoutLimitsFollowsTheMachine) {
  const Capacity capacity = plan_capacity({}, {}, {kHandler}, kMachine);
  EXPECT_EQ(capacity.server.threads, 8);
  EXPECT_EQ(capacity.server.connections, 768);
  EXPECT_EQ(capacity.admission.instances, 512);
  EXPECT_EQ(capacity.admission.requests_per_instance.at(0), 1);
  EXPECT_EQ(capacity.admission.memory.total, std::nullopt);
  EXPECT_EQ(capacity.pool.memories, 2 * (512 + kProbePlaces));
  EXPECT_EQ(plan_capacity({}, {}, {kHandler}, {.scans_pagemap = false}).pool.memory_keep_resident, 0);
}

TEST(Capacity, ThreadsFollowTheCpuAndPidsLimits) {
  const auto threads = [](std::optional<double> cpus, std::optional<std::uint64_t> pids) {
    return plan_capacity({}, {.memory_bytes{}, .cpus = cpus, .threads = pids}, {kHandler}, kMachine).server.threads;
  };
  EXPECT_EQ(threads(0.1, {}), 1);
  EXPECT_EQ(threads(2.5, {}), 3);
  EXPECT_EQ(threads(64, {}), 8);
  EXPECT_EQ(threads({}, 6), 3);
  EXPECT_EQ(threads({}, 4), 1);
  EXPECT_EQ(threads({}, 1), 1);
}

TEST(Capacity, AllThreadsFitThePidsLimit) {
  for (std::uint64_t pids = 2; pids < 50; ++pids) {
    const Capacity capacity = plan_capacity({}, {.memory_bytes{}, .cpus{}, .threads = pids}, {kHandler}, kMachine);
    const std::uint32_t workers = capacity.server.threads > 1 ? capacity.server.threads : 0;
    EXPECT_LE(2 + workers + (capacity.has_spare_thread ? capacity.server.blocking_threads : 0), pids);
    EXPECT_EQ(capacity.has_spare_thread, pids > 2);
  }
}

TEST(Capacity, AMemoryLimitBoundsThePlacesWhateverTheGuestsSize) {
  const Machine machine{.cpus = 1, .descriptors = 1 << 20, .scans_pagemap = true};
  Shape large = kHandler;
  large.resources.largest_memory_pages = 4096;
  const Capacity capacity = plan_capacity({}, {.memory_bytes = 128 * kMiB, .cpus{}, .threads{}}, {large}, machine);
  EXPECT_EQ(capacity.admission.memory.total, 128 * kMiB);
  EXPECT_EQ(capacity.admission.instances, 256);
  EXPECT_EQ(capacity.admission.queue_length, 240);
  EXPECT_GT(capacity.server.connections, 256 + 240 + kProbePlaces);
}

TEST(Capacity, AlwaysLetsOneInstanceStart) {
  for (const std::uint64_t limit : {std::uint64_t{1}, 4 * kMiB}) {
    const Capacity capacity = plan_capacity({}, {.memory_bytes = limit, .cpus{}, .threads{}}, {kHandler}, kMachine);
    EXPECT_GE(capacity.admission.instances, 1);
    EXPECT_GE(capacity.server.connections, 1);
  }
}

TEST(Capacity, StaysWithinTheKernelsMappings) {
  Shape concurrent = kHandler;
  concurrent.outline.concurrent = true;
  Options options;
  for (const auto& [wanted, given] : {std::pair{4000U, 4000U}, {16'000U, 6000U}}) {
    options.own.insert_or_assign(std::string(http::kMaxConcurrency.name), wanted);
    const Capacity capacity = plan_capacity(options, {}, {concurrent}, kMachine);
    EXPECT_EQ(capacity.admission.instances, given);
    EXPECT_LT((2 * capacity.pool.stacks) + (4 * capacity.admission.instances), 60'000);
  }
}

TEST(Capacity, TakesTheOptions) {
  Shape concurrent = kHandler;
  concurrent.outline.concurrent = true;
  Options options;
  EXPECT_EQ(plan_capacity(options, {}, {concurrent}, kMachine).admission.requests_per_instance.at(0), 128);
  options.own.emplace(http::kRequestsPerInstance.name, 3U);
  options.own.emplace(http::kMaxConcurrency.name, 5U);
  const Capacity capacity = plan_capacity(options, {}, {concurrent}, kMachine);
  EXPECT_EQ(capacity.admission.requests_per_instance.at(0), 3);
  EXPECT_EQ(capacity.admission.instances, 5);
  EXPECT_EQ(capacity.pool.stacks, 8 * (5 + kProbePlaces));
}

}  // namespace
}  // namespace wherry
