#include "source/docker_image.h"

#include <algorithm>

#include "source/manifests.h"
#include "sys/fail.h"

namespace wherry {
namespace {

constexpr const char* kBundleLabel = "com.docker/engine.bundle.path";
constexpr const char* kContent = "content";
constexpr std::string_view kSnapshots = "snapshots/";

class Lookup {
 public:
  Lookup(Records& records, const std::string& id, WallTime created)
      : records_(records), id_(id), created_(created), leased_(records.leased(id)) {}

  std::optional<Manifest> find(const std::string& image_name) {
    if (auto manifest = remembered()) return manifest;
    if (auto manifest = behind_unmoved_name(image_name)) return manifest;
    if (!may_have_had_wasm_layers()) return std::nullopt;
    if (image_name.empty()) {
      fail(Code::FailedPrecondition,
           "Docker has not said which image the container is from, so its Wasm layers cannot be found. Docker 26 and "
           "older never say: use Docker 27 or later, or an image from `wherry pack --format rootfs`. Later versions "
           "do not say once the image's tag is removed: create the container again");
    }
    fail(Code::FailedPrecondition,
         "the image {} has changed since the container was created, and what it held cannot be told apart; create the "
         "container again",
         image_name);
  }

 private:
  std::optional<Manifest> remembered() {
    const auto content = std::ranges::find(leased_, kContent, &pb::LeaseResource::type);
    if (content == leased_.end()) return std::nullopt;
    const auto stored = records_.stored(content->id());
    const auto document =
        stored ? records_.document({media_type::kManifest, content->id(), stored->size, {}}) : std::nullopt;
    if (!document) {
      fail(Code::FailedPrecondition, "containerd no longer has the container's manifest {}; create the container again",
           content->id());
    }
    return parse_manifest(*document);
  }

  void remember(const std::string& digest) {
    pb::LeaseResource resource;
    resource.set_type(kContent);
    resource.set_id(digest);
    records_.add_to_lease(id_, resource);
  }

  std::optional<Manifest> behind_unmoved_name(const std::string& name) {
    const auto image = name.empty() ? std::nullopt : records_.image(name);
    if (!image || !is_unmoved_since(*image, created_)) return std::nullopt;
    // Of an index, Docker may have taken the native platform.
    auto chosen = first_manifest(records_, to_descriptor(image->target()), [&](const Manifest& manifest) {
      return loose_layers(manifest.layers).empty() || has_the_containers_files(manifest);
    });
    if (!chosen) return std::nullopt;
    if (contradicts_config(records_, chosen->manifest)) {
      fail(Code::FailedPrecondition, "the image {} has layers other than those that its config lists", name);
    }
    if (!loose_layers(chosen->manifest.layers).empty()) remember(chosen->digest);
    return std::move(chosen->manifest);
  }

  // Even a single such image is not proof, since the true one may have been removed.
  bool may_have_had_wasm_layers() {
    const auto fits = [&](const Manifest& manifest) {
      return !loose_layers(manifest.layers).empty() && has_the_containers_files(manifest);
    };
    return std::ranges::any_of(records_.images(), [&](const pb::ImageRecord& image) {
      return first_manifest_unless_broken(records_, to_descriptor(image.target()), fits) &&
             !is_newer_than(records_, image, created_);
    });
  }

  bool has_the_containers_files(const Manifest& manifest) {
    if (!image_snapshot_) image_snapshot_ = find_image_snapshot();
    return chain_id(config_of(records_, manifest).diff_ids) == *image_snapshot_;
  }

  // Docker puts snapshots of its own on top of the image's, whose name is a digest. Empty when the image has no files.
  std::string find_image_snapshot() {
    const auto own = std::ranges::find_if(leased_, [&](const pb::LeaseResource& resource) {
      return resource.type().starts_with(kSnapshots) && resource.id() == id_;
    });
    if (own == leased_.end()) fail(Code::FailedPrecondition, "Docker's lease for the container holds no snapshot");
    const std::string snapshotter = own->type().substr(kSnapshots.size());
    std::string key = id_;
    while (!key.empty() && !is_digest(key)) key = records_.parent_of_snapshot(snapshotter, key);
    return key;
  }

  Records& records_;
  const std::string& id_;
  WallTime created_;
  std::vector<pb::LeaseResource> leased_;
  std::optional<std::string> image_snapshot_;
};

}  // namespace

bool is_made_by_docker(const pb::ContainerRecord& record) { return to_map(record.labels()).contains(kBundleLabel); }

std::optional<Manifest> manifest_of_docker_container(Records& records, const std::string& id,
                                                     const std::string& image_name) {
  if (const auto created = records.lease_created_at(id)) return Lookup(records, id, *created).find(image_name);
  // Docker's classic store keeps images outside containerd, and takes none with Wasm layers.
  if (image_name.empty()) return std::nullopt;
  fail(Code::FailedPrecondition, "cannot tell what the image {} held when the container was created: it has no lease",
       image_name);
}

}  // namespace wherry
