// The names of a component's interfaces, such as `wasi:http/handler@0.3.0`.
#pragma once

#include <string_view>

namespace wherry {

// Whether one may stand for the other: the same name, in versions that semantic versioning calls compatible.
bool are_compatible(std::string_view one, std::string_view other);

inline bool is_handler_02(std::string_view name) { return name.starts_with("wasi:http/incoming-handler@"); }
inline bool is_handler_03(std::string_view name) { return name.starts_with("wasi:http/handler@"); }
inline bool is_command(std::string_view name) { return name.starts_with("wasi:cli/run@"); }

inline bool is_wasi_03(std::string_view name) {
  return name.starts_with("wasi:") && name.find("@0.3.") != std::string_view::npos;
}

}  // namespace wherry
