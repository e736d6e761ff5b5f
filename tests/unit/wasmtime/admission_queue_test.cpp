// Admission's queue, and the reuse of instances.
#include <gmock/gmock.h>

#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

TEST_F(AdmissionTest, QueuesInOrderAndThenRefuses) {
  limit(1, 2);
  auto first = arrive();
  const auto second = arrive();
  const auto third = arrive();
  EXPECT_EQ(first->answer.verdict, Granted);
  EXPECT_EQ(third->answer.verdict, Wait);
  EXPECT_EQ(arrive()->answer.verdict, Overloaded);

  first.reset();
  EXPECT_EQ(arrive()->answer.verdict, Wait);
  EXPECT_TRUE(second->woken);
  EXPECT_FALSE(third->woken);
  EXPECT_EQ(third->ask(), Wait);
  EXPECT_EQ(second->ask(), Granted);
}

TEST_F(AdmissionTest, AFloodOfRefusalsIsPaced) {
  limit(1, 0);
  const auto holder = arrive();
  for (int i = 0; i < 32; ++i) ASSERT_EQ(arrive()->answer.verdict, Overloaded);
  now += 5ms;
  const auto late = arrive();
  EXPECT_EQ(late->answer.verdict, Wait);
  EXPECT_EQ(late->answer.wait, 20);
  now += 20ms;
  EXPECT_EQ(late->ask(), Overloaded);
  EXPECT_EQ(late->answer.shortage, Shortage::QueueFull);
  EXPECT_EQ(arrive()->answer.verdict, Overloaded);
}

TEST_F(AdmissionTest, TheQueueTimesOutAndFreesThePlace) {
  limit(1, 1);
  const auto holder = arrive();
  const auto waiter = arrive();
  now += 9s;
  EXPECT_EQ(waiter->ask(), Wait);
  EXPECT_EQ(waiter->answer.wait, 1000);
  now += 1s;
  EXPECT_EQ(waiter->ask(), Overloaded);
  EXPECT_EQ(arrive()->answer.verdict, Wait);
}

TEST_F(AdmissionTest, AClientThatLeavesAsItsTurnComesPassesItOn) {
  limit(1, 2, 5);
  auto holder = arrive();
  auto leaver = arrive();
  const auto next = arrive();
  holder->finish();
  holder.reset();
  leaver.reset();
  EXPECT_EQ(next->ask(), Granted);
  EXPECT_TRUE(next->is_reused);
}

TEST_F(AdmissionTest, ATurnLastsUntilTheResponseIsTaken) {
  limit(1, 1);
  auto slow_client = arrive();
  slow_client->finish();
  const auto next = arrive();
  EXPECT_EQ(next->answer.verdict, Wait);
  slow_client.reset();
  EXPECT_EQ(next->ask(), Granted);
}

TEST_F(AdmissionTest, AnInstanceServesItsNumberOfRequests) {
  limit(4, 0, 3);
  std::vector<bool> reused;
  for (int i = 0; i < 5; ++i) {
    const auto request = arrive();
    reused.push_back(request->is_reused);
    request->finish();
  }
  EXPECT_THAT(reused, testing::ElementsAre(false, true, true, false, true));
}

TEST_F(AdmissionTest, AnIdleInstanceGrowsOld) {
  limit(4, 0, 3);
  arrive()->finish();
  for (int tidyings = 0; tidyings < 2; ++tidyings) {
    now += 29s;
    sweep();
  }
  now += 1s;
  EXPECT_EQ(admission->sweep({}).wait, 1000);
  now += 1s;
  EXPECT_EQ(sweep().size(), 1);
  EXPECT_FALSE(arrive()->is_reused);
}

}  // namespace
}  // namespace wherry::admission_test
