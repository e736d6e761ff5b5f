// Admission and the connections' clocks, driven as the bridge drives them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <utility>

#include "wasmtime/admission.h"
#include "wasmtime/connection_clock.h"
#include "wasmtime/request_log.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using enum bridge::Verdict;
using enum bridge::ConnectionEvent;

Time now;
Time fake_time() { return now; }

bridge::Waker waker_of(bool& woken) {
  return {&woken, [](bridge::Object flag) { *static_cast<bool*>(flag) = true; }};
}

// An instance is known by the address of its account.
class Request {
 public:
  explicit Request(Admission& admission) : admission_(admission), ticket_(admission.enter()) { ask(); }
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() {
    if (account != nullptr) admission_.retire(account);
    admission_.leave(ticket_);
  }

  bridge::Verdict ask() {
    bridge::Grant grant{};
    woken = false;
    answer = admission_.admit(ticket_, waker_of(woken), &grant);
    account = static_cast<Admission::Account*>(grant.account);
    is_reused = grant.idle_instance != nullptr;
    return answer.verdict;
  }

  bridge::Verdict grow(std::uint64_t bytes) {
    woken = false;
    return admission_.grow(ticket_, bytes, waker_of(woken)).verdict;
  }

  // The guest returns. Its response may still be on its way.
  bool finish() {
    Admission::Account* const instance = std::exchange(account, nullptr);
    const bool kept = admission_.keep(instance, instance);
    if (!kept) admission_.retire(instance);
    return kept;
  }

  bridge::Answer answer{};
  Admission::Account* account = nullptr;
  bool is_reused = false;
  bool woken = false;

 private:
  Admission& admission_;
  Admission::Ticket* ticket_;
};

class AdmissionTest : public testing::Test {
 protected:
  void TearDown() override {
    now += 1h;
    sweep();
    EXPECT_FALSE(admission->is_busy());
  }

  void limit(std::uint32_t instances, std::uint32_t queue, std::uint32_t reuse = 1, MemoryLimits memory = {}) {
    admission.emplace(AdmissionLimits{instances, reuse, queue, 10s, 60s, memory}, fake_time);
    sweep();
  }

  std::unique_ptr<Request> arrive() { return std::make_unique<Request>(*admission); }

  std::vector<bridge::Object> sweep() {
    std::vector<bridge::Object> dropped;
    sweeper_woken = false;
    while (bridge::Object instance = admission->sweep(waker_of(sweeper_woken)).idle_instance) {
      dropped.push_back(instance);
      admission->retire(static_cast<Admission::Account*>(instance));
    }
    return dropped;
  }

  std::optional<Admission> admission;
  bool sweeper_woken = false;
};

constexpr MemoryLimits kHundred{.total = 100, .request_overhead = 10, .initial_instance = 20};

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
  now += 59s;
  EXPECT_EQ(admission->sweep({}).wait, 1000);
  now += 1s;
  EXPECT_EQ(sweep().size(), 1);
  EXPECT_FALSE(arrive()->is_reused);
}

TEST_F(AdmissionTest, RequestsReserveWhatRecentInstancesReachedWhichFades) {
  limit(9, 0, 1, kHundred);
  const auto two_fit = [&] { return arrive()->answer.verdict == Granted; };
  EXPECT_EQ(arrive()->grow(60), Granted);
  for (int small_requests = 0; small_requests < 20; ++small_requests) {
    const auto request = arrive();
    if (small_requests == 0) {
      EXPECT_FALSE(two_fit());
    }
    request->grow(20);
  }
  const auto request = arrive();
  EXPECT_TRUE(two_fit());
}

TEST_F(AdmissionTest, GrowthPastTheWholeBudgetFailsAtOnce) {
  limit(9, 0, 1, kHundred);
  const auto request = arrive();
  EXPECT_EQ(request->grow(90), Granted);
  EXPECT_EQ(request->grow(1), TooLarge);
  EXPECT_EQ(request->grow(UINT64_MAX), TooLarge);
}

TEST_F(AdmissionTest, OneInstanceWaitsToGrowAndComesBeforeTheQueue) {
  limit(9, 9, 1, kHundred);
  const auto grower = arrive();
  auto other = arrive();
  EXPECT_EQ(grower->grow(70), Wait);
  EXPECT_EQ(other->grow(70), Overloaded);
  const auto newcomer = arrive();

  other.reset();
  EXPECT_TRUE(grower->woken);
  EXPECT_EQ(newcomer->ask(), Wait);
  EXPECT_EQ(grower->grow(70), Granted);
}

TEST_F(AdmissionTest, GrowthTimesOut) {
  limit(9, 9, 1, kHundred);
  const auto grower = arrive();
  const auto other = arrive();
  EXPECT_EQ(grower->grow(70), Wait);
  now += 10s;
  EXPECT_EQ(grower->grow(70), Overloaded);
  EXPECT_EQ(other->grow(70), Wait);
}

TEST_F(AdmissionTest, IdleInstancesGiveTheirMemoryUp) {
  limit(9, 9, 5, kHundred);
  const auto grower = arrive();
  arrive()->finish();
  EXPECT_EQ(grower->grow(90), Wait);
  EXPECT_TRUE(sweeper_woken);
  EXPECT_EQ(sweep().size(), 1);
  EXPECT_TRUE(grower->woken);
  EXPECT_EQ(grower->grow(90), Granted);
}

// Nobody asks again unless woken, so a lost wake-up leaves a request waiting at the end.
TEST_F(AdmissionTest, AnyMixKeepsTheLimitsAndServesEveryone) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    limit(3, 4, 1 + (seed % 3), kHundred);
    std::vector<std::unique_ptr<Request>> requests;
    std::map<bridge::Object, std::uint64_t> sizes;
    const auto is_served = [](const auto& request) { return request->answer.verdict == Granted; };
    const auto settle = [&] {
      if (sweeper_woken) {
        for (bridge::Object dropped : sweep()) sizes.erase(dropped);
      }
      for (const auto& request : requests) {
        if (request->woken && request->answer.verdict == Wait) request->ask();
      }
    };
    const auto remove = [&](auto place) {
      sizes.erase((*place)->account);
      requests.erase(place);
    };

    for (int step = 0; step < 200; ++step) {
      if (requests.empty() || random() % 3 == 0) requests.push_back(arrive());
      const auto place = requests.begin() + static_cast<long>(random() % requests.size());
      bridge::Object instance = (*place)->account;
      const std::uint64_t action = random() % 4;
      if (const std::uint64_t bytes = random() % 30; instance != nullptr && action == 0) {
        if ((*place)->grow(bytes) == Granted) sizes[instance] += bytes;
      } else if (instance != nullptr && action == 1) {
        if ((*place)->grow(0) == Granted && !(*place)->finish()) sizes.erase(instance);
      } else if (action == 2) {
        remove(place);
      }
      settle();

      const auto served = std::ranges::count_if(requests, is_served);
      std::uint64_t used = 10 * served;
      for (const auto& [unused, size] : sizes) used += size;
      ASSERT_LE(served, 3) << seed;
      ASSERT_LE(sizes.size(), 3) << seed;
      ASSERT_LE(used, 100) << seed;
    }

    for (; !requests.empty(); settle()) {
      const auto ended = std::ranges::find_if(requests, [](const auto& each) { return each->answer.verdict != Wait; });
      ASSERT_NE(ended, requests.end()) << seed;
      remove(ended);
    }
    TearDown();
    EXPECT_EQ(arrive()->grow(90), Granted) << seed;
  }
}

// How long a connection may stay quiet after `events`, or nothing if for ever.
std::optional<Duration> patience_after(std::initializer_list<bridge::ConnectionEvent> events, bool closing = false) {
  ConnectionClock clock({.header = 30s, .idle = 120s, .linger = 1s}, fake_time);
  for (const auto event : events) clock.note(event);
  for (const Time start = now; now - start < 10min; now += 1s) {
    if (clock.check(closing).expired) return now - start;
  }
  return std::nullopt;
}

TEST(ConnectionClock, WaitsAsLongAsTheStageAllows) {
  EXPECT_EQ(patience_after({}), 30s);
  EXPECT_EQ(patience_after({Read, Http1Request, RequestEnded}), 120s);
  EXPECT_EQ(patience_after({Read, Http1Request, RequestEnded, Read}), 30s);
  EXPECT_EQ(patience_after({Http2Preface, Read}), 120s);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled}), 120s);
  EXPECT_EQ(patience_after({Http2Request, WriteBlocked}), 120s);
}

TEST(ConnectionClock, NeverHoldsAGuestsTimeAgainstTheClient) {
  EXPECT_EQ(patience_after({Http1Request, Read}), std::nullopt);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled, BodyResumed, WriteBlocked, Written}, true), std::nullopt);
}

TEST(ConnectionClock, LingersWhileClosingUnlessAHeadHasBegun) {
  EXPECT_EQ(patience_after({Http1Request, RequestEnded}, true), 1s);
  EXPECT_EQ(patience_after({Read}, true), 30s);
}

TEST(ConnectionClock, ADrippingHeadEarnsNoTime) {
  ConnectionClock clock({.header = 30s, .idle = 120s, .linger = 1s}, fake_time);
  clock.note(Read);
  now += 29s;
  clock.note(Read);
  EXPECT_EQ(clock.check(false).wait, 1000);
}

TEST(RequestLog, KeepsAFailureOnOneLine) {
  const auto text = [](std::string_view view) { return bridge::Text{view.data(), view.size()}; };
  EXPECT_EQ(describe_failure({7, text("GET"), text("/a"), text("caf\u00e9\r\n\x1b[2J\u0085x"), text("at\n   0: f\n")}),
            "request 7 (GET /a) failed: caf\u00e9 [2J x; at 0: f");
}

}  // namespace
}  // namespace wherry
