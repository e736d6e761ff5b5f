#include "source/image_lookup.h"

#include <algorithm>
#include <set>

#include "oci/json.h"

namespace wherry {
namespace {

constexpr std::size_t kMaxManifests = 256;

// What the container's record says about its image.
struct Origin {
  std::string recorded_name;
  std::string requested_name;  // What the user asked for, where that is known.
  std::string config_digest;   // Under CRI.
  std::string target_digest;   // Under CRI from containerd 2.4.
  std::optional<std::string> layers_label;
  WallTime created;

  bool has_fingerprint() const { return !config_digest.empty() || layers_label; }
};

Origin origin_of(const pb::ContainerRecord& record) {
  Origin origin{record.image(), record.image(), {}, {}, {}, from_timestamp(record.created_at())};
  for (const auto& extension : record.extensions()) {
    if (extension.name() != "io.cri-containerd.container.metadata") continue;
    const Json json = parse_json(extension.value().value(), "the container's CRI metadata");
    const Json& metadata = member(json, "Metadata");
    read_member(metadata, "ImageRef", origin.config_digest);
    read_member(metadata, "ImageDigest", origin.target_digest);
    const Json& image = member(member(metadata, "Config"), "image");
    auto name = member_as<std::string>(image, "user_specified_image");
    if (name.empty()) read_member(image, "image", name);
    origin.requested_name = name.empty() || name == origin.config_digest ? "" : normalize_reference(name);
    return origin;
  }
  const auto labels = to_map(record.labels());
  if (const auto label = labels.find(kLayersLabel); label != labels.end()) origin.layers_label = label->second;
  return origin;
}

// Wasm first: `ctr` offers no way to tell which platform of an index it was asked for.
int preference(const IndexEntry& entry) {
  if (!entry.platform) return 2;
  if (entry.platform->is_wasm()) return 0;
  return *entry.platform == Platform::host() ? 1 : 3;
}

class Lookup {
 public:
  Lookup(Containerd& containerd, Origin origin) : containerd_(containerd), origin_(std::move(origin)) {}

  std::optional<Manifest> find() {
    bool moved = false;
    std::set<std::string> tried{""};
    for (const auto& name : {origin_.requested_name, origin_.recorded_name, origin_.config_digest}) {
      const auto image = tried.insert(name).second ? containerd_.image(name) : std::nullopt;
      if (!image) continue;
      auto manifest = manifest_in(*image);
      if (manifest && (loose_layers(manifest->layers).empty() || is_certain(*image, *manifest))) return manifest;
      moved = true;
    }
    if (origin_.has_fingerprint()) {
      if (auto manifest = search_all_images()) return manifest;
    }
    if (!moved) return std::nullopt;
    if (!problem_.empty()) fail(Code::FailedPrecondition, "the image {} {}", origin_.recorded_name, problem_);
    fail(Code::FailedPrecondition,
         "the image {} has changed since the container was created, and what it held is gone or cannot be told apart; "
         "create the container again",
         origin_.recorded_name);
  }

  // The first of the image's manifests that fits the origin.
  std::optional<Manifest> manifest_in(const pb::ImageRecord& image) {
    std::size_t budget = kMaxManifests;
    return manifest_under(to_descriptor(image.target()), 0, budget);
  }

 private:
  std::optional<Manifest> manifest_under(const Descriptor& target, int depth, std::size_t& budget) {
    if (depth > kMaxIndexDepth || budget-- == 0) {
      fail(Code::ResourceExhausted, "the image's indexes exceed the limit of {} levels or {} manifests", kMaxIndexDepth,
           kMaxManifests);
    }
    if (!is_index(target.media_type) && !is_manifest(target.media_type)) return std::nullopt;
    const auto document = containerd_.document(target);
    if (!document) return std::nullopt;
    if (is_manifest(target.media_type)) {
      Manifest manifest = parse_manifest(*document);
      const bool usable = fits(manifest) && (depth == 0 || was_pulled(manifest));
      return usable ? std::optional(std::move(manifest)) : std::nullopt;
    }
    auto entries = parse_index(*document);
    std::ranges::stable_sort(entries, {}, preference);
    for (const auto& entry : entries) {
      if (entry.descriptor.annotations.contains("vnd.docker.reference.type")) continue;  // An attestation.
      if (auto manifest = manifest_under(entry.descriptor, depth + 1, budget)) return manifest;
    }
    return std::nullopt;
  }

  // A pull fetches the manifests of all platforms, but the layers of only one.
  bool was_pulled(const Manifest& manifest) {
    const auto wasm = std::ranges::find_if(manifest.layers, is_wasm_layer, &Descriptor::media_type);
    return wasm == manifest.layers.end() || containerd_.stored_at(*wasm);
  }

  ImageConfig config_of(const Manifest& manifest) {
    return parse_image_config(containerd_.document(manifest.config).value_or("{}"));
  }

  bool fits(const Manifest& manifest) {
    if (!origin_.config_digest.empty() && manifest.config.digest != origin_.config_digest) return false;
    if (origin_.layers_label == layers_label(manifest.layers)) return true;
    if (origin_.layers_label && config_of(manifest).layers_label != origin_.layers_label) return false;
    if (loose_layers(manifest.layers).empty() ||
        config_vouches_for(config_of(manifest), manifest.layers).value_or(true))
      return true;
    problem_ = "has layers other than those that its config lists";
    return false;
  }

  bool is_certain(const pb::ImageRecord& image, const Manifest& manifest) {
    if (origin_.layers_label) return true;
    const bool unmoved = from_timestamp(image.updated_at()) <= origin_.created ||
                         image.name().ends_with("@" + image.target().digest()) ||
                         image.target().digest() == origin_.target_digest;
    if (image.name() == origin_.requested_name && unmoved) return true;
    return !origin_.config_digest.empty() && config_vouches_for(config_of(manifest), manifest.layers).value_or(false);
  }

  std::optional<Manifest> search_all_images() {
    std::optional<Manifest> found;
    for (const auto& image : containerd_.images()) {
      std::optional<Manifest> manifest;
      try {
        manifest = manifest_in(image);
      } catch (const Error& error) {
        // One broken image must not stop the containers of others.
        if (error.code() == Code::Unavailable || error.code() == Code::Cancelled) throw;
      }
      if (!manifest) continue;
      if (is_certain(image, *manifest)) return manifest;
      if (containerd_.stored_at(to_descriptor(image.target())) > origin_.created) continue;
      if (found && loose_layers(found->layers) != loose_layers(manifest->layers)) {
        problem_ =
            "shares its config with another image that has other layers, so CRI cannot tell them apart; "
            "repack either with `wherry convert`";
        return std::nullopt;
      }
      found = std::move(manifest);
    }
    return found;
  }

  Containerd& containerd_;
  Origin origin_;
  std::string problem_;
};

}  // namespace

std::optional<Manifest> manifest_of_container(Containerd& containerd, const std::string& id) {
  const auto record = containerd.container(id);
  if (!record || record->image().empty()) return std::nullopt;
  Origin origin = origin_of(*record);
  if (origin.layers_label == layers_label({})) return std::nullopt;
  return Lookup(containerd, std::move(origin)).find();
}

Manifest manifest_of_image(Containerd& containerd, const std::string& name) {
  auto image = containerd.image(name);
  if (!image) image = containerd.image(normalize_reference(name));
  if (!image) fail(Code::NotFound, "containerd has no image {} in this namespace; pull it first", quote(name));
  auto manifest = Lookup(containerd, {}).manifest_in(*image);
  if (!manifest) fail(Code::FailedPrecondition, "the image {} has no complete and consistent manifest", quote(name));
  return std::move(*manifest);
}

}  // namespace wherry
