// From a manifest to the layers that an engine gets.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "oci/image.h"
#include "source/containerd.h"

namespace wherry {

// Unset if the content is gone.
using BlobOpener = std::function<std::optional<Blob>(const Descriptor&)>;

// Those of `types`, in order. No Wasm layer holds native code.
std::vector<Layer> open_layers(const BlobOpener& open, const Manifest& manifest, const std::vector<std::string>& types);
std::vector<Layer> open_layers(Containerd& containerd, const Manifest& manifest, const std::vector<std::string>& types);

// Whether it is a command or an HTTP handler, and not just a library for one.
bool is_runnable_component(const Layer& layer);

// The Wasm layer with that title.
std::optional<std::size_t> find_titled(const std::vector<Layer>& layers, const std::string& path);

// The layer of `manifest_type`; else the only Wasm layer; else the one that `path` names; else the one component that
// is a command or an HTTP handler.
std::size_t choose_entry(const std::vector<Layer>& layers, const std::string& path,
                         const std::string& manifest_type = "");

}  // namespace wherry
