#include "image/layout.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "image/platforms.h"
#include "image/spin_image.h"
#include "io/tar.h"
#include "io/terminal.h"
#include "spin/app/layer_types.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxManifests = 1024;

bool leads_outside(const fs::path& path) { return path.is_absolute() || (!path.empty() && *path.begin() == ".."); }

// The files of a layout, by their paths in it.
class Layout {
 public:
  explicit Layout(const std::string& folder) : name_(folder), folder_(fs::canonical(folder)) {}

  explicit Layout(const Content& archive) : name_(archive.name()) {
    const std::vector<TarEntry> entries = list_tar(archive);
    for (const auto& [path, link, content] : entries) {
      if (leads_outside(path) || leads_outside(link)) refuse_outside(path);
      if (link.empty()) members_.insert_or_assign(path, content);
    }
    for (const auto& [path, link, content] : entries) {
      if (const auto target = members_.find(link); target != members_.end()) members_.emplace(path, target->second);
    }
  }

  const std::string& name() const { return name_; }

  std::optional<Content> find(const std::string& path) const {
    if (folder_.empty()) {
      const auto found = members_.find(path);
      return found == members_.end() ? std::nullopt : std::optional(found->second);
    }
    const fs::path real = fs::weakly_canonical(folder_ / path);
    if (leads_outside(real.lexically_relative(folder_))) refuse_outside(path);
    return fs::exists(real) ? std::optional(Content::of_file(real)) : std::nullopt;
  }

  bool has(const Descriptor& descriptor) const { return find("blobs/" + blob_path(descriptor)).has_value(); }

  Content blob(const Descriptor& descriptor) {
    auto found = verified_.find(descriptor.digest);
    if (found == verified_.end()) found = verified_.emplace(descriptor.digest, verify(descriptor)).first;
    if (found->second.size() != descriptor.size) {
      fail(Code::DataLoss, "{} is damaged: the blob {} has {} bytes, not {}", name_, descriptor.digest,
           found->second.size(), descriptor.size);
    }
    return found->second.part(0, descriptor.size, display_name(descriptor));
  }

 private:
  Content verify(const Descriptor& descriptor) const {
    if (!descriptor.digest.starts_with("sha256:")) {
      fail(Code::Unimplemented, "{} has the digest {}; only sha256 is supported", name_, descriptor.digest);
    }
    const auto content = find("blobs/" + blob_path(descriptor));
    if (!content) fail(Code::DataLoss, "{} is truncated or incomplete: it lacks the blob {}", name_, descriptor.digest);
    if (const std::string actual = content->digest(); actual != descriptor.digest) {
      fail(Code::DataLoss, "{} is damaged: the blob {} has the digest {}", name_, descriptor.digest, actual);
    }
    return *content;
  }

  [[noreturn]] void refuse_outside(const std::string& path) const {
    fail(Code::InvalidArgument, "the entry {} points outside {}", quote(path), name_);
  }

  std::string name_;
  fs::path folder_;
  std::map<std::string, Content> members_;
  std::map<std::string, Content> verified_;
};

std::string document_text(const Content& content) {
  if (content.size() > kMaxDocumentSize) {
    fail(Code::ResourceExhausted, "{} is larger than the limit of {} for an image's documents", content.name(),
         size_text(kMaxDocumentSize));
  }
  return content.read(0, content.size());
}

std::string annotation(const Descriptor& descriptor, const char* key) {
  const auto found = descriptor.annotations.find(key);
  return found == descriptor.annotations.end() ? "" : found->second;
}

class ImageCollector {
 public:
  explicit ImageCollector(Layout layout) : layout_(std::move(layout)) {}

  // containerd goes by the file oci-layout, too.
  std::vector<Image> collect() {
    const bool has_layout_file = layout_.find("oci-layout").has_value();
    const auto docker_listing = layout_.find("manifest.json");
    if (docker_listing && !has_layout_file) {
      for (const Json& entry : parse_json(document_text(*docker_listing), "manifest.json")) add_docker_images(entry);
    } else if (const auto index = layout_.find("index.json")) {
      add_listed_images(document_text(*index), has_layout_file);
    } else {
      fail(Code::InvalidArgument, "{} is truncated or is not an archive or layout of images: it has no index.json",
           layout_.name());
    }
    if (images_.empty()) fail(Code::InvalidArgument, "{} holds no image", layout_.name());
    return std::move(images_);
  }

 private:
  void add_listed_images(const std::string& index, bool has_layout_file) {
    for (const auto& [entry, rank] : ranked_entries(index)) {
      Image image;
      image.lacks_layout_file = !has_layout_file;
      image.name = annotation(entry.descriptor, kImageNameAnnotation);
      // Tools put a tag here, or a whole name.
      image.tag = annotation(entry.descriptor, kRefNameAnnotation);
      if (image.name.empty() && image.tag.find_first_of("/:") != std::string::npos) image.name = image.tag;
      if (!rank) image.skipped_platform = entry.platform;
      visit(entry.descriptor, image, 0);
    }
  }

  void visit(const Descriptor& descriptor, Image image, int depth) {
    count_visit(depth);
    if (is_manifest(descriptor.media_type)) add_manifest(descriptor, image);
    if (!is_index(descriptor.media_type)) return;
    const std::vector<RankedEntry> entries = ranked_entries(document_text(layout_.blob(descriptor)));
    const IndexEntry* const best = best_entry(entries);
    const bool has_best = best != nullptr && is_whole(best->descriptor) && suits_this_machine(*best);
    const Pick outer = image.pick;
    for (const auto& [entry, rank] : entries) {
      // An export of one platform leaves out the others, and BuildKit lists its attestations as unknown/unknown.
      const bool attestation = entry.platform && entry.platform->os == "unknown";
      if (attestation || !is_whole(entry.descriptor)) continue;
      const Pick here = &entry == best ? Pick::This : Pick::Another;
      if (outer == Pick::This) image.pick = has_best ? here : Pick::None;
      visit(entry.descriptor, image, depth + 1);
    }
    // What is wrong with the only entry that could run is the archive's fault.
    if (images_.empty() && best != nullptr) visit(best->descriptor, image, depth + 1);
  }

  // A pull fetches the manifests of all platforms, but the layers of only one.
  bool is_whole(const Descriptor& descriptor) {
    if (!layout_.has(descriptor)) return false;
    if (!is_manifest(descriptor.media_type)) return true;
    const Manifest manifest = parse_manifest(document_text(layout_.blob(descriptor)));
    const auto is_there = [&](const Descriptor& blob) { return layout_.has(blob); };
    return is_there(manifest.config) && std::ranges::all_of(manifest.layers, is_there);
  }

  // For an entry that names no platform, containerd goes by its config.
  bool suits_this_machine(const IndexEntry& entry) {
    if (entry.platform || !is_manifest(entry.descriptor.media_type)) return true;
    const Manifest manifest = parse_manifest(document_text(layout_.blob(entry.descriptor)));
    return rank_of(config_of(manifest.config.media_type, layout_.blob(manifest.config))).has_value();
  }

  static Json config_of(const std::string& type, const Content& content) {
    const std::string document = document_text(content);
    const Json config = type.ends_with("json") && !document.empty() ? parse_json(document, "the image config") : Json();
    return config.is_object() ? config : Json::object();
  }

  Content member_at(const std::string& path) const {
    const auto content = layout_.find(fs::path(path).lexically_normal());
    if (!content) fail(Code::DataLoss, "{} is truncated or incomplete: it lacks {}", layout_.name(), quote(path));
    return *content;
  }

  // Such an archive has no manifest, so the image is known by its config's digest, as Docker knows it.
  void add_docker_images(const Json& entry) {
    Image image;
    const Content config = member_at(member_as<std::string>(entry, "Config"));
    image.manifest.digest = config.digest();
    image.config_type = media_type::kDockerConfig;
    image.config = config_of(image.config_type, config);
    if (!rank_of(image.config)) image.skipped_platform = image.platform();
    for (const auto& path : member_as<std::vector<std::string>>(entry, "Layers")) {
      count_visit(0);
      const Content layer = member_at(path);
      const std::string compression = compression_of(layer);
      const std::string type = text("{}{}{}", media_type::kTarLayer, compression.empty() ? "" : "+", compression);
      image.layers.push_back({{type, layer.digest(), layer.size(), {}}, layer});
    }
    const auto names = member_as<std::vector<std::string>>(entry, "RepoTags");
    if (names.empty()) images_.push_back(image);
    for (const std::string& name : names) {
      count_visit(0);
      image.name = normalize_reference(name);
      images_.push_back(image);
    }
  }

  void count_visit(int depth) {
    if (depth > kMaxIndexDepth || ++visited_ > kMaxManifests) {
      fail(Code::ResourceExhausted, "{} is past the limits of {} manifests and {} levels of indexes", layout_.name(),
           kMaxManifests, kMaxIndexDepth);
    }
  }

  void add_manifest(const Descriptor& descriptor, Image image) {
    const std::string document = document_text(layout_.blob(descriptor));
    const Manifest manifest = parse_manifest(document);
    image.manifest = descriptor;
    read_member(parse_json(document, "the image manifest"), "annotations", image.annotations);
    image.config_type = manifest.config.media_type;
    image.config = config_of(image.config_type, layout_.blob(manifest.config));
    for (const Descriptor& layer : manifest.layers) image.layers.push_back({layer, layout_.blob(layer)});
    images_.push_back(std::move(image));
  }

  Layout layout_;
  std::vector<Image> images_;
  std::size_t visited_ = 0;
};

Image packed_app(const std::string& manifest) {
  ImageDraft draft = draft_spin_image(manifest);
  Image image;
  image.name = manifest;
  image.manifest = finish_image(draft).manifest.descriptor;
  image.annotations = draft.annotations;
  image.config_type = draft.config_type;
  image.config = draft.config;
  for (ImageLayer& layer : draft.layers) {
    layer.descriptor.annotations[kTitleAnnotation] = layer.content.name();
    // A copy, since a layer must match its digest for as long as it is used, and the file may be rebuilt.
    const auto copy = [&](const Sink& sink) { layer.content.stream(sink); };
    image.layers.push_back({layer.descriptor, Content::spool(layer.content.name(), copy)});
  }
  return image;
}

}  // namespace

std::string Image::label() const {
  if (!name.empty()) return name;
  return tag.empty() ? manifest.digest : tag;
}

Platform Image::platform() const {
  return {member_as<std::string>(config, "os"), member_as<std::string>(config, "architecture")};
}

std::vector<Descriptor> Image::layer_descriptors() const {
  std::vector<Descriptor> descriptors;
  std::ranges::transform(layers, std::back_inserter(descriptors), &ImageLayer::descriptor);
  return descriptors;
}

std::vector<std::string> Image::diff_ids() const {
  return member_as<std::vector<std::string>>(member(config, "rootfs"), "diff_ids");
}

std::vector<std::string> Image::command() const {
  auto words = member_as<std::vector<std::string>>(member(config, "config"), "Entrypoint");
  std::ranges::copy(member_as<std::vector<std::string>>(member(config, "config"), "Cmd"), std::back_inserter(words));
  return words;
}

std::optional<bool> Image::config_vouches() const {
  return config_vouches_for(parse_image_config(config.dump()), layer_descriptors());
}

bool Image::has_wasm_layer() const {
  return std::ranges::any_of(layers, [](const auto& layer) { return is_wasm_layer(layer.descriptor.media_type); });
}

std::size_t Image::file_layer_count() const {
  return std::ranges::count_if(layers,
                               [](const auto& layer) { return is_filesystem_layer(layer.descriptor.media_type); });
}

const ImageLayer* Image::locked_app() const {
  const auto found = std::ranges::find_if(
      layers, [](const auto& layer) { return layer.descriptor.media_type == spin::kLockedAppLayer; });
  return found == layers.end() ? nullptr : &*found;
}

Input read_input(const std::string& path) {
  if (const auto manifest = find_spin_manifest(path)) return {std::nullopt, {packed_app(*manifest)}};
  if (path != "-" && fs::is_directory(path)) return {std::nullopt, ImageCollector(Layout(path)).collect()};
  Content content = Content::of_input(path);
  // The first byte of zstd is the parenthesis with which text begins.
  if (content.format() != Format::Other && compression_of(content).empty()) return {std::move(content), {}};
  if (content.size() == 0) fail(Code::InvalidArgument, "{} is empty", content.name());
  return {std::nullopt, ImageCollector(Layout(content)).collect()};
}

const Image& choose_image(const Input& input) {
  std::map<std::string, const Image*> by_digest;
  std::vector<std::string> labels;
  for (const Image& image : input.images) {
    const bool holds_wasm = image.has_wasm_layer() || image.platform().is_wasm();
    if (image.pick == Pick::Another || (image.pick == Pick::None && !holds_wasm)) continue;
    if (by_digest.emplace(image.manifest.digest, &image).second) labels.push_back(image.label());
  }
  if (by_digest.empty()) fail(Code::InvalidArgument, "the input holds no image for {}", text_of(Platform::host()));
  if (by_digest.size() > 1) {
    fail(Code::InvalidArgument, "the input holds several images; take one out with `wherry convert --select`: {}",
         join(labels, ", "));
  }
  return *by_digest.begin()->second;
}

}  // namespace wherry::cli
