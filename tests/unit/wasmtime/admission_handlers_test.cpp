// A server of several handlers, which may call each other.
#include "admission_fixture.h"

namespace wherry::admission_test {
namespace {

using Handlers = AdmissionTest;

TEST_F(Handlers, AnIdleInstanceServesOnlyItsOwnHandler) {
  limit(4, 4, 10);
  EXPECT_TRUE(arrive({.handler = 0, .depth = 0})->finish());
  const auto other = arrive({.handler = 1, .depth = 0});
  EXPECT_FALSE(other->is_reused);
  EXPECT_TRUE(arrive({.handler = 0, .depth = 0})->is_reused);
}

TEST_F(Handlers, AnotherHandlersIdleInstanceMakesWay) {
  limit(1, 4, 10);
  EXPECT_TRUE(arrive({.handler = 0, .depth = 0})->finish());
  const auto other = arrive({.handler = 1, .depth = 0});
  EXPECT_EQ(other->answer.verdict, Wait);
  EXPECT_EQ(sweep().size(), 1);
  EXPECT_TRUE(other->woken);
  EXPECT_EQ(other->ask(), Granted);
  EXPECT_FALSE(other->is_reused);
}

TEST_F(Handlers, CallersThatFillTheServerAreStillAnswered) {
  deepest_chain = kDeepestChain;
  limit(2, 4);
  Requests callers = fill(0);
  ASSERT_EQ(callers.size(), 2);
  auto first = arrive({.handler = 1, .depth = 1});
  const auto second = arrive({.handler = 1, .depth = 1});
  EXPECT_EQ(first->answer.verdict, Granted);
  EXPECT_EQ(second->answer.verdict, Wait);
  EXPECT_EQ(arrive({.handler = 1, .depth = 2})->answer.verdict, Granted);

  first.reset();
  EXPECT_EQ(second->ask(), Granted);
}

TEST_F(Handlers, CallersThatFillTheMemoryAreStillAnswered) {
  deepest_chain = kDeepestChain;
  limit(1000, 4, 1, kPod);
  const Requests callers = fill(4 * kMiB);
  ASSERT_LT(callers.size(), 32);
  EXPECT_EQ(arrive({.handler = 1, .depth = 1})->answer.verdict, Granted);
}

TEST_F(Handlers, ACallGoesBeforeClientsThatCameEarlier) {
  deepest_chain = kDeepestChain;
  limit(3, 4);
  Requests callers = fill(0, 2);
  const auto under_way = arrive({.handler = 1, .depth = 1});
  const auto client = arrive();
  const auto call = arrive({.handler = 1, .depth = 1});
  ASSERT_EQ(call->answer.verdict, Wait);

  callers.pop_back();
  EXPECT_EQ(call->ask(), Granted);
  EXPECT_EQ(client->ask(), Wait);
}

}  // namespace
}  // namespace wherry::admission_test
