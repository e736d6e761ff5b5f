// Reading the images of an OCI layout, as a folder or a tar file, or of what `docker save` wrote. Nothing is extracted,
// and every blob that comes out has been checked against its digest.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image/writer.h"

namespace wherry::cli {

// Which entry of the index that holds an image containerd takes on this machine.
enum class Pick : std::uint8_t { This, Another, None };

struct Image {
  std::string name;  // Empty when the layout gives only a tag, or nothing.
  std::string tag;
  Descriptor manifest;
  std::optional<Platform> skipped_platform;  // What index.json says of it, if `ctr image import` here skips that.
  Pick pick = Pick::This;
  bool lacks_layout_file = false;
  std::map<std::string, std::string> annotations;

  std::string config_type;
  Json config;  // An object, empty if an artifact's config is of no known kind.
  std::vector<ImageLayer> layers;

  // The name, or else the tag, or else the manifest's digest.
  std::string label() const;
  Platform platform() const;
  std::vector<Descriptor> layer_descriptors() const;
  std::vector<std::string> diff_ids() const;

  // The entrypoint and then the default arguments.
  std::vector<std::string> command() const;

  // Whether the config was made for these layers. Unset when it does not say.
  std::optional<bool> config_vouches() const;

  bool has_wasm_layer() const;
  std::size_t file_layer_count() const;

  // Null unless it is a Spin app.
  const ImageLayer* locked_app() const;
};

// A path, or `-` for stdin. It holds either bare Wasm or images. A spin.toml stands for the image that it packs to.
struct Input {
  std::optional<Content> wasm;
  std::vector<Image> images;
};
Input read_input(const std::string& path);

// The one that containerd would run here, or failing that the one that holds Wasm. Throws if there is no one such.
const Image& choose_image(const Input& input);

}  // namespace wherry::cli
