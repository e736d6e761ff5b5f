#include "dotenv.h"

#include <algorithm>

#include "wherry/error.h"

namespace wherry::spin {
namespace {

// Each line could double what the one before holds.
constexpr std::size_t kMostSubstituted = 4 << 20;

bool is_blank(char each) { return each == ' ' || each == '\t'; }

bool is_alphanumeric(char each) {
  return (each >= 'a' && each <= 'z') || (each >= 'A' && each <= 'Z') || (each >= '0' && each <= '9');
}

bool is_of_key(char each) { return is_alphanumeric(each) || each == '_' || each == '.'; }

std::string as_if_clean(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string clean;
  for (const char each : text) {
    if (each == '\n' && clean.ends_with('\r')) clean.pop_back();
    clean += each;
  }
  return clean + '\n';
}

class Reader {
 public:
  Reader(std::string_view text, const std::string& name, const Environment& environment)
      : text_(as_if_clean(text)), rest_(text_), name_(name), environment_(environment) {}

  Environment read() {
    while (!rest_.empty()) {
      start_ = text_.size() - rest_.size();
      take_while(is_blank);
      if (!at_end_of_line()) read_entry();
      take_while(is_blank);
      if (!at_end_of_line()) refuse("a value with spaces needs quotes");
      rest_.remove_prefix(rest_.find('\n') + 1);
    }
    return std::move(values_);
  }

 private:
  bool at_end_of_line() const { return rest_.starts_with('\n') || rest_.starts_with('#'); }

  void read_entry() {
    std::string_view key = take_while(is_of_key);
    take_while(is_blank);
    if (key == "export" && !rest_.starts_with('=')) key = take_while(is_of_key);
    take_while(is_blank);
    if (key.empty() || !take('=')) refuse("expected NAME=VALUE");
    take_while(is_blank);
    std::string value = at_end_of_line() ? "" : read_value();
    values_[std::string(key)] = std::move(value);
  }

  std::string read_value() {
    std::string value;
    for (bool is_quoted = false; is_quoted || !(rest_.starts_with('\n') || is_blank(rest_.front()));) {
      if (rest_.empty()) refuse("a quote is not closed");
      const char each = next();
      if (each == '"') {
        is_quoted = !is_quoted;
      } else if (each == '\'' && !is_quoted) {
        value += take_until('\'', "a quote is not closed");
      } else if (each == '\\') {
        value += escaped(next());
      } else if (each == '$') {
        value += substitute(take('{') ? take_until('}', "a ${ is not closed") : take_while(is_alphanumeric));
      } else {
        value += each;
      }
    }
    return value;
  }

  char escaped(char each) const {
    if (each == 'n') return '\n';
    if (std::string_view("\\'\"$ ").find(each) == std::string_view::npos) refuse("it has an unknown escape");
    return each;
  }

  std::string_view substitute(std::string_view name) {
    const Environment& source = environment_.contains(name) ? environment_ : values_;
    const auto found = source.find(name);
    if (found == source.end()) return "";
    substituted_ += found->second.size();
    if (substituted_ > kMostSubstituted) refuse("the file's substitutions come to more than the limit of 4 MiB");
    return found->second;
  }

  char next() {
    const char each = rest_.front();
    rest_.remove_prefix(1);
    return each;
  }

  bool take(char wanted) { return rest_.starts_with(wanted) && next() == wanted; }

  std::string_view take_while(bool (*belongs)(char)) {
    const std::string_view taken = rest_.substr(0, std::ranges::find_if_not(rest_, belongs) - rest_.begin());
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_until(char end, const char* otherwise) {
    const std::size_t size = rest_.find(end);
    if (size == std::string_view::npos) refuse(otherwise);
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size + 1);
    return taken;
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    const auto line = 1 + std::ranges::count(std::string_view(text_).substr(0, start_), '\n');
    throw Error(Code::InvalidArgument, name_ + ":" + std::to_string(line) + ": " + cause);
  }

  const std::string text_;  // It ends in a line break, so only a quote can run past its end.
  std::string_view rest_;
  std::size_t start_ = 0;  // Of the entry.
  const std::string& name_;
  const Environment& environment_;
  Environment values_;
  std::size_t substituted_ = 0;
};

}  // namespace

Environment read_dotenv(std::string_view text, const std::string& name, const Environment& environment) {
  return Reader(text, name, environment).read();
}

}  // namespace wherry::spin
