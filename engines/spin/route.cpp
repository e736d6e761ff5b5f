#include "route.h"

#include <algorithm>

#include "wherry/error.h"

namespace wherry::spin {
namespace {

std::string_view without_end_slashes(std::string_view path) {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  return path.substr(0, path.find_last_not_of('/') + 1);
}

bool is_name(std::string_view name) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  return !name.empty() && std::ranges::all_of(name, fits);
}

[[noreturn]] void refuse(const std::string& cause) { throw Error(Code::InvalidArgument, cause); }

}  // namespace

Route::Route(std::string_view text) {
  if (std::ranges::any_of(text, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    refuse("it has a control character");
  }
  std::string spelled(without_end_slashes(text));
  if (spelled == "..." || spelled.ends_with("/...")) spelled.replace(spelled.size() - 3, 3, "*");

  for (std::string_view left = spelled; !left.empty();) {
    if (!pieces_.empty() && pieces_.back().kind == Kind::Wildcard) refuse("a wildcard can only be its end");
    const std::size_t end = std::min(left.find_first_of("./"), left.size());
    if (end > 0) {
      add_word(left.substr(0, end));
    } else if (left.front() == '.') {
      pieces_.push_back({Kind::Dot, "."});
    } else if (pieces_.back().kind != Kind::Slash) {
      pieces_.push_back({Kind::Slash, "/"});
    }
    left.remove_prefix(std::max<std::size_t>(end, 1));
  }
  pieces_.push_back({Kind::End});
}

void Route::add_word(std::string_view word) {
  if (word.starts_with('*')) {
    if (word.size() > 1) refuse("a wildcard has no name");
    pieces_.push_back({Kind::Wildcard});
  } else if (word.starts_with(':')) {
    if (!is_name(word.substr(1))) refuse("a parameter's name is letters, digits, - and _");
    pieces_.push_back({Kind::Parameter});
    parameters_.emplace_back(word.substr(1));
  } else {
    pieces_.push_back({Kind::Text, std::string(word)});
  }
}

std::optional<Route::Match> Route::match(std::string_view path) const {
  Match found;
  std::string_view left = without_end_slashes(path);
  for (auto piece = pieces_.begin(); piece->kind != Kind::End; ++piece) {
    const Kind next = std::next(piece)->kind;
    if (piece->kind == Kind::Wildcard) {
      const std::size_t start = left.empty() ? path.size() - (path.ends_with('/') ? 1 : 0) : left.data() - path.data();
      found.rest = path.substr(!left.empty() && start > 0 && path[start - 1] == '/' ? start - 1 : start);
      return found;
    }
    if (piece->kind == Kind::Parameter) {
      if (left.empty()) return std::nullopt;
      found.values.push_back(left.substr(0, left.find_first_of(next == Kind::Dot ? "./" : "/")));
      left.remove_prefix(found.values.back().size());
    } else if (left.starts_with(piece->text)) {
      left.remove_prefix(piece->text.size());
    } else if (const bool is_bare_prefix = left.empty() && piece->kind == Kind::Slash && next == Kind::Wildcard;
               !is_bare_prefix) {
      return std::nullopt;
    }
  }
  return left.empty() ? std::optional(std::move(found)) : std::nullopt;
}

bool Route::is_more_specific_than(const Route& other) const {
  return std::ranges::lexicographical_compare(pieces_, other.pieces_, {}, &Piece::kind, &Piece::kind);
}

}  // namespace wherry::spin
