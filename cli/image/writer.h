// Writing one image as an OCI archive that a plain `ctr image import` takes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "io/content.h"
#include "oci/image.h"
#include "oci/json.h"

namespace wherry::cli {

inline constexpr const char* kImageNameAnnotation = "io.containerd.image.name";
inline constexpr const char* kRefNameAnnotation = "org.opencontainers.image.ref.name";

struct ImageLayer {
  Descriptor descriptor;
  Content content;
};

struct ImageDraft {
  std::string name;
  std::string config_type = media_type::kConfig;
  Json config = Json::object();  // The writer adds the architecture, and what ties the config to the layers.
  std::vector<ImageLayer> layers;
  std::map<std::string, std::string> annotations;
};

// The name as containerd and kubelet spell it. Refuses one that a registry would, and one with a digest.
std::string checked_reference(const std::string& reference);

// The config's `os` for an image that holds Wasm for `wasi_os`. containerd 2.3 and later unpack files only for the
// host's system, so an image with files must say `linux`.
std::string image_os(const std::vector<ImageLayer>& layers, const std::string& wasi_os);

// `name` is for messages.
Content document(const std::string& name, const Json& json, std::size_t limit = kMaxDocumentSize);

struct ImageDocuments {
  ImageLayer config;
  ImageLayer manifest;
};

// Completes the draft's config.
ImageDocuments finish_image(ImageDraft& image);

// Writes to a path, or `-` for stdout, and reports the manifest's digest on stderr.
void write_image(ImageDraft image, const std::string& output);

}  // namespace wherry::cli
