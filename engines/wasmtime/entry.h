// Chooses the export of a component that the container runs.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "bridge.h"

namespace wherry {

// What Entrypoint::func is when the command names no function.
inline constexpr std::string_view kDefaultFunc = "_start";

struct ExportedFunction {
  std::string interface;  // Empty at the top level.
  std::string name;
  std::size_t parameters = 0;
};

struct Entry {
  bridge::EntryKind kind = bridge::EntryKind::Function;
  ExportedFunction function{};  // Unless it is a handler.
};

// For a component that is neither a command nor a handler.
[[noreturn]] void refuse_library();

// `func` is a function's name, or `interface#name`, or kDefaultFunc to go by what the component exports.
Entry choose_entry(const std::vector<ExportedFunction>& functions, std::string_view func);

}  // namespace wherry
