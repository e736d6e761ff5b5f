// `wherry convert`: a new config and manifest around the same blobs.
#include <algorithm>
#include <filesystem>
#include <set>

#include "image/commands.h"
#include "image/layout.h"
#include "image/wasm_file.h"

namespace wherry::cli {
namespace {

bool holds_wasm(const Image& image) {
  return image.platform().is_wasm() || image.has_wasm_layer() ||
         std::ranges::any_of(image.layers, is_wasm, &ImageLayer::content);
}

bool is_known_as(const Image& image, const std::string& name) {
  return name == image.manifest.digest || name == image.tag ||
         (!image.name.empty() && normalize_reference(name) == normalize_reference(image.name));
}

Image choose_image(const std::vector<Image>& images, const ConvertRequest& request) {
  std::vector<std::string> listing;
  std::set<std::string> types;
  std::map<std::string, const Image*> chosen;
  for (const Image& image : images) {
    for (const ImageLayer& layer : image.layers) types.insert(layer.descriptor.media_type);
    if (!holds_wasm(image)) continue;
    listing.push_back(text("{} ({})", image.label(), image.manifest.digest));
    if (request.select.empty() || is_known_as(image, request.select)) chosen.emplace(image.manifest.digest, &image);
  }
  if (listing.empty()) {
    fail(Code::InvalidArgument, "the input holds no Wasm image; its layers' media types are: {}",
         join({types.begin(), types.end()}, ", "));
  }
  if (chosen.size() != 1) fail(Code::InvalidArgument, "choose one Wasm image with --select: {}", join(listing, ", "));
  return *chosen.begin()->second;
}

// Publishers have used other media types for Wasm, oras's default of a tar layer among them.
void retype_wasm_layers(Image& image) {
  if (image.has_wasm_layer()) return;
  for (auto& [descriptor, content] : image.layers) {
    if (is_wasm(content)) descriptor.media_type = media_type::kWasmLayer;
  }
}

void add_titles(Image& image, const std::string& name) {
  const std::string stem = std::filesystem::path(name.substr(0, name.rfind(':'))).filename();
  for (std::size_t index = 0; auto& [descriptor, content] : image.layers) {
    const std::string suffix = is_wasm_layer(descriptor.media_type) ? ".wasm" : "";
    descriptor.annotations.emplace(kTitleAnnotation, index == 0 ? stem + suffix : text("{}-{}{}", stem, index, suffix));
    ++index;
  }
}

// Some tools list Wasm layers among the diff_ids, which no containerd accepts.
std::vector<std::string> file_diff_ids(const Image& image) {
  std::vector<std::string> ids = image.diff_ids();
  for (const Descriptor& layer : image.layer_descriptors()) {
    if (!is_filesystem_layer(layer.media_type)) std::erase(ids, layer.digest);
  }
  if (ids.size() != image.file_layer_count()) {
    fail(Code::InvalidArgument,
         "{} has {} layers of files but {} diff_ids in its config, so containerd cannot unpack it; "
         "publish other files under a media type of their own",
         image.label(), image.file_layer_count(), ids.size());
  }
  return ids;
}

Json runnable_config(const Image& image) {
  Json config = image.config;
  for (const char* key : {"config", "rootfs"}) {
    if (!member(config, key).is_object()) config[key] = Json::object();
  }
  if (!member(config["config"], "Labels").is_object()) config["config"].erase("Labels");
  config["rootfs"] = {{"type", "layers"}, {"diff_ids", file_diff_ids(image)}};

  std::optional<Wasm> entry;
  for (const auto& [descriptor, content] : image.layers) {
    if (!is_wasm_layer(descriptor.media_type)) continue;
    const Wasm wasm = read_wasm(content);
    if (entry) continue;
    // The CNCF specification makes the first layer the entrypoint.
    entry = wasm;
    if (image.command().empty()) config["config"]["Entrypoint"] = Json::array({display_name(descriptor)});
  }
  config["os"] = image_os(image.layers, entry.value_or(Wasm()).os());
  return config;
}

}  // namespace

void convert(const ConvertRequest& request) {
  const Input input = read_input(request.input);
  if (input.wasm) {
    fail(Code::InvalidArgument, "{} is not an OCI archive; `wherry pack` makes one from Wasm", input.wasm->name());
  }
  Image image = choose_image(input.images, request);
  if (request.tag.empty() && (image.name.empty() || image.name.find('@') != std::string::npos)) {
    fail(Code::InvalidArgument, "the input gives its image no name with a tag; choose one with -t");
  }
  const std::string name = checked_reference(request.tag.empty() ? image.name : request.tag);
  retype_wasm_layers(image);
  if (image.has_wasm_layer() && image.config_vouches() == false) {
    fail(Code::DataLoss, "{} has a config that was made for other layers; pack it again", image.label());
  }
  add_titles(image, name);
  image.annotations.erase(kImageNameAnnotation);
  image.annotations.erase(kRefNameAnnotation);
  write_image({name, media_type::kConfig, runnable_config(image), image.layers, image.annotations}, request.output);
}

}  // namespace wherry::cli
