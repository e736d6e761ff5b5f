// How an outgoing request travels: the proxies, the pool, and the choices of one call.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "options/options.h"
#include "sys/text.h"
#include "wasmtime/lend.h"
#include "wasmtime/options.h"
#include "wasmtime/outgoing_call.h"
#include "wherry/host_patterns.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using bridge::lend_text;
using bridge::Route;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Id = ConnectionPool::Id;

Proxies proxies_of(std::vector<std::string> envs) {
  return Proxies(RuntimeContext({.args = {},
                                 .envs = std::move(envs),
                                 .cwd = "/",
                                 .entrypoint = {.func = {}, .name = {}, .arg0 = {}, .source = Oci{}},
                                 .compiled = {},
                                 .options = {},
                                 .limits = {}}));
}

std::string proxy_to(const Proxies& proxies, const char* host, bool secure = false, std::uint16_t port = 80) {
  const Proxy* proxy = proxies.proxy_for({secure, host, port});
  if (proxy == nullptr) return "direct";
  if (!proxy->origin) return "bad";
  return text("{}{} {} {}", proxy->origin->secure ? "TLS " : "", proxy->origin->host, proxy->origin->port,
              proxy->credentials);
}

TEST(Proxies, ReadAUrl) {
  for (const auto& [url, expected] : std::map<std::string, std::string>{
           {"http://Proxy.test:3128/", "proxy.test 3128 "},
           {"proxy.test:3128", "proxy.test 3128 "},
           {"HTTP://proxy.test", "proxy.test 80 "},
           {"https://proxy.test", "TLS proxy.test 443 "},
           {"http://[fd00::1]:8080", "fd00::1 8080 "},
           {"http://me:p%40ss@word@192.0.2.1:1", "192.0.2.1 1 me:p@ss@word"},
           {"http://me@proxy.test", "proxy.test 80 me:"},
           {"", "direct"},
           {"socks5://proxy.test", "bad"},
           {"http://", "bad"},
           {"http://proxy.test:99999", "bad"},
           {"http://proxy.test/path", "bad"},
           {"10.0.0.0/8", "bad"},
           {"*.test", "bad"},
       }) {
    EXPECT_EQ(proxy_to(proxies_of({"HTTP_PROXY=" + url}), "api.test"), expected) << url;
  }
}

TEST(Proxies, GoByTheSchemeAndPreferLowerCase) {
  const Proxies both = proxies_of({"HTTP_PROXY=upper", "http_proxy=lower", "HTTPS_PROXY=secure", "https_proxy="});
  EXPECT_EQ(proxy_to(both, "api.test"), "lower 80 ");
  EXPECT_EQ(proxy_to(both, "api.test", true), "secure 80 ");
  EXPECT_EQ(proxy_to(proxies_of({"HTTP_PROXY=plain"}), "api.test", true), "direct");
}

TEST(Proxies, LeaveOutWhatIsExempt) {
  const Proxies proxies =
      proxies_of({"HTTP_PROXY=p", "NO_PROXY=a.test, .svc *.b.test,,c.test:80,d.test:81,10.0.0.0/8"});
  for (const char* host :
       {"a.test", "X.A.test.", "web.svc", "x.b.test", "c.test", "10.1.2.3", "localhost", "127.0.0.2", "::1"}) {
    EXPECT_EQ(proxy_to(proxies, host), "direct") << host;
  }
  for (const char* host : {"nota.test", "a.test.evil", "d.test", "11.0.0.1", "10.test"}) {
    EXPECT_EQ(proxy_to(proxies, host), "p 80 ") << host;
  }
  EXPECT_THAT(proxies.problems(), IsEmpty());
  EXPECT_EQ(proxy_to(proxies_of({"HTTP_PROXY=p", "no_proxy=*"}), "api.test"), "direct");
}

TEST(Proxies, NameWhatIsWrongButNoPassword) {
  const Proxies proxies = proxies_of({"https_proxy=socks5://me:secret@p", "NO_PROXY=<local>\x1b"});
  EXPECT_THAT(proxies.problems(), ElementsAre(testing::AllOf(HasSubstr("https_proxy"), Not(HasSubstr("secret"))),
                                              testing::AllOf(HasSubstr("<local>"), Not(HasSubstr("\x1b")))));
}

class Pooling : public testing::Test {
 protected:
  static inline Time now{};

  std::optional<Id> take(bool resendable = true) { return pool.take(key, resendable, anywhere); }
  void release(Id id, bool reusable = true) { pool.release(id, reusable, close); }
  Id idle(bool multiplexed = false) {
    const Id id = pool.add(key, peer, multiplexed);
    release(id);
    return id;
  }

  static bool anywhere(const IpAddress& /*peer*/) { return true; }

  const PoolKey key{{false, "api.test", 80}};
  const IpAddress peer = mapped_ipv4({192, 0, 2, 1});
  ConnectionPool pool{{.idle = 2, .streams = 3}, [] { return now; }};
  std::vector<Id> closed;
  const ConnectionPool::Close close = [this](Id id) { closed.push_back(id); };
};

TEST_F(Pooling, GivesAnHttp1ConnectionToOneRequestAtATime) {
  const Id id = idle();
  EXPECT_EQ(take(), id);
  EXPECT_EQ(take(), std::nullopt);
  release(id, false);
  EXPECT_THAT(closed, ElementsAre(id));
}

TEST_F(Pooling, SharesNothingBetweenTargetsOrProtocols) {
  idle();
  for (const PoolKey& other : {PoolKey{{true, "api.test", 80}}, PoolKey{{false, "other.test", 80}},
                               PoolKey{{false, "api.test", 81}}, PoolKey{key.target, true}}) {
    EXPECT_EQ(pool.take(other, true, anywhere), std::nullopt);
  }
}

TEST_F(Pooling, SharesAnHttp2ConnectionUpToEitherSidesLimit) {
  const Id id = idle(true);
  pool.limit_streams(id, 1000, close);
  for (int stream = 0; stream < 3; ++stream) EXPECT_EQ(take(), id);
  EXPECT_EQ(take(), std::nullopt);
  release(id);
  pool.limit_streams(id, 2, close);
  EXPECT_EQ(take(), std::nullopt);

  pool.limit_streams(id, 0, close);
  release(id);
  EXPECT_THAT(closed, IsEmpty());
  release(id);
  EXPECT_THAT(closed, ElementsAre(id));
}

TEST_F(Pooling, UsesTheNewestAndClosesTheOldest) {
  const Id first = idle();
  now += 1ms;
  idle();
  now += 1ms;
  const Id third = idle();
  EXPECT_THAT(closed, ElementsAre(first));
  EXPECT_EQ(take(), third);
}

TEST_F(Pooling, ClosesWhatHasBeenIdleForLong) {
  const Id busy = pool.add(key, peer, false);
  const Id id = idle();
  now += 29s;
  EXPECT_EQ(pool.expire(id, close), 1s);
  now += 1s;
  EXPECT_EQ(take(), std::nullopt);
  pool.expire(id, close);
  pool.expire(busy, close);
  EXPECT_THAT(closed, ElementsAre(id));
}

TEST_F(Pooling, ReplacesABusyConnectionAtLast) {
  const Id id = pool.add(key, peer, true);
  now += 5min;
  EXPECT_EQ(take(), std::nullopt);
  release(id);
  EXPECT_THAT(closed, ElementsAre(id));
}

TEST_F(Pooling, LeavesAnHttp2ConnectionBeforeItsServerWould) {
  const Id id = idle(true);
  int uses = 1;
  for (; uses < 2000 && take(); ++uses) release(id);
  EXPECT_EQ(uses, 1000);
  EXPECT_THAT(closed, ElementsAre(id));
}

TEST_F(Pooling, RisksAStaleHttp1ConnectionOnlyForWhatCanBeResent) {
  const Id id = idle();
  now += 1s;
  EXPECT_EQ(take(false), std::nullopt);
  EXPECT_EQ(take(true), id);
  const Id multiplexed = idle(true);
  now += 20s;
  EXPECT_EQ(take(false), multiplexed);
}

TEST_F(Pooling, KeepsFewerUnderASmallLimit) {
  const auto idle_under = [](std::optional<std::uint64_t> bytes) { return pool_limits_for({bytes, {}, {}}).idle; };
  EXPECT_EQ(idle_under(1 << 20), 4);
  EXPECT_EQ(idle_under(128 << 20), 64);
  EXPECT_EQ(idle_under(1 << 30), 128);
  EXPECT_EQ(idle_under({}), 128);
}

TEST_F(Pooling, NeverClosesWhatIsUsedNorKeepsTooMany) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): every run takes the same steps.
  std::set<Id> open;
  std::vector<Id> used;
  const auto check_close = [&](Id id) { EXPECT_TRUE(open.erase(id) == 1 && std::ranges::count(used, id) == 0); };
  for (int step = 0; step < 20'000; ++step) {
    const auto action = random() % 6;
    if (action < 2) {
      const auto taken = take(random() % 2 == 0);
      used.push_back(taken ? *taken : pool.add(key, peer, random() % 8 == 0));
      ASSERT_NE(open.insert(used.back()).second, taken.has_value());
    } else if (action < 4 && !used.empty()) {
      std::swap(used[random() % used.size()], used.back());
      const Id id = used.back();
      used.pop_back();
      pool.release(id, random() % 8 != 0, check_close);
    } else if (!open.empty()) {
      now += Duration(random() % 2000);
      const Id id = *std::next(open.begin(), static_cast<int>(random() % open.size()));
      pool.expire(id, check_close);
      pool.limit_streams(id, random() % 8, check_close);
    }
    ASSERT_LE(open.size(), std::set(used.begin(), used.end()).size() + pool.limits().idle);
  }
}

class Calling : public Pooling {
 protected:
  static bridge::CallSpec request(const char* method = "GET", const char* type = "", const char* length = "") {
    return {false, lend_text("api.test"), 80, lend_text(method), lend_text(type), lend_text(length), false};
  }

  static NetworkPolicy allowing(const char* hosts) {
    return NetworkPolicy(parse_library_options(text("allowed_hosts = [{}]", hosts)));
  }

  bridge::CallPlan plan(const bridge::CallSpec& spec) const { return OutgoingCall(spec, open, proxied).plan(); }

  const NetworkPolicy open{Options()};
  const Proxies direct = proxies_of({});
  const Proxies proxied = proxies_of({"HTTP_PROXY=proxy.test:3128", "HTTPS_PROXY=proxy.test:3128"});
};

TEST_F(Calling, SpeaksHttp2InClearTextOnlyForGrpc) {
  for (const char* type : {"application/grpc", "application/grpc+proto", "Application/GRPC; x=y"}) {
    EXPECT_TRUE(plan(request("POST", type)).clear_http2) << type;
  }
  for (const char* type : {"", "application/grpc-web", "application/json"}) {
    EXPECT_FALSE(plan(request("POST", type)).clear_http2) << type;
  }
}

TEST_F(Calling, TunnelsWhatAProxyCannotForward) {
  bridge::CallSpec secure = request();
  secure.secure = true;
  EXPECT_EQ(plan(request()).route, Route::Forward);
  EXPECT_EQ(plan(secure).route, Route::Tunnel);
  EXPECT_EQ(plan(request("POST", "application/grpc")).route, Route::Tunnel);
  EXPECT_EQ(OutgoingCall(secure, open, direct).plan().route, Route::Direct);
  EXPECT_EQ(OutgoingCall(request(), open, proxies_of({"HTTP_PROXY=socks5://p"})).plan().route, Route::BadProxy);
}

TEST_F(Calling, AsksAProxyOnlyForAnAllowedHost) {
  const auto route = [&](const char* host, const char* allowed) {
    bridge::CallSpec spec = request();
    spec.host = lend_text(host);
    return OutgoingCall(spec, allowing(allowed), proxied).plan().route;
  };
  EXPECT_EQ(route("api.test", "'*.test:80'"), Route::Forward);
  EXPECT_EQ(route("192.0.2.1", "'192.0.2.0/24'"), Route::Forward);
  EXPECT_EQ(route("api.test", "'proxy.test', 'api.test:443'"), Route::Denied);
  EXPECT_EQ(route("api.test", "'0.0.0.0/0'"), Route::Denied);
  EXPECT_EQ(route("192.0.3.1", "'192.0.2.0/24'"), Route::Denied);
}

TEST_F(Calling, ChecksTheCallersPolicyAtEachUse) {
  const auto gets = [&](const Proxies& proxies, const char* allowed) {
    idle();
    const NetworkPolicy policy = allowing(allowed);
    return OutgoingCall(request(), policy, proxies).take_from(pool).has_value();
  };
  EXPECT_TRUE(gets(direct, "'api.test'"));
  EXPECT_TRUE(gets(direct, "'192.0.2.1'"));
  EXPECT_TRUE(gets(proxied, "'api.test', 'proxy.test:3128'"));
  EXPECT_FALSE(gets(direct, "'192.0.2.2', 'api.test:81'"));
  EXPECT_FALSE(gets(proxied, "'api.test'"));
  EXPECT_FALSE(gets(proxied, "'proxy.test'"));
}

TEST_F(Calling, ResendsOnlyWhatIsIdempotentAndHasNoBody) {
  const auto resends = [&](const bridge::CallSpec& spec) {
    return OutgoingCall(spec, open, direct).may_try_again(true);
  };
  EXPECT_TRUE(resends(request("GET")));
  EXPECT_TRUE(resends(request("DELETE", "", "0")));
  EXPECT_FALSE(resends(request("GET", "", "5")));
  EXPECT_FALSE(resends(request("PUT")));
  for (const char* method : {"POST", "PATCH", "get", "LOCK"}) EXPECT_FALSE(resends(request(method, "", "0"))) << method;
}

TEST_F(Calling, TriesAgainOnceAndOnANewConnection) {
  idle();
  idle();
  OutgoingCall call(request("POST"), open, direct);
  EXPECT_TRUE(call.take_from(pool));
  EXPECT_TRUE(call.may_try_again(false));
  EXPECT_FALSE(call.take_from(pool));
  EXPECT_FALSE(call.may_try_again(false));

  OutgoingCall fresh(request(), open, direct);
  fresh.add_to(pool, peer, false);
  EXPECT_FALSE(fresh.may_try_again(true));
}

TEST(CallTimeouts, LeaveAHandlerTimeToAnswer) {
  EXPECT_LT(kCallTimeouts.connect + kCallTimeouts.head, count_of(http::kRequestTimeout.fallback));
}

}  // namespace
}  // namespace wherry
