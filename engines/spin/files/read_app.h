// The app of a container: from a locked app, a spin.toml or a lone component.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "../app/app.h"
#include "../app/manifest.h"
#include "wherry/runtime_context.h"

namespace wherry::spin {

inline constexpr const char* kManifestPath = "/spin.toml";

// Only its retained components. Whatever Wherry does not serve is refused with Code::InvalidArgument.
App read_app(const RuntimeContext& context, Listing listing);

// For Engine::wasm_files.
std::vector<std::string> wasm_files_of(std::string_view manifest);

}  // namespace wherry::spin
