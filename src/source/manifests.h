// From an image to one of its manifests, through any indexes.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "oci/image.h"
#include "source/records.h"

namespace wherry {

struct ChosenManifest {
  std::string digest;
  Manifest manifest;
};

using ManifestFilter = std::function<bool(const Manifest&)>;

// The first that `fits` and was pulled: Wasm platforms come first, then the node's.
std::optional<ChosenManifest> first_manifest(Records& records, const Descriptor& target, const ManifestFilter& fits);

// For a search through all images, where a broken one must not stop the containers of others.
std::optional<ChosenManifest> first_manifest_unless_broken(Records& records, const Descriptor& target,
                                                           const ManifestFilter& fits);

// Empty when containerd lacks it.
ImageConfig config_of(Records& records, const Manifest& manifest);

// Whether the config lists layers other than the manifest's.
bool contradicts_config(Records& records, const Manifest& manifest);

// Whether the image's name has stood for the same content from `time` on.
bool is_unmoved_since(const pb::ImageRecord& image, WallTime time);

// Whether the image's content arrived after `time`.
bool is_newer_than(Records& records, const pb::ImageRecord& image, WallTime time);

}  // namespace wherry
