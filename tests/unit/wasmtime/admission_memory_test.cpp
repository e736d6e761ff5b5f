// What Admission charges to the memory limit, and what it gives back.
#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

TEST_F(AdmissionTest, HoldsRequestsByWhatTheyTouch) {
  limit(256, 0, 1, kPod);
  EXPECT_EQ(arrive()->grow(kPod.initial_memory, 0), Granted);
  for (const auto& [size, at_least] : {std::pair{3500 * kKiB, 32U}, {922 * kKiB, 96U}}) {
    const Requests held = fill(size);
    EXPECT_GE(held.size(), at_least);
    EXPECT_LE(model.resident(), 118 * kMiB);
    for (const auto& request : held) EXPECT_EQ(request->run(), Granted);
  }
}

TEST_F(AdmissionTest, RequestsThatHaveNotRunYetCannotAllStart) {
  limit(256, 256, 1, kPod);
  Requests burst;
  for (int i = 0; i < 40; ++i) burst.push_back(arrive());
  EXPECT_EQ(burst.back()->answer.verdict, Wait);
  for (const auto& request : burst) {
    if (request->woken) request->ask();
    ASSERT_EQ(request->answer.verdict, Granted);
    request->run(100 * kKiB);
  }
}

TEST_F(AdmissionTest, OneLargeRequestDoesNotKeepOthersOut) {
  limit(256, 0, 1, kPod);
  const Requests streams = fill(kMiB, 20);
  EXPECT_EQ(arrive()->grow(64 * kMiB), Granted);
  EXPECT_EQ(fill(kMiB, 10).size(), 10);
}

TEST_F(AdmissionTest, WhatRequestsAreExpectedToTakeFadesWithTime) {
  limit(256, 0, 1, kPod);
  const Requests streams = fill(kMiB, 20);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(arrive()->grow(60 * kMiB), Granted);
  const auto first = arrive();
  EXPECT_EQ(arrive()->answer.verdict, Overloaded);
  now += 3s;
  EXPECT_EQ(arrive()->answer.verdict, Granted);
}

TEST_F(AdmissionTest, GrowthCountsInFullAndOnlyOnce) {
  limit(256, 0, 1, kPod);
  const auto large = arrive();
  EXPECT_EQ(large->grow(64 * kMiB), Granted);
  const std::size_t beside_untouched = fill(kMiB).size();
  EXPECT_LT(beside_untouched, 50);
  admission->tick();
  large->run(64 * kMiB);
  EXPECT_EQ(fill(kMiB).size(), beside_untouched);
}

TEST_F(AdmissionTest, GrowthThatCanNeverFitFailsWithoutWaitingForOthers) {
  limit(9, 0, 1, kPod);
  const auto request = arrive();
  EXPECT_EQ(request->grow(100 * kMiB), Granted);
  EXPECT_EQ(request->grow(10 * kMiB), Wait);
  now += 100ms;
  EXPECT_EQ(request->grow(10 * kMiB), TooLarge);
  EXPECT_EQ(request->grow(UINT64_MAX), TooLarge);
  EXPECT_EQ(request->grow(kPod.initial_memory + 1, 0), TooLarge);
}

TEST_F(AdmissionTest, OneInstanceWaitsToGrowAndComesBeforeTheQueueForASecond) {
  limit(9, 9, 1, kPod);
  const auto grower = arrive();
  auto other = arrive();
  other->run(50 * kMiB);
  EXPECT_EQ(grower->grow(70 * kMiB), Wait);
  EXPECT_EQ(other->grow(70 * kMiB), Overloaded);
  const auto newcomer = arrive();
  EXPECT_EQ(newcomer->answer.verdict, Wait);
  pass(1s);
  EXPECT_EQ(newcomer->ask(), Granted);

  other.reset();
  EXPECT_TRUE(grower->woken);
  EXPECT_EQ(grower->grow(70 * kMiB), Granted);
}

TEST_F(AdmissionTest, GrowthTimesOut) {
  limit(9, 9, 1, kPod);
  const auto grower = arrive();
  const auto other = arrive();
  other->run(50 * kMiB);
  EXPECT_EQ(grower->grow(70 * kMiB), Wait);
  now += 10s;
  EXPECT_EQ(grower->grow(70 * kMiB), Overloaded);
  EXPECT_EQ(other->grow(70 * kMiB), Wait);
}

TEST_F(AdmissionTest, IdleInstancesGiveTheirMemoryUp) {
  limit(9, 9, 5, kPod);
  const auto grower = arrive();
  fill(30 * kMiB, 1).front()->finish();
  sweep();
  EXPECT_EQ(grower->grow(90 * kMiB), Wait);
  EXPECT_TRUE(sweeper_woken);
  EXPECT_EQ(sweep().size(), 1);
  EXPECT_TRUE(grower->woken);
  EXPECT_EQ(grower->grow(90 * kMiB), Granted);
}

TEST_F(AdmissionTest, SparePagesAreGivenBackBeforeAnythingIsRefused) {
  limit(9, 0, 1, kPod);
  model.pool = 80 * kMiB;
  model.free_heap = 25 * kMiB;
  EXPECT_EQ(arrive()->grow(100 * kMiB), Granted);
  EXPECT_LE(model.resident(), 18 * kMiB);
}

TEST_F(AdmissionTest, ABurstsPagesAreGivenBackWithoutALimit) {
  limit(9, 0);
  model.pool = 125 * kMiB;
  model.free_heap = 25 * kMiB;
  arrive();
  for (int i = 0; i < 2; ++i) {
    now += 2s;
    sweep();
  }
  EXPECT_EQ(model.resident(), 8 * kMiB);
  EXPECT_EQ(admission->sweep({}).wait, count_of(kRestAfter - 4s));
}

TEST_F(AdmissionTest, AnInstanceForWhichTheHostHeldMuchIsNotReused) {
  limit(9, 9, 100, kPod);
  for (const auto& [bytes, is_kept] : {std::pair(kMiB, true), std::pair(70 * kMiB, false)}) {
    const auto request = arrive();
    ASSERT_EQ(request->reserve(bytes), Granted);
    EXPECT_EQ(request->finish(), is_kept);
  }
  EXPECT_EQ(arrive()->grow(70 * kMiB), Granted);
}

TEST_F(AdmissionTest, BuffersKeepRequestsOutUntilTheyAreTaken) {
  limit(9, 9, 1, kPod);
  model.buffers = 80 * kMiB;
  model.cgroup.besides = 36 * kMiB;
  const auto request = arrive();
  EXPECT_EQ(request->answer.verdict, Wait);
  EXPECT_EQ(admission->statistics().memory_used, 120 * kMiB);
  EXPECT_EQ(admission->statistics().queued, 1);
  model.buffers = 0;
  now += Duration(admission->sweep({}).wait);
  sweep();
  EXPECT_EQ(request->ask(), Granted);
}

TEST_F(AdmissionTest, FollowsALimitThatChanges) {
  limit(256, 0, 1, kPod);
  model.cgroup.limit = 256 * kMiB;
  auto large = arrive();
  EXPECT_EQ(large->grow(200 * kMiB), Granted);
  large->run(200 * kMiB);
  const auto small = arrive();
  small->run(kMiB);

  model.cgroup.limit = 210 * kMiB;
  pass(1s);
  EXPECT_EQ(large->run(), Overloaded);
  large.reset();
  EXPECT_EQ(small->run(), Granted);
  EXPECT_EQ(admission->statistics().memory_limit, 210 * kMiB);
}

TEST_F(AdmissionTest, FewPagesAreKeptForNewInstancesWhereRoomIsScarce) {
  for (const auto& [mebibytes, kept] : {std::pair{128U, 4 * kMiB}, {1024U, 80 * kMiB}}) {
    limit(256, 0, 1, {.total = mebibytes * kMiB});
    model.pool = 80 * kMiB;
    arrive()->run(kMiB);
    EXPECT_EQ(model.pool, kept);
  }
}

TEST_F(AdmissionTest, NoneAreKeptWhileARequestSleeps) {
  limit(256, 0, 1, kPod);
  const auto sleeper = arrive();
  sleeper->run(3 * kMiB);
  model.pool = 4 * kMiB;
  arrive()->run(kMiB);
  EXPECT_EQ(model.pool, 4 * kMiB);
  for (int ticks = 0; ticks < 2; ++ticks) pass(5ms);
  arrive()->run(kMiB);
  EXPECT_EQ(model.pool, 0);
}

TEST_F(AdmissionTest, TheHostCopiesNoMoreThanThereIsRoomFor) {
  limit(256, 0, 1, kPod);
  const auto request = arrive();
  request->grow(40 * kMiB);
  EXPECT_EQ(admission->largest_copy(), 76 * kMiB);
  const auto other = arrive();
  EXPECT_EQ(admission->largest_copy(), 38 * kMiB);
  const Requests held = fill(kMiB);
  EXPECT_LE(admission->largest_copy(), 5 * kMiB);
}

TEST_F(AdmissionTest, TheHeapKeepsNothingSpareWhileMemoryIsFillingUp) {
  limit(256, 0, 1, kPod);
  Requests held = fill(kMiB, 40);
  EXPECT_TRUE(model.keeps_spare_heap);
  Requests more = fill(kMiB, 20);
  EXPECT_FALSE(model.keeps_spare_heap);
  held.clear();
  more.clear();
  admission->tick();
  EXPECT_TRUE(model.keeps_spare_heap);
}

}  // namespace
}  // namespace wherry::admission_test
