#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "sys/text.h"
#include "wherry/error.h"
#include "wherry/wasm.h"

namespace wherry {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string sized(const std::string& content) {
  std::string size;
  for (std::size_t rest = content.size(); size.empty() || rest > 0; rest >>= 7) {
    size += static_cast<char>((rest & 0x7F) | (rest > 0x7F ? 0x80 : 0));
  }
  return size + content;
}

std::string section(char id, const std::vector<std::string>& items) {
  return id + sized(static_cast<char>(items.size()) + join(items, ""));
}

std::string module_of(const std::string& sections) { return "\0asm\1\0\0\0"s + sections; }
std::string component_of(const std::string& sections) { return "\0asm\x0d\0\1\0"s + sections; }
WasmInterface read(const std::string& wasm) { return read_interface(as_bytes(wasm)); }

std::string module_with_every_import() {
  const std::string wasi = sized("wasi_snapshot_preview1");
  return module_of("\0"s + sized(sized("custom") + std::string(300, '\xFF')) +
                   section(2, {wasi + sized("fd_write") + "\0\x80\1"s, sized("table") + sized("t") + "\1\x63\x05\1\1\2",
                               sized("memory64") + sized("m") + "\2\x0D\1\xFF\xFF\xFF\xFF\xFF\1\x10",
                               sized("global") + sized("") + "\3\x7F\1", sized("tag") + sized("e") + "\4\0\1"s,
                               wasi + sized("") + "\x7F\1" + sized("fd_read") + "\0\1"s,
                               wasi + sized("") + "\x7E\0\1\2"s + sized("sock_open") + sized("proc_exit")}) +
                   section(7, {sized("_start") + "\0\5"s, sized("memory") + "\2\0"s}));
}

std::string component_with_every_import() {
  return component_of(
      section(10, {"\0"s + sized("wasi:io/poll@0.2.0") + "\5\1", "\1"s + sized("resource") + "\3\1"}) + "\1" +
      sized(module_with_every_import()) + "\4" + sized(component_of(section(10, {"\0"s + sized("inner") + "\1\1"}))) +
      section(10, {"\0"s + sized("alias") + "\3\0\7"s, "\0"s + sized("core") + "\0\x11\2"s,
                   "\2"s + sized("a:b/c@0.2") + "\1\1" + sized(".6") + "\5\1"}) +
      section(11, {"\0"s + sized("wasi:cli/run@0.2.0") + "\5\3\0"s, "\0"s + sized("typed") + "\1\2\1\1\4"}));
}

TEST(WasmSections, ReadsAModule) {
  const WasmInterface interface = read(module_with_every_import());
  EXPECT_THAT(interface.imports, ElementsAre("wasi_snapshot_preview1", "table", "memory64", "global", "tag"));
  EXPECT_THAT(interface.exports, ElementsAre("_start", "memory"));
}

TEST(WasmSections, ReadsOnlyAComponentsTopLevel) {
  const WasmInterface interface = read(component_with_every_import());
  EXPECT_THAT(interface.imports, ElementsAre("wasi:io/poll@0.2.0", "resource", "alias", "core", "a:b/c@0.2.6"));
  EXPECT_THAT(interface.exports, ElementsAre("wasi:cli/run@0.2.0", "typed"));
}

TEST(WasmSections, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"(module)", "not a binary Wasm"},
      {module_of("\1\5abc"), "byte 10: it is cut short"},
      {module_of("\7\5\xFF\xFF\xFF\xFF\x0F"), "cut short"},
      {module_of("\1" + std::string(12, '\x80')), "too long"},
      {module_of("\7\2\0\0"s), "longer than its content"},
      {module_of(section(2, {sized("a") + sized("b") + "\x09"})), "unknown kind"},
      {component_of(section(10, {"\7"s + sized("a")})), "unknown form"},
  };
  for (const auto& bad : cases) EXPECT_THAT([&] { read(bad.first); }, ThrowsMessage<Error>(HasSubstr(bad.second)));
}

// The build checks every index, so a read out of bounds would abort.
TEST(WasmSections, DamageGivesAnErrorOrNamesFromTheFile) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  int refused = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string wasm = round % 2 == 0 ? module_with_every_import() : component_with_every_import();
    wasm[random() % wasm.size()] = static_cast<char>(random());
    if (round % 3 == 0) wasm.resize(random() % wasm.size());
    try {
      for (const auto& name : read(wasm).exports) EXPECT_THAT(wasm, HasSubstr(name));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::InvalidArgument);
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

std::string typed_module() {
  const std::string related = "\x4E\2\x5F\1\x78\1\x60\0\0"s;
  return module_of(section(1, {"\x60\2\x7F\x7E\1\x7D", related, "\x4F\0\x60\1\x64\0\0"s}) +
                   section(2, {sized("m") + sized("plain") + "\0\0"s, sized("m") + sized("related") + "\0\2"s,
                               sized("m") + sized("") + "\x7E\2\0\1\1"s + sized("shared")}) +
                   section(3, {"\3"}) + section(7, {sized("own") + "\0\2"s, sized("memory") + "\2\0"s}));
}

std::string typed_component() {
  const std::string function = "\1\x40\0\1\0\4\0"s + sized("f") + "\1\0"s;
  const std::string record = "\1\x72\1" + sized("a") + "\x7D\4\0"s + sized("r") + "\3\0\0"s;
  const auto import = [](const char* name, const std::string& item) { return "\0"s + sized(name) + item; };
  return component_of(section(7, {"\x42\2" + record}) + section(10, {import("a:b/types", "\5\0"s)}) +
                      section(6, {"\3\0\0"s + sized("r")}) + section(7, {"\x42\2" + function}) +
                      section(10, {import("a:b/calls", "\5\2"), import("thing", "\3\1"), import("same", "\3\0\1"s)}));
}

std::vector<std::string> imports_in(const std::string& wasm) {
  std::vector<std::string> lines;
  for (const auto& [module, name, type] : parse_linkage(as_bytes(wasm)).imports) {
    lines.emplace_back(trim(text("{} {} {}", module, name, type)));
  }
  return lines;
}

TEST(Linkage, GivesTheTypesOfAModulesImportsAndExports) {
  EXPECT_THAT(imports_in(typed_module()),
              ElementsAre("m plain (i32, i64) -> f32", "m related () among related types", "m shared a memory"));
  EXPECT_THAT(parse_linkage(as_bytes(typed_module())).parameter_counts, ElementsAre(testing::Pair("own", 1)));
}

TEST(Linkage, LeavesOutWhatAComponentImportsOnlyForItsTypes) {
  EXPECT_THAT(imports_in(typed_component()), ElementsAre("a:b/calls", "thing"));
}

TEST(Linkage, RefusesFewBytesThatStandForManyNames) {
  const std::string items = "\xA0\x8D\6"s + std::string(100'000, '\0');
  const std::string wasm = module_of(section(2, {sized(std::string(1000, 'm')) + sized("") + "\x7E\2\0\1"s + items}));
  EXPECT_THAT([&] { parse_linkage(as_bytes(wasm)); }, ThrowsMessage<Error>(HasSubstr("too many imports")));
}

TEST(Linkage, AnyChangedByteIsReadOrRefused) {
  std::size_t refused = 0;
  for (const std::string& whole : {typed_module(), typed_component()}) {
    for (std::size_t change = 0; change < whole.size() * 256; ++change) {
      std::string wasm = whole;
      wasm[change / 256] = static_cast<char>(change % 256);
      try {
        parse_linkage(as_bytes(wasm));
      } catch (const Error& error) {
        refused += error.code() == Code::InvalidArgument ? 1 : 0;
      }
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace wherry
