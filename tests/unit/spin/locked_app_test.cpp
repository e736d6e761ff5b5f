#include "spin/app/locked_app.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "spin/app/base64.h"
#include "spin/app/field.h"

namespace wherry::spin {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

const std::string kDigest = "sha256:" + std::string(64, 'a');

Json component_named(const std::string& id) {
  return {{"id", id}, {"source", {{"content_type", "application/wasm"}, {"digest", kDigest}}}};
}

Json trigger_for(const std::string& id, const char* type = "http") {
  return {
      {"id", id + "-trigger"}, {"trigger_type", type}, {"trigger_config", {{"route", "/" + id}, {"component", id}}}};
}

// Has the components a and b. Each change is a JSON pointer and its new value.
std::string locked(const std::map<std::string, Json>& changes = {}) {
  Json app{{"spin_lock_version", 0},
           {"metadata", {{"name", "shop"}}},
           {"triggers", {trigger_for("a"), trigger_for("b")}},
           {"components", {component_named("a"), component_named("b")}}};
  for (const auto& [pointer, value] : changes) app[Json::json_pointer(pointer)] = value;
  return app.dump();
}

std::string with(const std::string& pointer, const char* json) { return locked({{pointer, Json::parse(json)}}); }

std::string refusal_of(const std::string& json, Code code = Code::InvalidArgument, const Retained& retained = {}) {
  try {
    read_locked_app(json, retained);
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    return error.what();
  }
  return "accepted";
}

std::vector<std::string> ids_of(const App& app) {
  std::vector<std::string> ids;
  std::ranges::transform(app.components, std::back_inserter(ids), &Component::id);
  return ids;
}

TEST(LockedApp, ReadsAllThatIsServed) {
  const App app = read_locked_app(locked({
      {"/spin_lock_version", 1},
      {"/must_understand", Json::array({"host_requirements", "component_host_requirements"})},
      {"/host_requirements", {{"local_service_chaining", "required"}, {"teleport", "optional"}}},
      {"/metadata/version", "1.2.3"},
      {"/variables", Json::parse(R"({"token": {"secret": true}, "colour": {"default": ""}})")},
      {"/triggers/1/trigger_config/route", {{"private", true}}},
      {"/components/0/env", {{"MODE", "on"}}},
      {"/components/0/config", {{"key", "{{ token }}"}}},
      {"/components/0/source/inline", "AGFzbQ"},
      {"/components/0/files/0", {{"path", "d/./small"}, {"inline", "aGk"}, {"digest", kDigest}}},
      {"/components/0/files/1", {{"path", "large"}, {"digest", kDigest}}},
      {"/components/0/files/2", {{"path", "empty"}, {"inline", ""}}},
      {"/components/0/metadata", Json::parse(R"({"allowed_outbound_hosts": ["redis://r"], "key_value_stores": ["k"],
                                                 "databases": ["d"], "ai_models": ["m"], "from_the_future": 1})")},
  }));
  EXPECT_EQ(app.name, "shop");
  EXPECT_EQ(app.version, "1.2.3");
  EXPECT_THAT(app.variables, ElementsAre(Pair("colour", ""), Pair("token", std::nullopt)));
  ASSERT_EQ(app.triggers.size(), 2);
  EXPECT_EQ(app.triggers[0].route, "/a");
  EXPECT_EQ(app.triggers[1].route, std::nullopt);
  EXPECT_EQ(std::get<std::string>(app.triggers[1].target), "b");

  const Component& a = app.components.at(0);
  EXPECT_EQ(std::get<ByDigest>(a.source).digest, kDigest);
  EXPECT_THAT(a.environment, ElementsAre(Pair("MODE", "on")));
  EXPECT_THAT(a.variables, ElementsAre(Pair("key", "{{ token }}")));
  EXPECT_THAT(a.allowed_outbound_hosts, ElementsAre("redis://r"));
  EXPECT_THAT(a.key_value_stores, ElementsAre("k"));
  EXPECT_THAT(a.databases, ElementsAre("d"));
  ASSERT_EQ(a.files.size(), 3);
  EXPECT_EQ(a.files[0].path, "d/small");
  EXPECT_EQ(std::get<Inline>(a.files[0].content).bytes, "hi");
  EXPECT_EQ(std::get<ByDigest>(a.files[1].content).digest, kDigest);
  EXPECT_EQ(std::get<Inline>(a.files[2].content).bytes, "");
}

TEST(LockedApp, ReadsAStaticResponse) {
  const App app = read_locked_app(with("/triggers/0/trigger_config", R"({"route": "/old", "static_response":
      {"status_code": 301, "headers": {"location": "/new"}, "body": "moved"}})"));
  const auto& response = std::get<StaticResponse>(app.triggers[0].target);
  EXPECT_EQ(response.status, 301);
  EXPECT_THAT(response.headers, ElementsAre(Pair("location", "/new")));
  EXPECT_EQ(response.body, "moved");
  EXPECT_THAT(ids_of(app), ElementsAre("b")) << "a has lost its trigger";
}

TEST(LockedApp, HonoursTheOlderListOfHosts) {
  const auto hosts = [](const char* list) {
    return read_locked_app(with("/components/0/metadata/allowed_http_hosts", list))
        .components[0]
        .allowed_outbound_hosts;
  };
  EXPECT_THAT(hosts(R"(["A.test:81", "https://b.test:443/", "self"])"),
              ElementsAre("http://a.test:81", "https://a.test:81", "http://b.test", "https://b.test", "http://self"));
  EXPECT_THAT(hosts(R"(["a.test", "insecure:allow-all"])"), ElementsAre("http://*:*", "https://*:*", "http://self"));
}

TEST(LockedApp, NamesThePlaceOfAMistake) {
  const char* response = "/triggers/0/trigger_config";
  const std::vector<std::array<const char*, 3>> mistakes{
      {"/spin_lock_version", "null", "spin_lock_version is missing"},
      {"/components", "{}", "components must be a list"},
      {"/triggers", "[]", "has no trigger"},
      {"/components/1/id", R"("a")", "components[1].id is a, which another component has too"},
      {"/components/1/id", R"("../b")", "components[1].id must be 1 to 255 letters"},
      {"/components/0/source/digest", R"("sha256:../x")", "components[0].source.digest must be sha256:"},
      {"/components/0/source", R"({"source": "/etc/passwd"})", "components[0].source.digest is missing"},
      {"/components/0/files", R"([{"path": "x", "source": "/etc/passwd"}])", "files[0].digest is missing"},
      {"/components/0/files", R"([{"path": "a/../../x", "inline": ""}])", "files[0].path must be a file's relative"},
      {"/components/0/files", R"([{"path": "/x", "inline": ""}])", "files[0].path must be"},
      {"/components/0/files", R"([{"path": ".", "inline": ""}])", "files[0].path must be"},
      {"/components/0/files", R"([{"path": "x\u0000", "inline": ""}])", "files[0].path must be"},
      {"/components/0/files", R"([{"path": "x", "inline": "a=b"}])", "files[0].inline is not Base64"},
      {"/components/0/files", R"([{"path": "x", "inline": ""}, {"path": "./x", "inline": ""}])", R"("x" twice)"},
      {"/components/0/files",
       R"([{"path": "x/y", "inline": ""}, {"path": "x.z", "inline": ""}, {"path": "x", "inline": ""}])",
       R"("x" as both a file and a folder)"},
      {"/components/0/env", R"({"A=B": ""})", R"(environment variable "A=B")"},
      {"/components/0/env", R"({"A": 1})", "components[0].env.A must be a string"},
      {"/components/0/metadata/allowed_http_hosts", R"(["a.test/path"])", "allowed_http_hosts[0] must be HOST"},
      {"/metadata/triggers/http/base", R"("/api")", R"(the base "/api")"},
      {"/triggers/0/trigger_config/component", R"("c")", R"(component is "c", which is no component)"},
      {"/triggers/0/trigger_config/route", R"({"private": false})", "route must be a string, or { private = true }"},
      {"/triggers/0/trigger_config/rout", "1", "trigger_config.rout is unknown"},
      {"/triggers/0/trigger_config/static_response", "{}", "either a component or a static_response"},
      {response, R"({"route": "/"})", "either a component or a static_response"},
      {response, R"({"route": "/", "static_response": {"status_code": 101}})", "from 200 to 999"},
      {response, R"({"route": "/", "static_response": {"status_code": 65736}})", "from 200 to 999"},
      {response, R"({"route": "/", "static_response": {"headers": {"a b": ""}}})", R"("a b" is not the name)"},
      {response, R"({"route": "/", "static_response": {"headers": {"a": "\r\nb: c"}}})", "a holds a control"},
      {response, R"({"route": "/", "static_response": {"headers": {"Content-Length": "1"}}})", "not the length"},
  };
  for (const auto& [pointer, value, message] : mistakes)
    EXPECT_THAT(refusal_of(with(pointer, value)), HasSubstr(message));
}

TEST(LockedApp, RefusesByNameWhatIsNotBuilt) {
  const std::vector<std::array<const char*, 3>> cases{
      {"/spin_lock_version", "2", "spin_lock_version is 2"},
      {"/must_understand", R"(["telepathy"])", R"("telepathy")"},
      {"/host_requirements", R"({"teleport": "required"})", "host_requirements.teleport"},
      {"/components/1/host_requirements", R"({"teleport": true})", "components[1].host_requirements.teleport"},
      {"/host_requirements", R"({"middleware": "required"})", "asks for middleware"},
      {"/triggers/0/trigger_dependencies", R"({"middleware": [{}]})", "asks for middleware"},
      {"/components/0/trigger_dependencies", R"({"middleware": [{}]})", "asks for middleware"},
      {"/components/0/dependencies", R"({"a:b/c": {}})", "not yet composed"},
      {"/triggers/1/trigger_type", R"("redis")", R"("b-trigger" is of the type "redis")"},
      {"/triggers/1/trigger_config/executor", R"({"type": "wagi"})", R"("b-trigger" has the executor wagi)"},
  };
  for (const auto& [pointer, value, message] : cases) {
    EXPECT_THAT(refusal_of(with(pointer, value), Code::Unimplemented), HasSubstr(message));
  }
}

TEST(LockedApp, RefusesHostileDocumentsWithoutRepeatingThem) {
  EXPECT_THAT(refusal_of(R"({"variables": {"a": {"default": "hunter2)"),
              AllOf(HasSubstr("not valid JSON"), Not(HasSubstr("hunter2"))));
  EXPECT_THAT(refusal_of("[]"), HasSubstr("the locked app must be a table"));
  EXPECT_THAT(refusal_of(std::string(100'000, '[')), HasSubstr("nests deeper"));
  EXPECT_THAT(refusal_of(std::string(kMaxLockedAppSize + 1, ' '), Code::ResourceExhausted), HasSubstr("16 MiB"));
}

TEST(LockedApp, ServesOnlyWhatIsRetained) {
  const std::string app = locked({{"/triggers/1/trigger_type", "redis"}});
  EXPECT_THAT(ids_of(read_locked_app(app, "a,")), ElementsAre("a"));
  EXPECT_EQ(read_locked_app(app, "a").triggers.size(), 1);
  EXPECT_THAT(ids_of(read_locked_app(locked(), "")), ElementsAre("a", "b"));
  EXPECT_THAT(refusal_of(locked(), Code::InvalidArgument, "a,c"), HasSubstr(R"(RETAIN names "c")"));
}

TEST(LockedApp, RetainsNoComponentWithoutThoseThatItCalls) {
  const char* hosts = "/components/0/metadata/allowed_outbound_hosts";
  const std::string calls_b = with(hosts, R"(["http://b.spin.internal:80"])");
  EXPECT_THAT(refusal_of(calls_b, Code::InvalidArgument, "a"), HasSubstr(R"(a, which may call "b")"));
  EXPECT_THAT(ids_of(read_locked_app(calls_b, "b,a")), ElementsAre("a", "b"));
  EXPECT_THAT(refusal_of(with(hosts, R"(["http://*.spin.internal"])"), Code::InvalidArgument, "a,b"),
              HasSubstr("may call any component"));
  EXPECT_THAT(ids_of(read_locked_app(with(hosts, R"(["http://{{ x }}.spin.internal"])"), "a")), ElementsAre("a"));
}

TEST(LoneApp, SendsEveryRequestToItsComponent) {
  const App app = lone_app(ByPath{"/app.wasm"});
  EXPECT_EQ(app.triggers.at(0).route, "/...");
  EXPECT_EQ(std::get<std::string>(app.triggers[0].target), app.components.at(0).id);
}

TEST(Base64, HasNoPaddingAndTakesItAllTheSame) {
  EXPECT_EQ(to_base64("\xfb\xff"), "+/8");
  EXPECT_EQ(from_base64("aGk="), "hi");
  EXPECT_EQ(from_base64("aGkhx"), std::nullopt);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same bytes each time.
  for (std::string bytes; bytes.size() < 200; bytes.push_back(static_cast<char>(random()))) {
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
  }
}

}  // namespace
}  // namespace wherry::spin
