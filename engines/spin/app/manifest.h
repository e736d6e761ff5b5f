// spin.toml, in its versions 1 and 2. Errors are those of read_locked_app.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "app.h"
#include "locked_app.h"
#include "manifest_file.h"

namespace wherry::spin {

// The Wasm files of the components that have an HTTP trigger, each once, and spelt as read_manifest's sources are.
// `folder` is the absolute path of the one that holds the manifest. This touches no file, and any text is safe to give
// it.
std::vector<std::string> component_paths(std::string_view toml, const std::string& folder = "/");

// All content is ByPath.
App read_manifest(std::string_view toml, const std::string& folder, Listing listing, const Retained& retained = {});

}  // namespace wherry::spin
