// Which of a module's exports a container calls.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sys/fail.h"

namespace wherry {

// Unset unless the module exports a function of that name.
using ParameterCount = std::function<std::optional<std::size_t>(const std::string& function)>;

// `_initialize`, if there is one, and then `entry`. Throws if they cannot be called.
inline std::vector<std::string> entry_calls(const std::string& entry, const ParameterCount& parameter_count) {
  const auto is_there = [&](const std::string& function) {
    const std::optional<std::size_t> count = parameter_count(function);
    if (count.value_or(0) == 0) return count.has_value();
    fail(Code::InvalidArgument, "the exported function {} takes parameters, so it cannot be run", quote(function));
  };
  if (!is_there(entry)) {
    fail(Code::InvalidArgument, "the module exports no function {}{}", quote(entry),
         entry == "_start" ? "; build it as a program, or name a function to call, as in app.wasm#func" : "");
  }
  const std::string initialize = "_initialize";
  return entry != initialize && is_there(initialize) ? std::vector{initialize, entry} : std::vector{entry};
}

}  // namespace wherry
