// The options' TOML, parsed within the limits that keep the parser safe.
#pragma once

#include <string_view>

#include "oci/toml.h"

namespace wherry {

toml::table parse_options_table(std::string_view document);

}  // namespace wherry
