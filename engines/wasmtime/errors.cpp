#include "errors.h"

#include <string_view>

namespace wherry {

// Wasmtime prints "ERROR\n\nCaused by:\n    0: CAUSE\n    1: CAUSE\n", without the number for a single cause.
std::string one_line(const std::string& message) {
  constexpr std::string_view kHeading = "\n\nCaused by:\n";
  const std::size_t heading = message.find(kHeading);
  std::string line = message.substr(0, heading);
  if (heading == std::string::npos) return line;

  std::string_view causes = std::string_view(message).substr(heading + kHeading.size());
  for (int number = 0; !causes.empty();) {
    std::string_view part = causes.substr(0, causes.find('\n'));
    causes.remove_prefix(std::min(part.size() + 1, causes.size()));
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    const std::string label = std::to_string(number) + ": ";
    const bool numbered = part.starts_with(label);
    if (numbered) part.remove_prefix(label.size());
    const bool new_cause = numbered || number == 0;
    line.append(new_cause ? ": " : " ").append(part);
    if (new_cause) ++number;
  }
  return line;
}

void throw_if(wasmtime_error_t* error, Code code, const std::string& operation) {
  if (error != nullptr) throw Error(code, operation + ": " + one_line(wasmtime::Error(error).message()));
}

}  // namespace wherry
