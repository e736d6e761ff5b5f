// Reading the images of an OCI layout: a folder, or a tar file of one. Nothing is extracted, and every blob that
// comes out has been checked against its digest.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "image/writer.h"

namespace wherry::cli {

struct Image {
  std::string name;  // Empty when the layout gives only a tag, or nothing.
  std::string tag;
  Descriptor manifest;
  std::optional<Platform> listed_platform;          // What index.json says of the image, or of the index that holds it.
  std::optional<std::vector<IndexEntry>> siblings;  // The entries of the index that holds it, if there is one.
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
};

// A path, or `-` for stdin. It holds either bare Wasm or images.
struct Input {
  std::optional<Content> wasm;
  std::vector<Image> images;
};
Input read_input(const std::string& path);

// The image's Wasm files: its Wasm layers, or else the entrypoint's file from its ordinary layers. Each is named by
// its title or path.
std::vector<Content> wasm_files(const Image& image);

// Which of `files` the image's own command runs.
std::optional<std::size_t> entry_of(const Image& image, const std::vector<Content>& files);

}  // namespace wherry::cli
