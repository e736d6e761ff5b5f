// The locked app: the JSON that describes an app in an image.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "app.h"

namespace wherry::spin {

inline constexpr std::size_t kMaxLockedAppSize = std::size_t{16} << 20;

// No content is ByPath. Throws Code::InvalidArgument with the place of a mistake, and Code::Unimplemented with the
// remedy for what Wherry does not serve.
App read_locked_app(std::string_view json, const Retained& retained = {});

// The app that Spin makes of one Wasm file: it gets every request, and may reach nothing.
App lone_app(Content source, std::string name = "wasm-file");

}  // namespace wherry::spin
