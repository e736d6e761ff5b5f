// How Admission keeps the threads' laps short while more guests want to run than can.
#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

class LapTest : public AdmissionTest {
 protected:
  // The sweeper gets no turn.
  void fall_behind(Request& guest) {
    guest.spin(5ms);
    EXPECT_TRUE(sweeper_woken);
    guest.spin(20ms);
  }
};

TEST_F(LapTest, OnlyProbesRunUntilALateLapEnds) {
  limit(9, 9);
  const auto busy = arrive();
  fall_behind(*busy);
  const auto newcomer = arrive();
  EXPECT_EQ(busy->run(), Wait);
  EXPECT_EQ(newcomer->answer.verdict, Wait);
  EXPECT_EQ(probe(1)->run(), Granted);

  sweep();
  EXPECT_TRUE(busy->woken);
  EXPECT_TRUE(newcomer->woken);
  EXPECT_EQ(busy->run(), Granted);
  EXPECT_EQ(newcomer->ask(), Granted);
}

TEST_F(LapTest, AProbeThatRunsLongWaitsLikeAnyOther) {
  limit(9, 9);
  const auto forged = probe(7);
  for (int slices = 0; slices < 50; ++slices) ASSERT_EQ(forged->run(0, true), Granted);
  fall_behind(*forged);
  EXPECT_EQ(forged->run(), Wait);
}

TEST_F(LapTest, RequestsThatLackOnlyAThreadMayWaitForTheFreePlaces) {
  limit(4, 1);
  const auto busy = arrive();
  fall_behind(*busy);
  Requests waiting;
  for (int i = 0; i < 4; ++i) {
    waiting.push_back(arrive());
    EXPECT_EQ(waiting.back()->answer.verdict, Wait);
  }
  EXPECT_EQ(arrive()->answer.verdict, Overloaded);
}

TEST_F(LapTest, TheTimeOfRefusalsIsNotHeldAgainstGuests) {
  limit(9, 9);
  const auto busy = arrive();
  busy->spin(5ms);
  now += 1s;
  admission->tick();
  EXPECT_EQ(busy->run(), Granted);
}

TEST_F(LapTest, SleepersCostTheThreadsNothing) {
  limit(9, 9);
  const auto sleeper = arrive();
  sleeper->run();
  pass(5ms);
  sweep();
  pass(1s);
  EXPECT_FALSE(sweeper_woken);
}

}  // namespace
}  // namespace wherry::admission_test
