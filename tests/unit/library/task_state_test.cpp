#include "shim/task_state.h"

#include <rapidcheck.h>

#include "expect.h"
#include "shim/turns.h"

namespace wherry {
namespace {

using enum TaskAction;
using enum TaskState;
using testing::ElementsAre;
using testing::IsEmpty;

Lifecycle after_states(std::initializer_list<TaskState> states) {
  Lifecycle life(Added);
  for (const TaskState state : states) life.reach(state);
  return life;
}

std::optional<Code> refusal(const Lifecycle& life, TaskAction action) {
  try {
    life.require(action, "t");
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

std::vector<TaskAction> allowed_after(std::initializer_list<TaskState> states) {
  std::vector<TaskAction> actions{Start, AddExec, StartExec, Pause, Resume, Update, Kill, Delete};
  std::erase_if(actions, [&](TaskAction action) { return refusal(after_states(states), action).has_value(); });
  return actions;
}

TEST(Lifecycle, AllowsEachStateItsOwnActions) {
  EXPECT_THAT(allowed_after({}), ElementsAre(Start, AddExec, Delete));
  EXPECT_THAT(allowed_after({Launching}), ElementsAre(AddExec, Kill, Delete));
  EXPECT_THAT(allowed_after({Created}), ElementsAre(Start, AddExec, StartExec, Update, Kill, Delete));
  EXPECT_THAT(allowed_after({Running}), ElementsAre(AddExec, StartExec, Pause, Update, Kill));
  EXPECT_THAT(allowed_after({Running, Paused}), ElementsAre(Resume, Update, Kill));
  EXPECT_THAT(allowed_after({Created, Killed}), ElementsAre(AddExec, Kill, Delete));
  EXPECT_THAT(allowed_after({Running, Killed}), ElementsAre(AddExec, Kill));
  EXPECT_THAT(allowed_after({Running, Exited}), ElementsAre(AddExec, Delete));
  EXPECT_EQ(refusal(Lifecycle(Launching), AddExec), Code::FailedPrecondition);
  EXPECT_THAT(allowed_after({Running, Stopped}), ElementsAre(Delete));
  EXPECT_THAT(allowed_after({Stopped, Deleted}), IsEmpty());
}

TEST(Lifecycle, RefusesWithTheCodesThatContainerdTestsFor) {
  EXPECT_EQ(refusal(after_states({}), Kill), Code::FailedPrecondition);
  EXPECT_EQ(refusal(after_states({Running}), Delete), Code::FailedPrecondition);
  EXPECT_EQ(refusal(after_states({Running, Exited}), Kill), Code::NotFound);
  EXPECT_EQ(refusal(after_states({Stopped, Deleted}), Start), Code::NotFound);
  EXPECT_REFUSED(after_states({Running, Paused}).require(StartExec, "web"), "cannot exec in web: it is paused");
}

TEST(Lifecycle, KeepsAKillThatOvertookACall) {
  for (const auto& [reached, status] :
       {std::pair{Created, TaskStatus::Created}, std::pair{Running, TaskStatus::Running},
        std::pair{Paused, TaskStatus::Paused}}) {
    const Lifecycle life = after_states({Launching, Killed, reached});
    EXPECT_EQ(life.state(), Killed);
    EXPECT_EQ(life.status(), status);
  }
}

TEST(Lifecycle, NeverComesBackFromItsEnd) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint8_t>& draws) {
    Lifecycle life(Added);
    for (const std::uint8_t draw : draws) {
      const TaskState before = life.state();
      life.reach(static_cast<TaskState>(draw % (static_cast<int>(Deleted) + 1)));
      RC_ASSERT(before < Killed || life.state() >= before);
      RC_ASSERT((life.status() == TaskStatus::Stopped) == (life.state() >= Stopped));
    }
  }));
}

Async<> work_in_turn(Loop& loop, Turns& turns, std::string& trail, char name, bool fails) {
  const Turn turn = co_await turns.take();
  trail += name;
  co_await sleep_for(loop, std::chrono::milliseconds(1));
  trail += name;
  if (fails) throw Error(Code::Internal, "on purpose");
}

TEST(Turns, ComeOneAtATimeEvenAfterAFailure) {
  Loop loop(1);
  Turns turns(loop);
  std::string trail;
  for (const char name : {'a', 'b', 'c'}) detach(loop, work_in_turn(loop, turns, trail, name, name == 'a'));
  loop.run();
  EXPECT_EQ(trail, "aabbcc");
}

}  // namespace
}  // namespace wherry
