// The interfaces to variables and stores that only Spin has, and those that are not built.
#pragma once

#include <string>
#include <vector>

#include "../../wasmtime/bridge.h"

namespace wherry::spin {

std::vector<std::string> storage_interfaces();

bool imports_sqlite(const std::vector<std::string>& imports);

// For those among `imports`.
std::vector<const bridge::Extension*> storage_extensions(const std::vector<std::string>& imports,
                                                         const bridge::VariableTable& variables,
                                                         const bridge::SqlTable& databases);

}  // namespace wherry::spin
