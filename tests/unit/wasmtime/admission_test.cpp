// Admission, driven as the bridge drives it, on a model of the process's memory.
#include "wasmtime/admission.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <utility>

namespace wherry {
namespace {

using namespace std::chrono_literals;
using enum bridge::Verdict;
using bridge::Shortage;

constexpr std::uint64_t kKiB = 1 << 10;
constexpr std::uint64_t kMiB = 1 << 20;
constexpr MemoryLimits kPod{.total = 128 * kMiB, .initial_memory = 44 * kMiB, .threads = 1};

Time now;
Time fake_time() { return now; }

bridge::Waker waker_of(bool& woken) {
  return {&woken, [](bridge::Object flag) { *static_cast<bool*>(flag) = true; }};
}

class Model final : public MemoryGauge {
 public:
  std::uint64_t resident() override {
    std::uint64_t all = (4 * kMiB) + buffers + pool + free_heap;
    for (const auto& [unused, bytes] : instances) all += bytes;
    return all;
  }
  std::uint64_t kept() override { return pool; }
  std::optional<ContainerMemory> container() override { return cgroup; }
  std::uint64_t touched_by_thread() override { return touched; }
  void release_kept(std::uint64_t leave) override { pool = std::min(pool, leave); }
  void trim_heap() override { free_heap = 0; }

  std::map<bridge::Object, std::uint64_t> instances;
  std::uint64_t buffers = 0;
  std::uint64_t pool = 0;
  std::uint64_t free_heap = 0;
  std::uint64_t touched = 0;
  ContainerMemory cgroup;
};

// An instance is known by the address of its account.
class Request {
 public:
  Request(Admission& admission, Model& model, const bridge::Peer* probe)
      : admission_(admission), model_(model), ticket_(admission.enter(probe, waker_of(woken))) {
    ask();
  }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    if (account != nullptr) retire(account);
    admission_.leave(ticket_);
  }

  bridge::Verdict ask() {
    bridge::Grant grant{};
    woken = false;
    answer = admission_.admit(ticket_, &grant);
    account = static_cast<Admission::Account*>(grant.account);
    is_reused = grant.idle_instance != nullptr;
    return answer.verdict;
  }

  bridge::Verdict grow(std::uint64_t bytes, std::uint64_t current = 1) {
    woken = false;
    return admission_.grow(ticket_, current, bytes).verdict;
  }

  // The guest has a time slice, if it may, and touches so many new bytes.
  bridge::Verdict run(std::uint64_t bytes = 0, bool preempted = false) {
    woken = false;
    const bridge::Answer allowed = admission_.resume(ticket_);
    if (allowed.verdict == Overloaded) shed_for = allowed.shortage;
    if (allowed.verdict != Granted) return allowed.verdict;
    model_.instances[account] += bytes;
    model_.touched += bytes;
    admission_.pause(ticket_, preempted);
    return Granted;
  }

  void abandon() { admission_.abandon(ticket_); }

  // The guest returns. Its response may still be on its way.
  bool finish() {
    Admission::Account* const instance = std::exchange(account, nullptr);
    const bool kept = admission_.keep(instance, instance);
    if (!kept) retire(instance);
    return kept;
  }

  bridge::Answer answer{};
  Admission::Account* account = nullptr;
  std::optional<Shortage> shed_for;
  bool is_reused = false;
  bool woken = false;

 private:
  void retire(Admission::Account* instance) {
    model_.instances.erase(instance);
    admission_.retire(instance);
  }

  Admission& admission_;
  Model& model_;
  Admission::Ticket* ticket_;
};

using Requests = std::vector<std::unique_ptr<Request>>;

class AdmissionTest : public testing::Test {
 protected:
  void TearDown() override {
    now += 1h;
    sweep();
    EXPECT_FALSE(admission->is_busy());
    EXPECT_EQ(admission->statistics().instances, 0);
  }

  void limit(std::uint32_t instances, std::uint32_t queue, std::uint32_t reuse = 1, MemoryLimits memory = {}) {
    model.cgroup = {.limit = memory.total};
    admission.emplace(AdmissionLimits{instances, reuse, queue, 10s, 60s, memory}, model, fake_time);
    sweep();
  }

  std::unique_ptr<Request> arrive() { return std::make_unique<Request>(*admission, model, nullptr); }

  std::unique_ptr<Request> probe(std::uint8_t from) {
    const bridge::Peer peer{{from}};
    return std::make_unique<Request>(*admission, model, &peer);
  }

  // Requests that each touch `bytes` and sleep, until one is not let in or there are `most`.
  Requests fill(std::uint64_t bytes, std::size_t most = 1000) {
    Requests held;
    while (held.size() < most) {
      auto request = arrive();
      if (request->answer.verdict != Granted) break;
      request->run(bytes);
      for (int ticks = 0; ticks < 100; ++ticks) admission->tick();
      held.push_back(std::move(request));
    }
    return held;
  }

  void pass(Duration time) {
    now += time;
    admission->tick();
  }

  std::vector<bridge::Object> sweep() {
    std::vector<bridge::Object> dropped;
    sweeper_woken = false;
    while (bridge::Object instance = admission->sweep(waker_of(sweeper_woken)).idle_instance) {
      dropped.push_back(instance);
      model.instances.erase(instance);
      admission->retire(static_cast<Admission::Account*>(instance));
    }
    return dropped;
  }

  Model model;
  std::optional<Admission> admission;
  bool sweeper_woken = false;
};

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

TEST_F(AdmissionTest, HoldsRequestsByWhatTheyTouch) {
  limit(256, 0, 1, kPod);
  EXPECT_EQ(arrive()->grow(kPod.initial_memory, 0), Granted);
  for (const auto& [size, at_least] : {std::pair{2765 * kKiB, 32U}, {922 * kKiB, 96U}}) {
    const Requests held = fill(size);
    EXPECT_GE(held.size(), at_least);
    EXPECT_LE(model.resident(), 112 * kMiB);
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
  EXPECT_EQ(admission->sweep({}).wait, 60'000);
}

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

// Nobody asks again unless woken, so a lost wake-up leaves a request waiting at the end.
TEST_F(AdmissionTest, AnyMixStaysUnderTheLimitAndGetsItsCapacityBack) {
  constexpr std::uint32_t kInstances = 24;
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    limit(kInstances, 4, 1 + (seed % 3), kPod);
    const std::size_t capacity = fill(5 * kMiB).size();
    Requests requests;
    std::map<bridge::Object, std::uint64_t> untouched;
    const auto settle = [&] {
      if (sweeper_woken) sweep();
      for (const auto& request : requests) {
        if (request->woken && request->answer.verdict == Wait) request->ask();
      }
      std::erase_if(untouched, [&](const auto& each) { return !model.instances.contains(each.first); });
    };

    for (int step = 0; step < 400; ++step) {
      if (requests.empty() || random() % 3 == 0) requests.push_back(random() % 8 == 0 ? probe(random() % 4) : arrive());
      const auto place = requests.begin() + static_cast<long>(random() % requests.size());
      Request& request = **place;
      const std::uint64_t action = random() % 12;
      if (request.shed_for || action == 0) {
        requests.erase(place);
      } else if (action == 1) {
        pass(Duration(random() % 300));
      } else if (action == 2) {
        request.abandon();
      } else if (request.account != nullptr && request.run() == Granted) {
        // Granted growth may be touched all at once, and up to a slice's worth of anything else.
        const std::uint64_t bytes = random() % (40 * kMiB);
        if (action < 5 && request.grow(bytes) == Granted) untouched[request.account] += bytes;
        if (action == 5) request.run(std::exchange(untouched[request.account], 0));
        if (action > 6) request.run(std::exchange(untouched[request.account], 0) + (bytes / 6), action % 2 == 0);
        if (action == 6 && request.grow(0) == Granted) request.finish();
      }
      settle();

      const AdmissionStatistics statistics = admission->statistics();
      ASSERT_LE(model.resident(), *kPod.total) << seed;
      ASSERT_LE(statistics.instances, kInstances + kProbePlaces) << seed;
    }

    for (; !requests.empty(); settle()) {
      const auto ended = std::ranges::find_if(requests, [](const auto& each) { return each->answer.verdict != Wait; });
      ASSERT_NE(ended, requests.end()) << seed;
      requests.erase(ended);
    }
    TearDown();
    EXPECT_EQ(fill(5 * kMiB).size(), capacity) << seed;
    EXPECT_EQ(arrive()->grow(100 * kMiB), Granted) << seed;
  }
}

}  // namespace
}  // namespace wherry
