#pragma once

#include "wherry/engine.h"

namespace wherry {

// Whether the source's entry is the engine's AppManifest.
inline bool is_app(const Source& source, const EngineInfo& engine) {
  const auto* image = std::get_if<Oci>(&source);
  if (image == nullptr) return false;
  const std::string& type = image->layers.at(image->entry).descriptor.media_type;
  return type == engine.manifest.layer_type || type == AppManifest::kFileType;
}

}  // namespace wherry
