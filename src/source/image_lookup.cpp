#include "source/image_lookup.h"

#include <set>

#include "oci/json.h"
#include "source/docker_image.h"
#include "source/manifests.h"

namespace wherry {
namespace {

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

class Lookup {
 public:
  Lookup(Records& records, Origin origin) : records_(records), origin_(std::move(origin)) {}

  std::optional<Manifest> find() {
    bool moved = false;
    std::set<std::string> tried{""};
    for (const auto& name : {origin_.requested_name, origin_.recorded_name, origin_.config_digest}) {
      const auto image = tried.insert(name).second ? records_.image(name) : std::nullopt;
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
    return manifest_of(first_manifest(records_, to_descriptor(image.target()), filter()));
  }

 private:
  static std::optional<Manifest> manifest_of(std::optional<ChosenManifest> chosen) {
    return chosen ? std::optional(std::move(chosen->manifest)) : std::nullopt;
  }

  ManifestFilter filter() {
    return [this](const Manifest& manifest) { return fits(manifest); };
  }

  bool fits(const Manifest& manifest) {
    if (!origin_.config_digest.empty() && manifest.config.digest != origin_.config_digest) return false;
    if (origin_.layers_label == layers_label(manifest.layers)) return true;
    if (origin_.layers_label && config_of(records_, manifest).layers_label != origin_.layers_label) return false;
    if (!contradicts_config(records_, manifest)) return true;
    problem_ = "has layers other than those that its config lists";
    return false;
  }

  bool is_certain(const pb::ImageRecord& image, const Manifest& manifest) {
    if (origin_.layers_label) return true;
    const bool unmoved = is_unmoved_since(image, origin_.created) || image.target().digest() == origin_.target_digest;
    if (image.name() == origin_.requested_name && unmoved) return true;
    return !origin_.config_digest.empty() &&
           config_vouches_for(config_of(records_, manifest), manifest.layers).value_or(false);
  }

  std::optional<Manifest> search_all_images() {
    std::optional<Manifest> found;
    for (const auto& image : records_.images()) {
      auto manifest = manifest_of(first_manifest_unless_broken(records_, to_descriptor(image.target()), filter()));
      if (!manifest) continue;
      if (is_certain(image, *manifest)) return manifest;
      if (is_newer_than(records_, image, origin_.created)) continue;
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

  Records& records_;
  Origin origin_;
  std::string problem_;
};

}  // namespace

std::optional<Manifest> manifest_of_container(Records& records, const std::string& id) {
  const auto record = records.container(id);
  if (!record) return std::nullopt;
  if (is_made_by_docker(*record)) return manifest_of_docker_container(records, id, record->image());
  if (record->image().empty()) return std::nullopt;
  Origin origin = origin_of(*record);
  if (origin.layers_label == layers_label({})) return std::nullopt;
  return Lookup(records, std::move(origin)).find();
}

Manifest manifest_of_image(Records& records, const std::string& name) {
  auto image = records.image(name);
  if (!image) image = records.image(normalize_reference(name));
  if (!image) fail(Code::NotFound, "containerd has no image {} in this namespace; pull it first", quote(name));
  auto manifest = Lookup(records, {}).manifest_in(*image);
  if (!manifest) fail(Code::FailedPrecondition, "the image {} has no complete and consistent manifest", quote(name));
  return std::move(*manifest);
}

}  // namespace wherry
