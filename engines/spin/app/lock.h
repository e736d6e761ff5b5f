// From a spin.toml to the locked app that Spin would make of it.
#pragma once

#include <string>
#include <string_view>

#include "field.h"
#include "manifest_file.h"

namespace wherry::spin {

// The content is referred to by References::Paths. This refuses only what has no locked form without Spin's help, so
// the result may have triggers that Wherry does not serve.
Json lock_manifest(std::string_view toml, const std::string& folder, Listing listing);

}  // namespace wherry::spin
