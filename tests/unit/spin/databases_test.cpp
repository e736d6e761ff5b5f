// Who gets which connection to a database, and what a command leaves in it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "spin/databases/redis_residue.h"
#include "spin/databases/session_pool.h"

namespace wherry::spin {
namespace {

using namespace std::chrono_literals;
using bridge::Residue;
using bridge::SessionStep;
using testing::ElementsAre;
using testing::IsEmpty;
using Id = SessionPool::Id;

Time now;
Time test_time() { return now; }

const SessionLimits kLimits{.for_each_key = 2, .in_all = 4, .idle_bytes = 1000, .keeping = {.idle = 3}};

// Each call returns its orders as text.
class SessionPoolTest : public testing::Test {
 protected:
  using Said = std::vector<std::string>;

  Said ask(SessionKey key) {
    return said([&](const auto& orders) { pool_.ask(++askers_, std::move(key), orders); });
  }
  Said ask(const char* address) { return ask(SessionKey{1, address}); }
  Said keep(Id id, std::uint64_t buffers = 0) {
    return said([&](const auto& orders) { pool_.keep(id, buffers, orders); });
  }
  Said forget(Id id) {
    return said([&](const auto& orders) { pool_.forget(id, orders); });
  }
  Said expire(std::optional<Duration> next) {
    return said([&](const auto& orders) { EXPECT_EQ(pool_.expire(orders), next); });
  }

  static Said said(const std::function<void(const SessionPool::Orders&)>& call) {
    Said texts;
    call([&](bridge::SessionOrder order) {
      const std::array<std::string, 4> steps{"open ", "reuse ", "check ", "close "};
      texts.push_back(steps.at(static_cast<std::size_t>(order.step)) + std::to_string(order.session));
      if (order.step != SessionStep::Close) texts.back() += " for " + std::to_string(order.asker);
    });
    return texts;
  }

  SessionPool pool_{kLimits, test_time};
  SessionPool::Asker askers_ = 0;
};

TEST_F(SessionPoolTest, OnlyTheSameComponentLoginAndTrustShareASession) {
  EXPECT_THAT(ask({1, "a", "pem"}), ElementsAre("open 1 for 1"));
  EXPECT_THAT(keep(1), IsEmpty());
  EXPECT_THAT(ask({2, "a", "pem"}), ElementsAre("open 2 for 2"));
  EXPECT_THAT(ask({1, "b", "pem"}), ElementsAre("open 3 for 3"));
  EXPECT_THAT(ask({1, "a", ""}), ElementsAre("open 4 for 4"));
  EXPECT_THAT(ask({1, "a", "pem"}), ElementsAre("reuse 1 for 5"));
}

TEST_F(SessionPoolTest, TheLatestIsReusedAndAnOlderOneIsChecked) {
  ask("a");
  ask("a");
  keep(1);
  now += 1s;
  keep(2);
  EXPECT_THAT(ask("a"), ElementsAre("reuse 2 for 3"));
  EXPECT_THAT(ask("a"), ElementsAre("check 1 for 4"));
}

TEST_F(SessionPoolTest, AFullKeysAskersWaitInOrderAndHoldUpNoOther) {
  for (int each = 0; each < 4; ++each) ask("slow");
  EXPECT_THAT(ask("slow"), IsEmpty());
  EXPECT_THAT(ask("other"), ElementsAre("open 3 for 6"));
  EXPECT_THAT(keep(3), IsEmpty());
  pool_.withdraw(4);
  EXPECT_THAT(keep(2), ElementsAre("reuse 2 for 3"));
  EXPECT_THAT(forget(1), ElementsAre("open 4 for 5"));
}

TEST_F(SessionPoolTest, AnIdleSessionGivesWayWhenThePoolIsFull) {
  for (const char* address : {"a", "b", "c", "d", "e"}) ask(address);
  EXPECT_THAT(keep(2), ElementsAre("close 2", "open 5 for 5"));
  keep(4);
  keep(1);
  EXPECT_THAT(ask("f"), ElementsAre("close 4", "open 6 for 6"));
}

TEST_F(SessionPoolTest, IdleSessionsAreFewAndSmall) {
  for (const char* address : {"a", "b", "c", "d"}) ask(address);
  for (const Id id : {1U, 2U, 3U}) EXPECT_THAT(keep(id, 300), IsEmpty());
  EXPECT_THAT(keep(4), ElementsAre("close 1"));
  ask("d");
  EXPECT_THAT(keep(4, 600), ElementsAre("close 2"));
  ask("d");
  EXPECT_THAT(keep(4, 1000), ElementsAre("close 4"));
  ask({1, "e", std::string(1000, 'x')});
  EXPECT_THAT(keep(5), ElementsAre("close 5"));
}

TEST_F(SessionPoolTest, IdleAndOldSessionsAreClosed) {
  ask("a");
  ask("a");
  ask("b");
  keep(1);
  now += 10s;
  keep(2);
  EXPECT_THAT(expire(20s), IsEmpty());
  now += 20s;
  EXPECT_THAT(expire(10s), ElementsAre("close 1"));
  now += 5min;
  EXPECT_THAT(expire(std::nullopt), ElementsAre("close 2"));
  EXPECT_THAT(keep(3), ElementsAre("close 3"));
}

TEST(SessionPool, KeepsItsPromisesWhateverTheOrderOfCalls) {
  struct Known {
    std::string address;
    bool is_used;
  };
  std::mt19937 random(17);  // NOLINT(bugprone-random-generator-seed): every run takes the same steps.
  SessionPool pool(kLimits, test_time);
  std::map<Id, Known> sessions;
  std::map<SessionPool::Asker, std::string> askers;
  const auto orders = [&](bridge::SessionOrder order) {
    if (order.step == SessionStep::Open) {
      ASSERT_TRUE(sessions.emplace(order.session, Known{askers.at(order.asker), false}).second);
    }
    Known& session = sessions.at(order.session);
    ASSERT_FALSE(std::exchange(session.is_used, true));
    if (order.step == SessionStep::Close) return static_cast<void>(sessions.erase(order.session));
    const auto first = std::ranges::find_if(askers, [&](const auto& each) { return each.second == session.address; });
    ASSERT_EQ(first->first, order.asker);
    askers.erase(first);
  };
  const auto any_of = [&](auto& items) { return std::next(items.begin(), static_cast<long>(random() % items.size())); };

  for (SessionPool::Asker step = 0; step < 5000; ++step) {
    now += Duration(random() % 4000);
    const auto choice = random() % 10;
    if (choice < 3) {
      pool.ask(step, {1, askers[step] = std::to_string(random() % 4)}, orders);
    } else if (choice == 3) {
      pool.expire(orders);
    } else if (choice == 4 && !askers.empty()) {
      pool.withdraw(askers.extract(any_of(askers)).key());
    } else if (const auto used = sessions.empty() ? sessions.end() : any_of(sessions);
               used != sessions.end() && std::exchange(used->second.is_used, false)) {
      if (choice == 5) {
        pool.forget(sessions.extract(used).key(), orders);
      } else {
        pool.keep(used->first, random() % 1100, orders);
      }
    }

    std::map<std::string, std::size_t> open, busy;
    std::size_t all_busy = 0;
    for (const auto& [id, session] : sessions) {
      ASSERT_LE(++open[session.address], kLimits.for_each_key);
      busy[session.address] += session.is_used;
      all_busy += session.is_used;
    }
    ASSERT_LE(sessions.size(), kLimits.in_all);
    ASSERT_LE(sessions.size() - all_busy, kLimits.keeping.idle);
    for (const auto& [asker, address] : askers) {
      ASSERT_TRUE(busy[address] == kLimits.for_each_key || all_busy == kLimits.in_all) << "it waits needlessly";
    }
  }
}

TEST(SessionLimits, FollowTheContainersMemory) {
  Limits container{};
  EXPECT_EQ(session_limits_for(container, 64).idle_bytes, 16U << 20);
  container.memory_bytes = 64 << 20;
  const SessionLimits limits = session_limits_for(container, 64);
  EXPECT_EQ(std::tuple(limits.in_all, limits.idle_bytes, limits.keeping.idle), std::tuple(128U, 2U << 20, 32U));
}

TEST(RedisResidue, OnlyKnownCommandsLeaveNothing) {
  for (const char* command : {"append", "GET", "hGetAll", "JSON.SET", "exec", "zunionstore"}) {
    EXPECT_EQ(redis_residue(command), Residue::Nothing) << command;
  }
  for (const char* command : {"MULTI", "watch"}) EXPECT_EQ(redis_residue(command), Residue::Resettable) << command;
  for (const char* command : {"AUTH", "hello", "Select", "client", "subscribe", "unsubscribe", "monitor", "reset",
                              "readonly", "script", "quit", "", "get ", "get\r\nselect", "other.get"}) {
    EXPECT_EQ(redis_residue(command), Residue::Lasting) << command;
  }
}

}  // namespace
}  // namespace wherry::spin
