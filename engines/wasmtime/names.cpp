#include "names.h"

namespace wherry {
namespace {

constexpr auto kNone = std::string_view::npos;

// The name up to the first number of its version that is not zero. A pre-release and a 0.0.x stand alone.
std::string_view track_of(std::string_view name) {
  const std::size_t at = name.find('@');
  if (at == kNone) return name;
  const std::string_view version = name.substr(at + 1, name.find('+', at) - at - 1);
  if (version.find('-') != kNone || version.starts_with("0.0.")) return name;
  const std::size_t end = version.find('.', version.starts_with("0.") ? 2 : 0);
  return end == kNone ? name : name.substr(0, at + 1 + end + 1);
}

}  // namespace

bool are_compatible(std::string_view one, std::string_view other) { return track_of(one) == track_of(other); }

}  // namespace wherry
