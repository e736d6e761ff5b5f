#include "source/manifests.h"

#include <algorithm>

#include "sys/fail.h"

namespace wherry {
namespace {

constexpr std::size_t kMaxManifests = 256;

// Wasm first: `ctr` offers no way to tell which platform of an index it was asked for.
int preference(const IndexEntry& entry) {
  if (!entry.platform) return 2;
  if (entry.platform->is_wasm()) return 0;
  return *entry.platform == Platform::host() ? 1 : 3;
}

class Walk {
 public:
  Walk(Records& records, const ManifestFilter& fits) : records_(records), fits_(fits) {}

  std::optional<ChosenManifest> under(const Descriptor& target, int depth) {
    if (depth > kMaxIndexDepth || ++visited_ > kMaxManifests) {
      fail(Code::ResourceExhausted, "the image's indexes exceed the limit of {} levels or {} manifests", kMaxIndexDepth,
           kMaxManifests);
    }
    if (!is_index(target.media_type) && !is_manifest(target.media_type)) return std::nullopt;
    const auto document = records_.document(target);
    if (!document) return std::nullopt;
    if (is_manifest(target.media_type)) {
      Manifest manifest = parse_manifest(*document);
      if (!fits_(manifest) || (depth > 0 && !was_pulled(manifest))) return std::nullopt;
      return ChosenManifest{target.digest, std::move(manifest)};
    }
    auto entries = parse_index(*document);
    std::ranges::stable_sort(entries, {}, preference);
    for (const auto& entry : entries) {
      if (entry.descriptor.annotations.contains("vnd.docker.reference.type")) continue;  // An attestation.
      if (auto chosen = under(entry.descriptor, depth + 1)) return chosen;
    }
    return std::nullopt;
  }

 private:
  // A pull fetches the manifests of all platforms, but the layers of only one.
  bool was_pulled(const Manifest& manifest) {
    const auto wasm = std::ranges::find_if(manifest.layers, is_wasm_layer, &Descriptor::media_type);
    return wasm == manifest.layers.end() || records_.stored(wasm->digest);
  }

  Records& records_;
  const ManifestFilter& fits_;
  std::size_t visited_ = 0;
};

}  // namespace

std::optional<ChosenManifest> first_manifest(Records& records, const Descriptor& target, const ManifestFilter& fits) {
  return Walk(records, fits).under(target, 0);
}

std::optional<ChosenManifest> first_manifest_unless_broken(Records& records, const Descriptor& target,
                                                           const ManifestFilter& fits) {
  try {
    return first_manifest(records, target, fits);
  } catch (const Error& error) {
    if (error.code() == Code::Unavailable || error.code() == Code::Cancelled) throw;
    return std::nullopt;
  }
}

ImageConfig config_of(Records& records, const Manifest& manifest) {
  return parse_image_config(records.document(manifest.config).value_or("{}"));
}

bool contradicts_config(Records& records, const Manifest& manifest) {
  return !loose_layers(manifest.layers).empty() &&
         !config_vouches_for(config_of(records, manifest), manifest.layers).value_or(true);
}

bool is_unmoved_since(const pb::ImageRecord& image, WallTime time) {
  return from_timestamp(image.updated_at()) <= time || image.name().ends_with("@" + image.target().digest());
}

bool is_newer_than(Records& records, const pb::ImageRecord& image, WallTime time) {
  const auto stored = records.stored(image.target().digest());
  return stored && stored->at > time;
}

}  // namespace wherry
