// What the quick tier decides: the size of its stacks, and a server's steps to the optimised code.
#include "wasmtime/change_over.h"

#include <thread>

#include "guest/later_code.h"
#include "library/expect.h"
#include "wasmtime/stack.h"

namespace wherry {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::uint64_t kMiB = 1 << 20;

TEST(QuickStack, IsLargerButLeavesMostOfTheMemoryLimit) {
  const auto size_within = [](std::optional<std::uint64_t> limit) {
    return quick_stack_size(8 * kMiB, {.memory_bytes = limit, .cpus{}, .threads{}});
  };
  EXPECT_EQ(size_within(std::nullopt), 64 * kMiB);
  EXPECT_EQ(size_within(128 * kMiB), 32 * kMiB);
  EXPECT_EQ(size_within(16 * kMiB), 8 * kMiB);
}

// The parameter says whether there is a thread to spare.
class ChangeOverTest : public testing::TestWithParam<bool> {
 protected:
  void step_until_it_speaks() {
    while (change_over.step() && lines.empty()) std::this_thread::yield();
  }

  std::optional<LaterCodeSender> sender{std::in_place};
  Blob socket = sender->take_jails_end();
  std::optional<std::thread::id> adopted_by;
  bool is_in_use = true;
  std::vector<std::string> lines;
  ChangeOver change_over = awaiting({""});

  ChangeOver awaiting(std::set<std::string> artifacts) {
    return {LaterCode(socket.fd()),
            std::move(artifacts),
            {.adopt =
                 [this](const LaterCode::Part& part) {
                   if (part.code.size() == 1) throw Error(Code::DataLoss, "it is truncated");
                   adopted_by = std::this_thread::get_id();
                 },
             .release_old_code = [this] { return !is_in_use; },
             .write_line = [this](const std::string& line) { lines.push_back(line); }},
            GetParam()};
  }
};

TEST_P(ChangeOverTest, AdoptsTheCodeAndThenWaitsForTheOldInstances) {
  EXPECT_TRUE(change_over.step());
  EXPECT_THAT(lines, IsEmpty());

  sender->send("", blob_of("code"));
  step_until_it_speaks();
  ASSERT_TRUE(adopted_by);
  EXPECT_EQ(adopted_by != std::this_thread::get_id(), GetParam());
  EXPECT_TRUE(change_over.step());

  is_in_use = false;
  EXPECT_FALSE(change_over.step());
  EXPECT_THAT(lines, ElementsAre(HasSubstr("with optimised code")));
}

TEST_P(ChangeOverTest, EndsIfTheCodeDoesNotLoad) {
  sender->send("", blob_of("?"));
  step_until_it_speaks();
  EXPECT_FALSE(change_over.step());
  EXPECT_THAT(lines, ElementsAre("warning: serving on without optimised code: it is truncated"));
}

TEST_P(ChangeOverTest, EndsIfNoCodeComes) {
  sender.reset();
  step_until_it_speaks();
  EXPECT_FALSE(change_over.step());
  EXPECT_FALSE(adopted_by);
  EXPECT_THAT(lines, ElementsAre(HasSubstr("did not compile it")));
}

TEST_P(ChangeOverTest, SpeaksOnceEveryAwaitedPartHasCome) {
  ChangeOver of_app = awaiting({"a", "b"});
  is_in_use = false;
  sender->send("not retained", blob_of("?"));
  sender->send("b", blob_of("code"));
  for (int steps = 0; steps < 100; ++steps) ASSERT_TRUE(of_app.step());
  EXPECT_THAT(lines, IsEmpty());

  sender->send("a", blob_of("code"));
  while (of_app.step()) std::this_thread::yield();
  EXPECT_THAT(lines, ElementsAre(HasSubstr("with optimised code")));
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutAThread, ChangeOverTest, testing::Bool());

}  // namespace
}  // namespace wherry
