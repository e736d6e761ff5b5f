#include "spin/router.h"

#include <bit>
#include <map>
#include <set>

#include "library/expect.h"
#include "wasmtime/lend.h"
#include "wherry/host_patterns.h"

namespace wherry::spin {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// Each route has a component of its own.
App app_of(const std::vector<std::string>& routes) {
  App app{.name = "shop", .version = "1.2", .variables = {}, .triggers = {}, .components = {}};
  for (const std::string& route : routes) {
    app.components.push_back({std::to_string(app.components.size()), ByDigest{}});
    app.triggers.push_back({route, app.components.back().id});
  }
  return app;
}

struct Routed {
  std::uint16_t status = 0;
  std::uint32_t handler = 0;
  std::string body{};
  std::multimap<std::string, std::string> headers{};
};

Routed send(const Router& router, std::string_view target, std::string_view authority = "example.com",
            bridge::Permit permit = {}, const std::string& client = "10.0.0.7") {
  Routed routed;
  auto add = [&](bridge::RoutedHeader header) {
    routed.headers.emplace(router.header_names().at(header.name), header.value);
  };
  const auto call = [](void* into, bridge::RoutedHeader header) { (*static_cast<decltype(add)*>(into))(header); };
  const bridge::Routing routing =
      router.route({bridge::lend_text(authority), bridge::lend_text(target),
                    std::bit_cast<bridge::Address>(parse_address(client).value()), 4711, permit},
                   {&add, call});
  return {routing.status, routing.handler, std::string(routing.body), routed.headers};
}

std::string winner(std::vector<std::string> routes, std::string_view path) {
  std::ranges::sort(routes);
  std::set<std::string> winners;
  do {
    const Routed routed = send(Router(app_of(routes)), path);
    winners.insert(routed.status == 0 ? routes.at(routed.handler) : std::to_string(routed.status));
  } while (std::ranges::next_permutation(routes).found);
  return winners.size() == 1 ? *winners.begin() : "it depends on the order";
}

TEST(Router, TheMostSpecificRouteWinsInAnyOrder) {
  const std::vector<std::string> routes{"/...", "/a/...", "/a/:name", "/a/b", "/a/b/..."};
  EXPECT_EQ(winner(routes, "/"), "/...");
  EXPECT_EQ(winner(routes, "/ab"), "/...");
  EXPECT_EQ(winner(routes, "/a"), "/a/...");
  EXPECT_EQ(winner(routes, "/a/bc"), "/a/:name");
  EXPECT_EQ(winner(routes, "/a/b"), "/a/b");
  EXPECT_EQ(winner(routes, "/a/b/?c=/d"), "/a/b");
  EXPECT_EQ(winner(routes, "/a/b/c"), "/a/b/...");
  EXPECT_EQ(winner(routes, "/a/c/d"), "/a/...");
  EXPECT_EQ(winner({"/", "/..."}, "/"), "/");
  EXPECT_EQ(winner({"/:file", "/:name.:type", "/:name.txt"}, "/a.txt"), "/:name.txt");
  EXPECT_EQ(winner({"/:file", "/:name.:type"}, "/a.png"), "/:name.:type");
  EXPECT_EQ(winner({"/a", "/a/:name"}, "/a/b/c"), "404");
}

TEST(Router, TheWildcardsPartKeepsItsSlashes) {
  const auto rest = [](const std::string& route, std::string_view path) {
    return send(Router(app_of({route})), path).headers.find("spin-path-info")->second;
  };
  EXPECT_EQ(rest("/a/...", "/a"), "");
  EXPECT_EQ(rest("/a/...", "/a/"), "/");
  EXPECT_EQ(rest("/a/...", "/a/b/c"), "/b/c");
  EXPECT_EQ(rest("/a/*", "/a/b/"), "/b/");
  EXPECT_EQ(rest("/...", "/"), "/");
  EXPECT_EQ(rest("/...", "/a%20b?c"), "/a%20b");
  EXPECT_EQ(rest("/a", "/a/"), "");
}

TEST(Router, ARequestGainsSpinsHeaders) {
  const Router router(app_of({"users/:user_Id/..."}));
  EXPECT_THAT(
      send(router, "/users/7/posts?page=2").headers,
      ElementsAre(Pair("spin-base-path", "/"), Pair("spin-client-addr", "10.0.0.7:4711"),
                  Pair("spin-component-route", "users/:user_Id"),
                  Pair("spin-full-url", "http://example.com/users/7/posts?page=2"),
                  Pair("spin-matched-route", "/users/:user_Id/..."), Pair("spin-path-info", "/posts"),
                  Pair("spin-path-match-user-id", "7"), Pair("spin-raw-component-route", "users/:user_Id/...")));
  EXPECT_THAT(send(router, "/users/7", "a", {}, "fd00::1").headers,
              Contains(Pair("spin-client-addr", "[fd00::1]:4711")));
}

TEST(Router, TheLastOfTwoEqualRoutesWins) {
  const Router router(app_of({"/a", "/a", "/.well-known/spin/mine"}));
  EXPECT_EQ(send(router, "/a").handler, 1);
  EXPECT_THAT(router.warnings(), ElementsAre(HasSubstr("\"/a\" is listed again"), HasSubstr("is never reached")));
}

TEST(Router, AnswersTheWellKnownAndStaticRoutes) {
  App app = app_of({"/..."});
  app.triggers.push_back({"/old", StaticResponse{301, {{"location", "/new"}}, "moved"}});
  const Router router(app);
  EXPECT_EQ(send(router, "/.well-known/spin/health").body, "OK");
  EXPECT_EQ(send(router, "/.well-known/spin/info").body, "{\n  \"name\": \"shop\",\n  \"version\": \"1.2\"\n}");
  EXPECT_EQ(send(router, "/.well-known/spin/other").status, 404);
  const Routed moved = send(router, "/old");
  EXPECT_EQ(moved.status, 301);
  EXPECT_EQ(moved.body, "moved");
  EXPECT_THAT(moved.headers, ElementsAre(Pair("location", "/new")));
}

TEST(Router, OnlyAComponentReachesAPrivateRouteOrHasAChainedAuthority) {
  App app = app_of({"/open", "/..."});
  app.triggers.back().route.reset();
  const Router router(app);
  EXPECT_EQ(send(router, "/x").status, 404);
  for (const char* authority : {"1.spin.internal", "1.SPIN.internal.:80", "a:b@1.spin.internal"}) {
    EXPECT_EQ(send(router, "/open", authority).status, 400) << authority;
  }
  const Routed chained = send(router, "/x/y?z", "1.spin.internal", {bridge::Way::Handler, 1});
  EXPECT_EQ(chained.status, 0);
  EXPECT_EQ(chained.handler, 1);
  EXPECT_THAT(chained.headers, Contains(Pair("spin-path-info", "/x/y")));
}

TEST(Router, NamesAMalformedRoute) {
  for (const std::string route : {"/a/*/b", "/*rest", "/:", "/:a b", "/a\r\nx: y"}) {
    EXPECT_THAT([&] { Router{app_of({route})}; }, testing::ThrowsMessage<Error>(HasSubstr("is malformed"))) << route;
  }
}

}  // namespace
}  // namespace wherry::spin
