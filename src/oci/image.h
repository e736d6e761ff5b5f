// OCI images and Wasm artifacts: their media types, their limits, and the parts of their documents that Wherry reads.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/runtime_context.h"

namespace wherry {

namespace media_type {
inline constexpr const char* kIndex = "application/vnd.oci.image.index.v1+json";
inline constexpr const char* kDockerIndex = "application/vnd.docker.distribution.manifest.list.v2+json";
inline constexpr const char* kManifest = "application/vnd.oci.image.manifest.v1+json";
inline constexpr const char* kDockerManifest = "application/vnd.docker.distribution.manifest.v2+json";
inline constexpr const char* kConfig = "application/vnd.oci.image.config.v1+json";
inline constexpr const char* kDockerConfig = "application/vnd.docker.container.image.v1+json";
inline constexpr const char* kArtifactConfig = "application/vnd.wasm.config.v0+json";
inline constexpr const char* kTarLayer = "application/vnd.oci.image.layer.v1.tar";
inline constexpr const char* kWasmLayer = "application/wasm";
inline constexpr const char* kRunwasiLayer = "application/vnd.bytecodealliance.wasm.component.layer.v0+wasm";
inline constexpr const char* kWasmContentLayer = "application/vnd.wasm.content.layer.v1+wasm";
}  // namespace media_type

inline constexpr const char* kTitleAnnotation = "org.opencontainers.image.title";

// A config label that ties the config to the layers. `ctr` copies it to the container, which ties that to them too.
inline constexpr const char* kLayersLabel = "containerd.runwasi.layers";

inline constexpr std::size_t kMaxDocumentSize = std::size_t{4} << 20;
inline constexpr std::size_t kMaxWasmSize = std::size_t{1} << 30;
inline constexpr std::size_t kMaxEngineLayers = 512;
inline constexpr int kMaxIndexDepth = 8;

bool is_digest(std::string_view digest);
bool is_index(std::string_view type);
bool is_manifest(std::string_view type);
bool is_wasm_layer(std::string_view type);
bool is_filesystem_layer(std::string_view type);

struct Platform {
  std::string os;
  std::string architecture;

  static Platform host();
  bool is_wasm() const;
  bool operator==(const Platform&) const = default;
};

struct IndexEntry {
  Descriptor descriptor;
  std::optional<Platform> platform;
};

struct Manifest {
  Descriptor config;
  std::vector<Descriptor> layers;
};

struct ImageConfig {
  std::optional<std::vector<std::string>> layer_digests;
  std::optional<std::string> layers_label;
  std::vector<std::string> diff_ids{};
};

// Every digest that these return is well-formed, so it is safe in a path.
std::vector<IndexEntry> parse_index(std::string_view document);
Manifest parse_manifest(std::string_view document);
ImageConfig parse_image_config(std::string_view document);

// `ALGORITHM/HEX`, the blob's place under a `blobs` folder.
std::string blob_path(const Descriptor& descriptor);

// The value of kLayersLabel for these layers. File layers do not count: tools recompress them, and the config's
// diff_ids cover them.
std::string layers_label(const std::vector<Descriptor>& layers);

// The name of the snapshot that these file layers unpack to. Empty for none.
std::string chain_id(const std::vector<std::string>& diff_ids);

// The digests of the layers that containerd does not unpack.
std::vector<std::string> loose_layers(const std::vector<Descriptor>& layers);

// Whether the config lists these very layers. Unset when it says nothing about layers.
std::optional<bool> config_vouches_for(ImageConfig config, const std::vector<Descriptor>& layers);

// The layer's title annotation, or else its digest.
std::string display_name(const Descriptor& layer);

// The layer whose title is `path`, or else is its file name.
std::optional<std::size_t> find_wasm_layer(const std::vector<Descriptor>& layers, std::string_view path);

// A name as containerd stores it: `app` is `docker.io/library/app:latest`, and a digest displaces a tag.
std::string normalize_reference(std::string_view reference);

}  // namespace wherry
