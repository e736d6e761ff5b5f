// The room that Admission keeps for probes.
#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

TEST_F(AdmissionTest, ProbesHaveTwoPlacesAndOneForEachPeer) {
  limit(256, 0, 1, kPod);
  const Requests held = fill(2 * kMiB);
  auto first = probe(1);
  const auto overlapping = probe(1);
  const auto second = probe(2);
  const auto third = probe(3);
  EXPECT_EQ(first->answer.verdict, Granted);
  EXPECT_EQ(overlapping->answer.verdict, Wait);
  EXPECT_EQ(second->answer.verdict, Granted);
  EXPECT_EQ(third->answer.verdict, Wait);
  first.reset();
  EXPECT_EQ(overlapping->ask(), Granted);
  EXPECT_EQ(third->ask(), Wait);
}

TEST_F(AdmissionTest, ForgedProbesEarnLittleAndNotForLong) {
  limit(1, 0);
  const auto holder = arrive();
  Requests forged;
  for (int i = 0; i < 5; ++i) forged.push_back(probe(7));
  EXPECT_EQ(forged.back()->answer.verdict, Overloaded);
  forged.resize(1);
  forged.push_back(probe(8));

  const auto real = probe(1);
  pass(499ms);
  EXPECT_EQ(forged.front()->run(), Granted);
  pass(1ms);
  EXPECT_EQ(forged.front()->run(), Overloaded);
  EXPECT_EQ(forged.front()->shed_for, Shortage::SlowProbe);
  forged.front().reset();
  EXPECT_EQ(real->ask(), Granted);
}

TEST_F(AdmissionTest, AProbeStartsAndGrowsAtTheCostOfAnotherWhenConnectionsHaveTakenTheRest) {
  limit(256, 0, 1, kPod);
  Requests held = fill(kMiB);
  model.buffers = 6 * kMiB;
  const auto real = probe(1);
  const auto let_the_shed_go = [&] { std::erase_if(held, [](auto& each) { return each->run() == Overloaded; }); };
  for (int ticks = 0; ticks < 10 && real->answer.verdict == Wait; ++ticks) {
    pass(5ms);
    let_the_shed_go();
    if (real->woken) real->ask();
  }
  ASSERT_EQ(real->answer.verdict, Granted);
  EXPECT_EQ(real->grow(kMiB), Granted);
  real->run(4 * kMiB);
  for (int steps = 0; steps < 10 && real->run() == Wait; ++steps) let_the_shed_go();
  EXPECT_EQ(real->run(), Granted);
}

}  // namespace
}  // namespace wherry::admission_test
