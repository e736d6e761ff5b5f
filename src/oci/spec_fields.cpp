#include "oci/spec_fields.h"

#include <algorithm>

namespace wherry {

void list_unknown_fields(const Json& object, std::string_view prefix, std::initializer_list<std::string_view> known,
                         std::vector<std::string>& unknown) {
  if (!object.is_object()) return;
  for (const auto& [key, value] : object.items()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    const bool has_value = !value.empty() && value != false && value != 0 && value.dump() != R"("")";
    if (has_value) unknown.push_back(text("{}{}", prefix, key));
  }
}

}  // namespace wherry
