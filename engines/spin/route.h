// One route of the HTTP trigger, such as `/users/:id/...`, and the paths that it matches.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wherry::spin {

class Route {
 public:
  struct Match {
    std::vector<std::string_view> values{};  // Of the parameters, in their order.
    std::string_view rest{};                 // What the wildcard stands for, from its slash.
  };

  // Throws Code::InvalidArgument.
  explicit Route(std::string_view text);

  // Slashes at the ends of the path decide nothing. The match borrows from it.
  std::optional<Match> match(std::string_view path) const;

  const std::vector<std::string>& parameters() const { return parameters_; }

  // Of two routes that match a path, the first to differ decides: text, then a parameter, then the wildcard.
  bool is_more_specific_than(const Route& other) const;

 private:
  // In the order of precedence.
  enum class Kind : std::uint8_t { Text, Dot, End, Slash, Parameter, Wildcard };

  struct Piece {
    Kind kind;
    std::string text{};  // What the path must have there, if that is fixed.
  };

  void add_word(std::string_view word);

  std::vector<Piece> pieces_;  // The last is End.
  std::vector<std::string> parameters_;
};

}  // namespace wherry::spin
