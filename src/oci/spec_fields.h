// Shared by the parsers of the runtime spec's parts.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "oci/json.h"

namespace wherry {

// Lists the fields of `object` that have a value and are not `known`. New versions of the spec bring new confinements,
// so anything unknown counts.
void list_unknown_fields(const Json& object, std::string_view prefix, std::initializer_list<std::string_view> known,
                         std::vector<std::string>& unknown);

}  // namespace wherry
