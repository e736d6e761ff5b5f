#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <list>

#include "compile/patience.h"
#include "compile/queue.h"
#include "expect.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using Verdict = Place::Verdict;

constexpr std::uint64_t kSmall = 200'000;
constexpr std::uint64_t kLarge = 20'000'000;

struct Job {
  Verdict advance(Demand demand, std::chrono::nanoseconds cpu_time = {}) {
    return verdict = place.advance(demand, cpu_time);
  }

  Place place;
  Verdict verdict = Verdict::Wait;
};

struct Node {
  Job& add(Demand demand, std::uint64_t size = kLarge, Tier tier = Tier::Optimised) {
    Job& job = jobs.emplace_back(Job{Place(CompileLocks(folder.path), slots, tier, size)});
    job.advance(demand);
    return job;
  }

  void end(const Job& job) {
    jobs.remove_if([&](const Job& each) { return &each == &job; });
  }

  std::uint32_t slots = 1;
  TempFolder folder{};
  std::list<Job> jobs{};
};

TEST(CompileQueue, ServesWaitingPodsInOrderOfArrival) {
  Node node;
  const Job& first = node.add(Demand::Waited);
  Job& second = node.add(Demand::Waited);
  Job& third = node.add(Demand::Waited);
  EXPECT_EQ(first.verdict, Verdict::Run);
  EXPECT_EQ(second.verdict, Verdict::Wait);
  node.end(first);
  EXPECT_EQ(third.advance(Demand::Waited), Verdict::Wait);
  EXPECT_EQ(second.advance(Demand::Waited), Verdict::Run);
  node.end(second);
  EXPECT_EQ(third.advance(Demand::Waited), Verdict::Run);
}

TEST(CompileQueue, LetsNoOtherKindOfWorkHoldUpAPod) {
  Node node;
  EXPECT_EQ(node.add(Demand::Wished).verdict, Verdict::Run);
  EXPECT_EQ(node.add(Demand::Wished).verdict, Verdict::Wait);
  EXPECT_EQ(node.add(Demand::Waited).verdict, Verdict::Run);
  EXPECT_EQ(node.add(Demand::Waited).verdict, Verdict::Wait);
  EXPECT_EQ(node.add(Demand::Waited, kLarge, Tier::Quick).verdict, Verdict::Run);
  const Job& small = node.add(Demand::Waited, kSmall);
  EXPECT_EQ(small.verdict, Verdict::Run);
  EXPECT_EQ(small.place.priority(), Priority::Brief);
}

TEST(CompileQueue, SendsASmallButSlowModuleBackToItsPlaceInLine) {
  Node node;
  const Job& large = node.add(Demand::Waited);
  Job& slow = node.add(Demand::Waited, kSmall);
  Job& later = node.add(Demand::Waited);
  EXPECT_EQ(slow.advance(Demand::Waited, 900ms), Verdict::Run);
  EXPECT_EQ(slow.advance(Demand::Waited, 1s), Verdict::Wait);
  EXPECT_EQ(slow.advance(Demand::Waited), Verdict::Wait);
  node.end(large);
  EXPECT_EQ(later.advance(Demand::Waited), Verdict::Wait);
  EXPECT_EQ(slow.advance(Demand::Waited), Verdict::Run);
  EXPECT_EQ(slow.advance(Demand::Waited, 1h), Verdict::Run);
}

TEST(CompileQueue, MovesWorkThatNobodyWaitsForOutOfTheWay) {
  Node node;
  Job& left = node.add(Demand::Waited);
  EXPECT_EQ(left.advance(Demand::None), Verdict::Run);
  EXPECT_EQ(left.place.priority(), Priority::Background);
  Job& second = node.add(Demand::Waited);
  EXPECT_EQ(left.advance(Demand::None), Verdict::Run);
  EXPECT_EQ(second.advance(Demand::Waited), Verdict::Run);

  // Now the background has no room either.
  EXPECT_EQ(second.advance(Demand::None), Verdict::Run);
  node.add(Demand::Waited);
  EXPECT_EQ(second.advance(Demand::Wished), Verdict::Run);
  EXPECT_EQ(second.advance(Demand::None), Verdict::GiveUp);
}

TEST(CompileQueue, HurriesBackgroundWorkOnceAPodWaitsForIt) {
  Node node;
  Job& running = node.add(Demand::Wished);
  Job& queued = node.add(Demand::Wished);
  EXPECT_FALSE(running.place.is_node_hurried());
  EXPECT_EQ(queued.advance(Demand::Waited), Verdict::Run);
  EXPECT_TRUE(running.place.is_node_hurried());
  node.end(queued);
  EXPECT_FALSE(running.place.is_node_hurried());
  EXPECT_EQ(running.advance(Demand::Waited), Verdict::Run);
  EXPECT_EQ(running.place.priority(), Priority::Waited);
}

RC_GTEST_PROP(CompileQueue, BoundsTheCompilersAndFinishesEveryWantedJob, ()) {
  Node node{.slots = *rc::gen::inRange(1U, 4U)};
  const auto any_demand = rc::gen::element(Demand::None, Demand::Wished, Demand::Waited);
  for (int step = *rc::gen::inRange(0, 80); step > 0; --step) {
    node.add(*any_demand, *rc::gen::element(kSmall, kLarge), *rc::gen::element(Tier::Quick, Tier::Optimised));
    Job& job = *std::next(node.jobs.begin(), *rc::gen::inRange<int>(0, std::ssize(node.jobs)));
    const Demand demand = *any_demand;
    if (job.advance(demand, job.verdict == Verdict::Run ? *rc::gen::element(0s, 2s) : 0s) == Verdict::GiveUp) {
      RC_ASSERT(demand == Demand::None);
      node.end(job);
    }
    RC_ASSERT(std::ranges::count(node.jobs, Verdict::Run, &Job::verdict) <=
              node.slots * (3 + Place::kBriefSlotsPerJob));
  }
  while (!node.jobs.empty()) {
    const Demand demand = *rc::gen::element(Demand::Wished, Demand::Waited);
    for (int round = 0; round < 2; ++round) {
      for (Job& job : node.jobs) job.advance(demand);
    }
    RC_ASSERT(node.jobs.remove_if([](const Job& job) { return job.verdict == Verdict::Run; }) > 0U);
  }
}

TEST(Patience, EndsAJobThatNobodyHasWantedForTenMinutes) {
  Patience patience;
  // kubelet's longest back-off, again and again.
  for (int retry = 0; retry < 5; ++retry) {
    patience.pass(5min, Demand::None, true);
    EXPECT_FALSE(patience.is_forsaken());
    patience.pass(1s, Demand::Wished, true);
  }
  patience.pass(10min, Demand::None, true);
  EXPECT_TRUE(patience.is_forsaken());
}

TEST(Patience, CountsNoTimeInTheQueueAndLittleInTheBackground) {
  Patience patience;
  patience.pass(5h, Demand::Waited, false);
  patience.pass(50min, Demand::Wished, true);
  patience.pass(4min, Demand::Waited, true);
  EXPECT_FALSE(patience.has_outlasted(10min));
  patience.pass(1min, Demand::Waited, true);
  EXPECT_TRUE(patience.has_outlasted(10min));
  EXPECT_FALSE(patience.has_outlasted(std::chrono::milliseconds::max()));
}

TEST(Patience, BacksOffLongerEachTimeAndForLongerCompiles) {
  EXPECT_EQ(back_off(1, 5ms), 10s);
  EXPECT_EQ(back_off(3, 5ms), 40s);
  EXPECT_EQ(back_off(2, 10min), 20min);
  EXPECT_EQ(back_off(1000, 10min), 6h);
}

}  // namespace
}  // namespace wherry
