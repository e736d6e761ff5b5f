// A key-value store of the type "spin", in the very format that Spin gives it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "../../wasmtime/stores/store.h"
#include "database_file.h"

namespace wherry::spin {

// Stores of different labels may share a file. `memory_limit` is the container's.
std::unique_ptr<LocalStore> open_key_value_store(const DatabaseFile& file, const std::string& label,
                                                 std::optional<std::uint64_t> memory_limit);

}  // namespace wherry::spin
