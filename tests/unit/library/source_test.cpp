#include <rapidcheck.h>

#include "expect.h"
#include "oci/image.h"
#include "source/choose.h"
#include "source/docker_init.h"
#include "source/entrypoint.h"
#include "source/files.h"
#include "source/layers.h"

namespace wherry {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

const std::string kModule = "\0asm\1\0\0\0"s;

Entrypoint entrypoint(const std::vector<std::string>& args) { return make_entrypoint(args, Oci{}); }

Layer layer(const std::string& title, const char* type = media_type::kWasmLayer) {
  return {{type, "sha256:" + title, kModule.size(), {{kTitleAnnotation, title}}}, blob_of(kModule)};
}

TEST(Entrypoint, SplitsPathAndFunction) {
  const Entrypoint full = entrypoint({"/app/app.wasm#entry", "other#ignored"});
  EXPECT_EQ(full.func, "entry");
  EXPECT_EQ(full.name, "app");
  EXPECT_EQ(full.arg0, "/app/app.wasm#entry");
  EXPECT_EQ(entrypoint({"#init"}).func, "init");
  EXPECT_EQ(entrypoint({"#init"}).name, std::nullopt);
  EXPECT_EQ(entrypoint({"app#"}).func, "_start");
  EXPECT_EQ(entrypoint({"app#a:b/c#d"}).func, "a:b/c#d");
  EXPECT_EQ(entrypoint({}).func, "_start");
  EXPECT_EQ(entrypoint({}).arg0, std::nullopt);
}

TEST(DockerInit, LeavesTheUsersCommandAlsoInTheDocument) {
  const auto args_of = [](const char* args, const char* destination) {
    const Spec spec = without_docker_init(parse_spec(
        R"({"root": {"path": "rootfs"}, "process": {"cwd": "/", "user": {"uid": 0, "gid": 0}, "args": )"s + args +
            R"(}, "mounts": [{"type": "bind", "source": "/init", "destination": ")" + destination + R"("}]})",
        "/bundle"));
    EXPECT_EQ(parse_spec(spec.document, "/bundle").process.args, spec.process.args);
    return spec.process.args;
  };
  const char* wrapped = R"(["/sbin/docker-init", "--", "app", "--", "x"])";
  EXPECT_THAT(args_of(wrapped, "/sbin/docker-init"), ElementsAre("app", "--", "x"));
  EXPECT_THAT(args_of(wrapped, "/data"), testing::SizeIs(5));
  EXPECT_THAT(args_of(R"(["/sbin/docker-init", "-g", "app"])", "/sbin/docker-init"), testing::SizeIs(3));
}

TEST(Environment, KeepsTheLastOfANameAndAddsPwd) {
  EXPECT_THAT(guest_environment({"A=1", "B=x=y", "A=2"}, "/"), ElementsAre("A=2", "B=x=y"));
  EXPECT_THAT(guest_environment({"A="}, "/work"), ElementsAre("A=", "PWD=/work"));
  EXPECT_THAT(guest_environment({"PWD=/mine"}, "/work"), ElementsAre("PWD=/mine"));
  EXPECT_REFUSED(guest_environment({"A=1", "secret"}, "/"), "entry 2 of");
}

TEST(Format, ComesFromTheFirstBytes) {
  EXPECT_EQ(format_of(blob_of(kModule)), Format::Module);
  EXPECT_EQ(format_of(blob_of("\0asm\x0d\0\1\0"s)), Format::Component);
  EXPECT_EQ(format_of(blob_of("\xEF\xBB\xBF\r\n;; note\r\n(module)")), Format::Text);
  EXPECT_EQ(format_of(blob_of("\177ELF\2")), Format::Native);
  EXPECT_EQ(format_of(blob_of("#!/bin/sh")), Format::Native);
  EXPECT_EQ(format_of(blob_of("\0asm"s)), Format::Other);
  EXPECT_EQ(format_of(blob_of("")), Format::Other);
}

TEST(Layers, OneWasmLayerRunsWhateverTheCommand) {
  EXPECT_EQ(choose_entry({layer("app.toml", "application/toml"), layer("app.wasm")}, "dummy"), 1U);
}

TEST(Layers, TheCommandPicksAmongSeveralByTitle) {
  const std::vector layers{layer("a.wasm"), layer("x/b.wasm"), layer("y/b.wasm")};
  EXPECT_EQ(choose_entry(layers, "/app/a.wasm"), 0U);
  EXPECT_EQ(choose_entry(layers, "/y/b.wasm"), 2U);
  EXPECT_REFUSED(choose_entry(layers, "b.wasm"), R"("a.wasm", "x/b.wasm", "y/b.wasm")");
}

TEST(Exec, NeverTakesADummyCommandForTheApp) {
  const TempFolder root;
  const ContainerFiles view{RootView(open_file(root.path, O_PATH))};
  const Source own = Oci{{layer("app.wasm"), layer("tool.wasm")}, 0};
  const auto choose = [&](const std::string& arg0) {
    ProcessSpec container;
    ProcessSpec exec;
    container.args = {"sh"};
    exec.args = {arg0};
    return choose_exec_source(own, container, exec, view, {.name = "test", .version = "1"});
  };
  EXPECT_FALSE(choose("#health"));
  EXPECT_FALSE(choose("app.wasm#health"));
  EXPECT_EQ(name_of(choose("tool.wasm").value()), "tool.wasm");
  for (const char* other : {"sh", "", "#"}) EXPECT_REFUSED(choose(other), "kubectl debug");
}

TEST(Files, AreSoughtInPathThenInTheWorkingDirectory) {
  const TempFolder root;
  root.write("bin/app/placeholder", "");
  root.write("usr/bin/app", "in path");
  root.write("work/app", "in cwd");
  root.write("work/local", "");
  ProcessSpec process;
  process.env = {"PATH=/bin:/usr/bin"};
  process.cwd = "/work";
  const ContainerFiles view{RootView(open_file(root.path, O_PATH))};
  EXPECT_EQ(find_file(view, process, "app").value().file.path, "/usr/bin/app");
  EXPECT_EQ(find_file(view, process, "./app").value().file.path, "/work/app");
  EXPECT_EQ(find_file(view, process, "local").value().file.path, "/work/local");
  EXPECT_FALSE(find_file(view, process, "missing"));
}

TEST(RootView, FollowsLinksIntoVolumesAndHidesWhatTheyCover) {
  const TempFolder root;
  const TempFolder volume;
  root.link("var/run", "/run");
  root.link("app", "var/run/data/module");
  root.write("tmp/covered", "");
  volume.write("..data/module", "from the volume");
  volume.link("module", "..data/module");
  RootView view(open_file(root.path, O_PATH));
  view.graft("/var/run/data", volume.path);
  view.graft("/tmp", "");
  EXPECT_EQ(view.resolve("/app").path, "/run/data/..data/module");
  EXPECT_EQ(read_file(fd_path(view.resolve("/app").fd.get())), "from the volume");
  EXPECT_FALSE(view.resolve("/tmp/covered").fd);
}

TEST(RootView, RefusesALoop) {
  const TempFolder root;
  root.link("a", "b");
  root.link("b", "/a");
  EXPECT_REFUSED(RootView(open_file(root.path, O_PATH)).resolve("a"), "Too many levels");
}

TEST(RootView, NoPathLeavesTheRoot) {
  const TempFolder outside;
  outside.write("secret", "");
  outside.write("root/dir/file", "");
  outside.link("root/up", "../../..");
  outside.link("root/host", outside.path);
  outside.link("root/dir/back", "../..");
  const RootView view(open_file(outside.path + "/root", O_PATH));
  EXPECT_TRUE(rc::check([&] {
    const auto names = *rc::gen::container<std::vector<std::string>>(
        rc::gen::element<std::string>("..", ".", "up", "host", "dir", "back", "file", "secret", "root"));
    std::string path;
    for (const auto& name : names) path += "/" + name;
    if (const auto found = view.resolve(path + "/dir/.."); found.fd) {
      RC_ASSERT(std::filesystem::read_symlink(fd_path(found.fd.get())).string().starts_with(outside.path + "/root"));
    }
    RC_ASSERT(!view.resolve(path + "/secret").fd);
  }));
}

TEST(Reference, IsNormalisedAsContainerdStoresIt) {
  EXPECT_EQ(normalize_reference("app"), "docker.io/library/app:latest");
  EXPECT_EQ(normalize_reference("team/app:1"), "docker.io/team/app:1");
  EXPECT_EQ(normalize_reference("localhost:5000/app"), "localhost:5000/app:latest");
  EXPECT_EQ(normalize_reference("example.com/app:1@sha256:ab"), "example.com/app@sha256:ab");
}

TEST(Manifest, RefusesADigestThatCouldLeaveTheStore) {
  EXPECT_REFUSED(parse_manifest(R"({"config": {"digest": "sha256:../../etc/shadow", "size": 1}})"), "malformed digest");
  EXPECT_REFUSED(parse_manifest(std::string(100, '[')), "nests deeper");
}

}  // namespace
}  // namespace wherry
