#include "node/toml_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "node/marked_lines.h"
#include "sys/text.h"
#include "wherry/error.h"

namespace wherry::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string with_key_added(const std::string& document) {
  TomlFile file("test.toml", document);
  file.add({"a", "b"}, "new", "1");
  return file.document();
}

TEST(TomlFile, AddsAKeyInTheFormOfItsTable) {
  EXPECT_EQ(with_key_added("[a.b]\n\tx = [\n1] # One.\n[c]\n"),
            "[a.b]\n\tx = [\n1] # One.\n\tnew = 1  # added by wherry install\n[c]\n");
  EXPECT_EQ(with_key_added("[a]\n'b' . x = 1\ny = 2\n"),
            "[a]\n'b' . x = 1\n'b' . new = 1  # added by wherry install\ny = 2\n");
  EXPECT_EQ(with_key_added("[a.b]\r\n[c]"), "[a.b]\r\n  new = 1  # added by wherry install\r\n[c]");
  EXPECT_EQ(with_key_added("[a.b.c]"),
            "[a.b.c]\n[a.b]  # added by wherry install\n  new = 1  # added by wherry install");
}

TEST(TomlFile, RefusesWhatItCannotEditAsText) {
  EXPECT_THAT([] { with_key_added("a = { b = { x = 1 } }"); }, ThrowsMessage<Error>(HasSubstr("written inline")));
  EXPECT_THAT([] { with_key_added("\n[a]\nb = 1"); },
              ThrowsMessage<Error>(HasSubstr("test.toml:3: b must be a table")));
}

TEST(TomlFile, AnyTextSurvivesAsAString) {
  const std::string value = "a\"b\\c\n'''\t\x7f é # d";
  TomlFile file("test.toml", "");
  file.add({"a.b", "c d"}, "key", string_text(value));
  EXPECT_EQ(file.string_at({"a.b", "c d", "key"}), value);
  EXPECT_EQ(TomlFile("entry", file.entry_at({"a.b", "c d", "key"})).string_at({"key"}), value);
}

// The same tables in any order, spelling and line ends, among comments and strings that look like them.
std::string some_document(std::mt19937& random) {
  const auto one_of = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
  const std::string list = one_of({"[]", "['é']", "[ # Ours.\n  \"é\",\n]", "[\n]  # [1]"});
  std::vector<std::string> tables{
      one_of({"[a.b]\nlist = ", "[ 'a' . \"b\" ] # é\n  \"é\" = 1\n  list=", "[a]\n\"b\".\"é\" = 1\nb.list = "}) + list,
      "[other]\ntext = '''\n[a.b]\nlist = []\n'''",
      "# [a.b]\n[[many]]\nx = { list = [] }",
      one_of({"", "[fresh.deeper]", "[fresh]"}),
  };
  std::ranges::shuffle(tables, random);
  std::string document = one_of({"", "\xEF\xBB\xBF"});
  const std::string line_end = one_of({"\n", "\r\n"});
  for (const char c : join(tables, one_of({"\n", "\n\n"})) + one_of({"", "\n"})) {
    document += c == '\n' ? line_end : std::string{c};
  }
  return document;
}

TEST(TomlFile, EditsHoldAndUndoExactly) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int round = 0; round < 500; ++round) {
    const std::string original = some_document(random);
    SCOPED_TRACE(original);
    TomlFile file("test.toml", original);
    std::vector<std::string> expected = file.strings_at({"a", "b", "list"});
    expected.insert(expected.begin(), "wherry/*");
    file.add({}, "version", "2");
    file.add({"fresh"}, "one", "['x']");
    file.add({"fresh"}, "two", "2");
    if (round % 2 == 0) file.add({"a", "b"}, "early", "1");
    file.add_to_array({"a", "b", "list"}, "wherry/*");
    file.add({"a", "b"}, "late", "1");

    const TomlFile reread("test.toml", file.document());
    EXPECT_EQ(reread.strings_at({"a", "b", "list"}), expected);
    EXPECT_THAT(reread.strings_at({"fresh", "one"}), ElementsAre("x"));
    EXPECT_EQ(reread.integer_at({"version"}), 2);
    ASSERT_EQ(remove_marked(file.document()), original);
  }
}

}  // namespace
}  // namespace wherry::cli
