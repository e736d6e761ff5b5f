// Whom Admission stops when room is short.
#include <algorithm>

#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

TEST_F(AdmissionTest, ShedsWhoeverTookMemoryWithoutAskingAndHoldsTheRestBack) {
  limit(9, 0, 1, kPod);
  const auto asked = arrive();
  asked->grow(64 * kMiB);
  asked->run(64 * kMiB);
  const auto small = arrive();
  auto hog = arrive();
  hog->run(49 * kMiB, true);
  small->run(6 * kMiB);

  EXPECT_TRUE(hog->woken);
  EXPECT_EQ(small->run(), Wait);
  EXPECT_EQ(hog->run(), Overloaded);
  EXPECT_EQ(hog->shed_for, Shortage::Memory);
  hog.reset();
  EXPECT_TRUE(small->woken);
  EXPECT_EQ(small->run(), Granted);
  EXPECT_EQ(asked->run(), Granted);
}

TEST_F(AdmissionTest, AHoarderDoesNotRunWhileSmallerGuestsGoOneByOne) {
  limit(256, 0, 1, kPod);
  Requests left = fill(100 * kKiB, 20);
  for (const auto& each : left) each->abandon();
  const auto hog = arrive();
  hog->run(111 * kMiB, true);
  while (!left.empty()) {
    ASSERT_EQ(hog->run(kMiB, true), Wait);
    const auto shed = std::ranges::find_if(left, [](auto& each) { return each->run() == Overloaded; });
    ASSERT_NE(shed, left.end());
    left.erase(shed);
  }
  EXPECT_EQ(hog->run(), Overloaded);
}

TEST_F(AdmissionTest, GuestsTakeTurnsWhileMemoryIsFull) {
  limit(256, 0, 1, kPod);
  Requests held = fill(4 * kMiB);
  held[0]->run(3 * kMiB, true);
  EXPECT_EQ(held[1]->run(), Wait);
  held[0]->run();
  EXPECT_TRUE(held[1]->woken);

  held[1]->run(kKiB, true);
  int slices = 1;
  for (; held[2]->run() == Wait; ++slices) ASSERT_EQ(held[1]->run(0, true), Granted);
  EXPECT_EQ(slices, 50);
}

TEST_F(AdmissionTest, AnInstanceThatLeaksIsReplacedBetweenRequests) {
  limit(9, 0, 128, kPod);
  int fresh = 0;
  for (int i = 0; i < 100; ++i) {
    const auto request = arrive();
    fresh += request->is_reused ? 0 : 1;
    request->run(5 * kMiB);
    ASSERT_EQ(request->run(), Granted);
    request->finish();
  }
  EXPECT_EQ(fresh, 6);
}

TEST_F(AdmissionTest, AGuestWhoseClientLeftRunsOnUntilItsRoomIsWanted) {
  limit(2, 9);
  const auto wanted = arrive();
  auto left = arrive();
  left->abandon();
  EXPECT_EQ(left->run(), Granted);
  const auto next = arrive();
  EXPECT_EQ(left->run(), Overloaded);
  EXPECT_EQ(left->shed_for, Shortage::Abandoned);
  left.reset();
  EXPECT_EQ(next->ask(), Granted);
  EXPECT_EQ(wanted->run(), Granted);
}

TEST_F(AdmissionTest, AGuestWhoseClientLeftGoesBeforeALargerOne) {
  limit(9, 9, 1, kPod);
  auto left = arrive();
  const auto large = arrive();
  left->run(20 * kMiB);
  left->abandon();
  large->run(96 * kMiB);
  EXPECT_EQ(left->run(), Overloaded);
  left.reset();
  EXPECT_EQ(large->run(kMiB), Granted);
  EXPECT_EQ(large->run(), Granted);
}

}  // namespace
}  // namespace wherry::admission_test
