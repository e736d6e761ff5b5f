// The media types of the layers that `spin registry push` writes.
#pragma once

namespace wherry::spin {

inline constexpr const char* kLockedAppLayer = "application/vnd.fermyon.spin.application.v1+config";
inline constexpr const char* kWasmLayer = "application/vnd.wasm.content.layer.v1+wasm";

// One file.
inline constexpr const char* kDataLayer = "application/vnd.wasm.content.layer.v1+data";

// Many files, which the locked app names by their own digests.
inline constexpr const char* kArchiveLayer = "application/vnd.wasm.content.bundle.v1.tar+gzip";

}  // namespace wherry::spin
