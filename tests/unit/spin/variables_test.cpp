#include "spin/stores/variables.h"

#include "library/expect.h"
#include "spin/stores/dotenv.h"

namespace wherry::spin {
namespace {

using testing::ElementsAre;
using testing::Pair;
using Files = std::map<std::string, std::string>;

Variables variables_of(const decltype(App::variables)& declared, const Environment& environment = {},
                       std::string_view runtime_config = "", const Files& files = {}) {
  App app;
  app.variables = declared;
  return {app, read_runtime_config(runtime_config, "/app").providers, environment,
          [&](const std::string& path) { return files.contains(path) ? std::optional(files.at(path)) : std::nullopt; }};
}

TEST(Variables, ComeFromProvidersThenTheEnvironmentThenTheirDefaults) {
  const Variables variables = variables_of(
      {{"a", "x"}, {"b", "x"}, {"c", "x"}, {"d", "x"}, {"e", "x"}, {"f", "x"}, {"g", "default"}, {"h", "x"}},
      {{"MY_A", "x"},
       {"MY_B", "prefixed"},
       {"C", "x"},
       {"D", "bare"},
       {"SPIN_VARIABLE_D", "x"},
       {"SPIN_VARIABLE_E", "usual"},
       {"SPIN_VARIABLE_H", ""}},
      R"(config_provider = [{type = "static", values = {a = "static"}}, {type = "env", prefix = "MY", dotenv_path = "my"}])",
      {{"/app/my", "MY_B=x\nMY_C=named"}, {"/app/.env", "SPIN_VARIABLE_E=x\nSPIN_VARIABLE_F=dotenv\nG=x"}});
  EXPECT_EQ(variables.expand("{{a}} {{b}} {{c}} {{d}} {{e}} {{f}} {{g}} <{{h}}>"),
            "static prefixed named bare usual dotenv default <>");
}

TEST(Variables, WithoutAValueAreAllNamed) {
  const Variables variables = variables_of({{"api_key", std::nullopt}, {"b", std::nullopt}, {"c", ""}});
  EXPECT_REFUSED(variables.require_values(),
                 "\"api_key\" has no value: set SPIN_VARIABLE_API_KEY; the variable \"b\" has no value");
  EXPECT_EQ(variables.expand("https://{{ b }}:443"), "");
  EXPECT_NO_THROW(variables_of({{"c", ""}}).require_values());
}

TEST(Variables, HaveSpinsNames) {
  for (const char* name : {"a", "a1", "a_1", "abc_def"}) EXPECT_EQ(fault_of_variable_name(name), std::nullopt) << name;
  for (const char* name : {"", "A", "1a", "_a", "a_", "a__b", "a-b", "a.b", "é"}) {
    EXPECT_REFUSED(variables_of({{name, "x"}}), "is not a variable's name") << name;
  }
}

TEST(Templates, AreFilledInOnce) {
  const Variables variables = variables_of({{"a", "{{ b }}"}, {"b", "2"}});
  EXPECT_EQ(variables.expand("{ }} {{a}}{{\tb }}}"), "{ }} {{ b }}2}");
  EXPECT_EQ(variables.expand(""), "");
}

TEST(Templates, ThatAreWrongNameTheirPlace) {
  const Variables variables = variables_of({{"a", std::string(1 << 20, 'x')}});
  const auto of = [&](const std::string& text) {
    variables.of({.id = "web", .source = ByPath{}, .variables = {{"url", text}}});
  };
  EXPECT_REFUSED(of("{{ a }"), "the variable \"url\" of the component \"web\": a template has {{ without }}");
  EXPECT_REFUSED(of("{{ b }}"), "\"b\", which the app does not declare");
  EXPECT_REFUSED(of("{{}}"), "something other than a variable's name");
  EXPECT_REFUSED(of("{{a}}{{a}}{{a}}{{a}}{{a}}"), "limit of 4 MiB");
}

TEST(Dotenv, HasQuotesCommentsAndSubstitutions) {
  const std::string text = R"(# A comment
export A = one#1 # Another
B="two \"$A\"\n${FROM_OUTSIDE}"
  C='$A\'$MISSING.
D= # Empty

E="two
lines")";
  const auto expected = ElementsAre(Pair("A", "one#1"), Pair("B", "two \"one#1\"\nout"), Pair("C", "$A\\."),
                                    Pair("D", ""), Pair("E", "two\nlines"));
  EXPECT_THAT(read_dotenv(text, ".env", {{"FROM_OUTSIDE", "out"}}), expected);

  std::string from_windows = "\xEF\xBB\xBF";
  for (const char each : text) from_windows += each == '\n' ? std::string("\r\n") : std::string(1, each);
  EXPECT_THAT(read_dotenv(from_windows, ".env", {{"FROM_OUTSIDE", "out"}}), expected);
}

TEST(Dotenv, NamesTheLineThatIsWrongAndNeverItsValue) {
  for (const std::string line :
       {"secret", "=secret", "A=secret word", "A=\"secret", "A='secret", "A=secret\\", "A=${secret", "A=\\secret"}) {
    EXPECT_THAT(
        [&] { read_dotenv("B=1\n" + line, ".env", {}); },
        testing::ThrowsMessage<Error>(AllOf(testing::StartsWith(".env:2: "), Not(testing::HasSubstr("secret")))))
        << line;
  }
  std::string doubling = "A=x\n";
  for (int line = 0; line < 60; ++line) doubling += "A=$A$A\n";
  EXPECT_REFUSED(read_dotenv(doubling, ".env", {}), "limit of 4 MiB");
}

}  // namespace
}  // namespace wherry::spin
