#include "image/layout.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "image/wasm_file.h"
#include "io/tar.h"
#include "io/terminal.h"
#include "source/entrypoint.h"
#include "source/layers.h"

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

  std::vector<Image> collect() {
    const auto index = layout_.find("index.json");
    if (!index) {
      fail(Code::InvalidArgument, "{} is truncated or is not an OCI archive or layout: it has no index.json",
           layout_.name());
    }
    for (const IndexEntry& entry : parse_index(document_text(*index))) {
      Image image;
      image.name = annotation(entry.descriptor, kImageNameAnnotation);
      // Tools put a tag here, or a whole name.
      image.tag = annotation(entry.descriptor, kRefNameAnnotation);
      if (image.name.empty() && image.tag.find_first_of("/:") != std::string::npos) image.name = image.tag;
      image.listed_platform = entry.platform;
      visit(entry.descriptor, image, 0);
    }
    if (images_.empty()) fail(Code::InvalidArgument, "{} holds no image", layout_.name());
    return std::move(images_);
  }

 private:
  void visit(const Descriptor& descriptor, Image image, int depth) {
    if (depth > kMaxIndexDepth || ++visited_ > kMaxManifests) {
      fail(Code::ResourceExhausted, "{} is past the limits of {} manifests and {} levels of indexes", layout_.name(),
           kMaxManifests, kMaxIndexDepth);
    }
    if (is_manifest(descriptor.media_type)) add_manifest(descriptor, image);
    if (!is_index(descriptor.media_type)) return;
    const std::vector<IndexEntry> entries = parse_index(document_text(layout_.blob(descriptor)));
    image.siblings = entries;
    for (const IndexEntry& entry : entries) {
      // An export of one platform leaves out the others, and BuildKit lists its attestations as unknown/unknown.
      const bool attestation = entry.platform && entry.platform->os == "unknown";
      if (!attestation && layout_.has(entry.descriptor)) visit(entry.descriptor, image, depth + 1);
    }
  }

  void add_manifest(const Descriptor& descriptor, Image image) {
    const std::string document = document_text(layout_.blob(descriptor));
    const Manifest manifest = parse_manifest(document);
    image.manifest = descriptor;
    read_member(parse_json(document, "the image manifest"), "annotations", image.annotations);
    image.config_type = manifest.config.media_type;
    const std::string config = document_text(layout_.blob(manifest.config));
    if (image.config_type.ends_with("json") && !config.empty()) image.config = parse_json(config, "the image config");
    if (!image.config.is_object()) image.config = Json::object();
    for (const Descriptor& layer : manifest.layers) image.layers.push_back({layer, layout_.blob(layer)});
    images_.push_back(std::move(image));
  }

  Layout layout_;
  std::vector<Image> images_;
  std::size_t visited_ = 0;
};

// A bare name may be anywhere on the image's PATH. Later layers win.
std::optional<Content> find_in_file_layers(const Image& image) {
  const fs::path entry = entry_path(image.command());
  const fs::path folder = member_as<std::string>(member(image.config, "config"), "WorkingDir");
  const fs::path exact = ("/" / folder / entry).lexically_normal();
  std::optional<Content> at_exact_path;
  std::optional<Content> elsewhere;
  for (const auto& [descriptor, content] : image.layers) {
    const std::string& type = descriptor.media_type;
    if (!is_filesystem_layer(type) || !(type.ends_with("tar") || type.ends_with("gzip")) || is_wasm(content)) continue;
    for (const TarEntry& file : list_tar(content)) {
      const fs::path path = "/" / fs::path(file.path);
      if (path != exact && path.filename() != entry) continue;
      (path == exact ? at_exact_path : elsewhere) = file.content.part(0, file.content.size(), path);
    }
  }
  return at_exact_path ? at_exact_path : elsewhere;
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

Input read_input(const std::string& path) {
  if (path != "-" && fs::is_directory(path)) return {std::nullopt, ImageCollector(Layout(path)).collect()};
  Content content = Content::of_input(path);
  if (content.format() != Format::Other) return {std::move(content), {}};
  if (content.size() == 0) fail(Code::InvalidArgument, "{} is empty", content.name());
  return {std::nullopt, ImageCollector(Layout(content)).collect()};
}

std::vector<Content> wasm_files(const Image& image) {
  std::vector<Content> files;
  for (const auto& [descriptor, content] : image.layers) {
    if (is_wasm_layer(descriptor.media_type)) files.push_back(content);
  }
  if (!files.empty() || image.command().empty()) return files;
  if (const auto file = find_in_file_layers(image); file && is_wasm(*file)) files.push_back(*file);
  return files;
}

std::optional<std::size_t> entry_of(const Image& image, const std::vector<Content>& files) {
  if (files.size() == 1) return 0;
  std::vector<Layer> layers;
  for (const auto& [descriptor, content] : image.layers) {
    if (is_wasm_layer(descriptor.media_type)) layers.push_back({descriptor, content.blob()});
  }
  try {
    return choose_entry(layers, entry_path(image.command()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace wherry::cli
