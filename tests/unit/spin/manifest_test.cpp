#include "spin/app/manifest.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <regex>

#include "spin/app/lock.h"

namespace wherry::spin {
namespace {

namespace fs = std::filesystem;

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

const std::string kHead = "spin_manifest_version = 2\n[application]\nname = 'shop'\n";

// `settings` begin on line 9.
std::string one_component(const std::string& settings) {
  return kHead + "[[trigger.http]]\nroute = '/'\ncomponent = 'a'\n[component.a]\nsource = 'a.wasm'\n" + settings;
}

template <typename Read>
std::string refusal_by(Read read) {
  try {
    read();
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

std::string refusal_of(const std::string& toml) {
  return refusal_by([&] { read_manifest(toml, "/", Listing::Nothing); });
}

constexpr const char* kWhole = R"(spin_manifest_version = 2
[application]
name = "shop"
version = "1.0.0"
authors = ["Team"]
[variables]
token = { required = true, secret = true }
colour = { default = "red" }
[[trigger.http]]
route = "/..."
component = "web"
[[trigger.http]]
route = { private = true }
component = { source = "../lib/inner.wasm" }
[[trigger.http]]
route = "/again"
component = "web"
[component.web]
source = "target/web.wasm"
environment = { MODE = "on" }
variables = { key = "{{ token }}" }
allowed_outbound_hosts = ["http://*.spin.internal"]
key_value_stores = ["default"]
sqlite_databases = ["my_db"]
build = { command = "make" }
[component.unused]
source = "unused.wasm"
)";

TEST(Manifest, IsLockedAsSpinLocksIt) {
  EXPECT_EQ(lock_manifest(kWhole, "/app", Listing::Nothing), Json::parse(R"({
    "spin_lock_version": 1,
    "must_understand": ["component_host_requirements"],
    "metadata": {"name": "shop", "version": "1.0.0", "authors": ["Team"], "triggers": {}, "trigger": {"type": "http"}},
    "variables": {"token": {"secret": true}, "colour": {"default": "red"}},
    "triggers": [
      {"id": "web-http-trigger", "trigger_type": "http", "trigger_config": {"route": "/...", "component": "web"}},
      {"id": "http-trigger1", "trigger_type": "http",
       "trigger_config": {"route": {"private": true}, "component": "http-trigger1-component"}},
      {"id": "http-trigger2", "trigger_type": "http", "trigger_config": {"route": "/again", "component": "web"}}],
    "components": [
      {"id": "web", "source": {"content_type": "application/wasm", "source": "/app/target/web.wasm"},
       "env": {"MODE": "on"}, "config": {"key": "{{ token }}"},
       "host_requirements": {"local_service_chaining": "required"},
       "metadata": {"allowed_outbound_hosts": ["http://*.spin.internal"], "key_value_stores": ["default"],
                    "databases": ["my_db"], "build": {"command": "make"}}},
      {"id": "unused", "source": {"content_type": "application/wasm", "source": "/app/unused.wasm"}},
      {"id": "http-trigger1-component", "source": {"content_type": "application/wasm", "source": "/lib/inner.wasm"}}]
  })"));
}

TEST(Manifest, NamesTheWasmThatItsAppRuns) {
  EXPECT_THAT(component_paths(kWhole, "/app"), ElementsAre("/app/target/web.wasm", "/lib/inner.wasm"));
  const App app = read_manifest(kWhole, "/app", Listing::Nothing);
  ASSERT_EQ(app.components.size(), 2);
  EXPECT_EQ(std::get<ByPath>(app.components[1].source).path, "/lib/inner.wasm");
}

TEST(Manifest, IsTheSameAsWindowsSavesIt) {
  const std::string saved = "\xef\xbb\xbf" + std::regex_replace(kWhole, std::regex("\n"), "\r\n");
  EXPECT_EQ(lock_manifest(saved, "/", Listing::Nothing), lock_manifest(kWhole, "/", Listing::Nothing));
}

TEST(Manifest, ReadsVersion1) {
  const App app = read_manifest(R"(spin_version = "1"
name = "old"
trigger = { type = "http", base = "/" }
[[component]]
id = "My_Part"
source = "a.wasm"
allowed_http_hosts = ["a.test"]
config = { key = "value" }
trigger = { route = "/a" }
[[component]]
id = "strict"
source = "a.wasm"
allowed_outbound_hosts = []
trigger = { route = "/b" })",
                                "/", Listing::Nothing);
  EXPECT_EQ(app.triggers.at(0).route, "/a");
  EXPECT_EQ(app.components.at(0).id, "my-part");
  EXPECT_THAT(app.components[0].variables, ElementsAre(Pair("key", "value")));
  EXPECT_THAT(app.components[0].allowed_outbound_hosts,
              ElementsAre("redis://*:*", "mysql://*:*", "postgres://*:*", "http://a.test", "https://a.test"));
  EXPECT_THAT(app.components.at(1).allowed_outbound_hosts, IsEmpty());
}

TEST(Manifest, NamesTheLineAndTheKeyOfAMistake) {
  const std::string trigger = kHead + "[[trigger.http]]\nroute = '/'\n";
  const std::vector<std::pair<std::string, const char*>> mistakes{
      {"", "spin.toml: spin_manifest_version is missing"},
      {"spin_manifest_version = 3", "line 1: spin_manifest_version must be 2"},
      {kHead, "trigger is missing"},
      {kHead + "[trigger.http]\nroute = '/'", "line 4: trigger.http must be a list"},
      {one_component("files = ["), "not valid TOML: line 9"},
      {one_component("key_value_store = []"), "line 9: component.a.key_value_store is unknown; the keys there are"},
      {one_component("environment = { PORT = 80 }"), "line 9: component.a.environment.PORT must be a string"},
      {one_component("sqlite_databases = [\n'ok',\n'../x']"),
       "line 11: component.a.sqlite_databases[1] is not a label"},
      {one_component("variables = { Key = '' }"), "component.a.variables.Key is not a variable's name"},
      {one_component("[variables]\nx = {}"), "line 10: variables.x must have either a default or required"},
      {one_component("[component.b_c]\nsource = 'b'"), "line 9: component.b_c is not an id"},
      {one_component("[component.b]"), "line 9: component.b.source is missing"},
      {one_component("files = [1]"), "files[0] must be a pattern, or a table"},
      {one_component("files = ['a**']"), "files[0] must have ** alone"},
      {one_component("files = [{ source = 'a', destination = '/../b' }]"), "destination must not lead above /"},
      {trigger + "component = 'b'", "line 6: trigger.http[0].component is \"b\", which is no component"},
      {trigger + "static_response = { status_code = 99 }", "line 6: trigger.http[0].static_response.status_code"},
      {trigger + "component.source = { url = 'u', digest = 'd' }", "source is a URL, and Wherry fetches nothing"},
      {trigger + "component.source = { package = 'a:b', version = '1' }", "source is a package in a registry"},
      {trigger + "component.source = 'a'\nexecutor.type = 'wagi'", "has the executor wagi"},
      {trigger + "dependencies.middleware = [{ path = 'm' }]", "line 6: trigger.http[0].dependencies asks for middle"},
      {one_component("dependencies = { 'a:b/c' = '1' }"), "line 9: component.a.dependencies lists what is not yet"},
      {one_component("[[trigger.mqtt]]\ncomponent = 'a'"), "is of the type \"mqtt\""},
  };
  for (const auto& [toml, message] : mistakes) EXPECT_THAT(refusal_of(toml), HasSubstr(message)) << toml;
}

TEST(Manifest, RepeatsNoValueInAnError) {
  for (const char* value : {"hunter2", "\"hunter2", "['hunter2']", "0xhunter2", "thunter2", "\"\\hunter2\""}) {
    EXPECT_THAT(refusal_of(one_component(std::string("[variables]\nx.default = ") + value)),
                AllOf(HasSubstr("line 10"), Not(HasSubstr("hun"))));
  }
}

TEST(Manifest, BoundsSizeAndDepth) {
  const auto repeated = [](const std::string& part, int times) {
    std::string all;
    while (times-- > 0) all += part;
    return all;
  };
  EXPECT_THAT(refusal_of(std::string(kMaxManifestSize + 1, '#')), HasSubstr("limit of 1 MiB"));
  EXPECT_THAT(refusal_of(repeated("a.", 400'000) + "a = 1"), HasSubstr("dots"));
  EXPECT_THAT(refusal_of("['='" + repeated(".a", 400'000) + "]"), HasSubstr("dots"));
  EXPECT_THAT(refusal_of("a = [\n" + repeated("{" + repeated("a.", 1000) + "a = [\n", 100)), HasSubstr("dots"));
  EXPECT_THAT(refusal_of(repeated("a.", 1999) + "a = 1"), HasSubstr("nests deeper"));
  EXPECT_THAT(refusal_of("a = " + repeated("[", 400'000)), HasSubstr("not valid TOML"));

  std::string large = one_component("description = '" + repeated("A sentence. ", 5000) + "'\n");
  large += repeated("[[trigger.http]]\nroute = '/a.b/...'\ncomponent.source = 'a.wasm'\n", 3000);
  EXPECT_EQ(read_manifest(large, "/", Listing::Nothing).components.size(), 3001);
}

class ManifestFiles : public testing::Test {
 protected:
  ManifestFiles() {
    EXPECT_NE(::mkdtemp(top_.data()), nullptr);
    for (const char* name : {"app/top.txt", "app/static/a.css", "app/static/.hidden", "app/static/img/b.png",
                             "app/static/img/raw/c.png", "shared/d.txt"}) {
      fs::create_directories(path(name).parent_path());
      std::ofstream(path(name)) << name;
    }
  }
  ~ManifestFiles() override { fs::remove_all(top_); }

  fs::path path(const char* name) const { return fs::path(top_) / name; }

  std::vector<AppFile> files(const std::string& settings, Listing listing = Listing::Files) const {
    return read_manifest(one_component(settings), path("app"), listing).components.at(0).files;
  }

  std::vector<std::string> seen(const std::string& settings, Listing listing = Listing::Files) const {
    std::vector<std::string> paths;
    std::ranges::transform(files(settings, listing), std::back_inserter(paths), &AppFile::path);
    return paths;
  }

  std::string refusal(const std::string& settings) const {
    return refusal_by([&] { files(settings); });
  }

 private:
  std::string top_ = testing::TempDir() + "wherry-XXXXXX";
};

TEST_F(ManifestFiles, PatternsKeepTheirPaths) {
  EXPECT_THAT(seen("files = ['static/*', 'top.txt']"), ElementsAre("static/.hidden", "static/a.css", "top.txt"));
  EXPECT_THAT(seen("files = ['./**/*.png']"), ElementsAre("static/img/b.png", "static/img/raw/c.png"));
  EXPECT_THAT(seen("files = ['*/[!b-z].cs?', '**/a.css']"), ElementsAre("static/a.css"));
  EXPECT_THAT(seen("files = ['absent/*']"), IsEmpty());
}

TEST_F(ManifestFiles, APlacementMovesAFileOrAFolder) {
  EXPECT_THAT(seen("files = [{ source = 'static/img', destination = '/' }]"), ElementsAre("b.png", "raw/c.png"));
  const auto moved = files("files = [{ source = '../shared/d.txt', destination = '/etc/e' }]");
  EXPECT_EQ(moved.at(0).path, "etc/e");
  EXPECT_EQ(std::get<ByPath>(moved[0].content).path, path("shared/d.txt"));
}

TEST_F(ManifestFiles, ABareFolderIsWhereEachOfSpinsLoadersPutsIt) {
  EXPECT_THAT(seen("files = ['static/img/raw']"), ElementsAre("static/img/raw/c.png"));
  EXPECT_THAT(seen("files = ['static/img/raw']", Listing::ForImage),
              ElementsAre("static/img/raw/static/img/raw/c.png"));
}

TEST_F(ManifestFiles, ExclusionsGoByThePathInTheAppsFolder) {
  const std::string all = "files = [{ source = 'static', destination = '/s' }]\nexclude_files = ";
  EXPECT_THAT(seen(all + "['*.png']"), ElementsAre("s/.hidden", "s/a.css"));
  EXPECT_THAT(seen(all + "['static/**/a.css', '**/raw/**', '**/.*']"), ElementsAre("s/img/b.png"));
}

TEST_F(ManifestFiles, LinksAreFollowedButNotInACircle) {
  fs::create_symlink(path("shared"), path("app/static/img/raw/link"));
  fs::create_symlink(".", path("app/static/img/raw/circle"));
  fs::create_symlink("nowhere", path("app/static/img/raw/broken"));
  EXPECT_THAT(seen("files = [{ source = 'static/img/raw', destination = '/' }]"), ElementsAre("c.png", "link/d.txt"));
}

TEST_F(ManifestFiles, MistakesAreNamed) {
  EXPECT_THAT(refusal("files = ['absent.txt']"), HasSubstr("absent.txt\", which is no file or folder"));
  EXPECT_THAT(refusal("files = ['../shared/*']"), HasSubstr("inside the app's folder"));
  EXPECT_THAT(refusal("files = [{ source = 'top.txt', destination = '/' }]"), HasSubstr("must end in a name"));
  EXPECT_THAT(refusal("files = ['top.txt', { source = 'static/a.css', destination = 'top.txt' }]"),
              HasSubstr("at \"/top.txt\", where"));
}

TEST_F(ManifestFiles, NoneIsSoughtWhenTheyAreOutOfReach) {
  EXPECT_THAT(seen("files = ['absent.txt', 'top.txt']", Listing::Nothing), IsEmpty());
}

}  // namespace
}  // namespace wherry::spin
