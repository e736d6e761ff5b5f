// The types of preview 1's functions, for judging a module that is not running.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace wherry::wasi {

// Written as WasmImport::type is. Unset if there is no such function. The count picks one of two forms.
std::optional<std::string> type_of(std::string_view name, std::size_t parameter_count);

}  // namespace wherry::wasi
