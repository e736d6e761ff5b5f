#include "source/image_lookup.h"

#include "expect.h"
#include "oci/json.h"
#include "sys/sha256.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;

const std::string kId = "container";
const std::string kTag = "docker.io/library/app:1";

std::string digest_of(const std::string& content) { return "sha256:" + sha256(content); }

struct Contents {
  std::string module{};  // Empty for an image without a Wasm layer.
  std::vector<std::string> files{};
  Json config = Json::object();
};

struct Image {
  Json target;
  std::string config_digest{};
  std::string snapshot{};
};

// A namespace of containerd in memory, where each change takes a second.
class Node : public Records {
 public:
  Image store(Contents contents) {
    Json layers = Json::array();
    std::vector<std::string> diff_ids;
    for (const auto& files : contents.files) {
      layers.push_back(add_blob(media_type::kTarLayer, files));
      diff_ids.push_back(digest_of(files));
    }
    if (!contents.module.empty()) layers.push_back(add_blob(media_type::kWasmLayer, contents.module));
    contents.config["rootfs"]["diff_ids"] = diff_ids;
    const Json config = add_blob(media_type::kConfig, contents.config.dump());
    return {add_blob(media_type::kManifest, Json{{"config", config}, {"layers", layers}}.dump()), config["digest"],
            chain_id(diff_ids)};
  }

  Image store_index(const std::vector<std::pair<Platform, Image>>& entries) {
    Json manifests = Json::array();
    for (const auto& [platform, image] : entries) {
      manifests.push_back(image.target);
      manifests.back()["platform"] = {{"os", platform.os}, {"architecture", platform.architecture}};
    }
    return {add_blob(media_type::kIndex, Json{{"manifests", manifests}}.dump())};
  }

  Image tag(const std::string& name, const Image& image) {
    pb::ImageRecord& record = tags[name];
    record.set_name(name);
    *record.mutable_target() =
        from_descriptor({image.target["mediaType"], image.target["digest"], image.target["size"], {}});
    *record.mutable_updated_at() = to_timestamp(tick());
    return image;
  }

  void create(const std::string& name, const std::map<std::string, std::string>& labels = {}) {
    record_.emplace().set_image(name);
    *record_->mutable_created_at() = to_timestamp(tick());
    for (const auto& [key, value] : labels) {
      auto& label = *record_->add_labels();
      label.set_key(key);
      label.set_value(value);
    }
  }

  void create_in_pod(const std::string& name, const Image& image) {
    create(name);
    auto& extension = *record_->add_extensions();
    extension.set_name("io.cri-containerd.container.metadata");
    Json json;
    json["Metadata"]["ImageRef"] = image.config_digest;
    json["Metadata"]["Config"]["image"]["user_specified_image"] = name;
    extension.mutable_value()->set_value(json.dump());
  }

  void docker_create(const Image& image) {
    lease_ = tick();
    parents_ = {{kId, kId + "-init"}, {kId + "-init", image.snapshot}};
    resources.emplace_back().set_id(kId);
    resources.back().set_type("snapshots/overlayfs");
  }

  void docker_start(const std::string& name) { create(name, {{"com.docker/engine.bundle.path", "/run/docker"}}); }

  // What the container's Wasm layer holds, or "files".
  std::string runs() {
    const auto manifest = manifest_of_container(*this, kId);
    const auto layers = manifest ? loose_layers(manifest->layers) : std::vector<std::string>();
    return layers.empty() ? "files" : blobs.at(layers.front()).second;
  }

  std::optional<pb::ContainerRecord> container(const std::string& /*id*/) override { return record_; }
  std::optional<pb::ImageRecord> image(const std::string& name) override {
    return tags.contains(name) ? std::optional(tags.at(name)) : std::nullopt;
  }
  std::vector<pb::ImageRecord> images() override {
    ++searches;
    std::vector<pb::ImageRecord> all;
    all.reserve(tags.size());
    for (const auto& [name, record] : tags) all.push_back(record);
    return all;
  }
  std::optional<Stored> stored(const std::string& digest) override {
    if (!blobs.contains(digest)) return std::nullopt;
    return Stored{blobs.at(digest).first, blobs.at(digest).second.size()};
  }
  std::optional<std::string> document(const Descriptor& descriptor) override {
    return blobs.contains(descriptor.digest) ? std::optional(blobs.at(descriptor.digest).second) : std::nullopt;
  }
  std::optional<WallTime> lease_created_at(const std::string& /*lease*/) override { return lease_; }
  std::vector<pb::LeaseResource> leased(const std::string& /*lease*/) override { return resources; }
  void add_to_lease(const std::string& /*lease*/, const pb::LeaseResource& resource) override {
    resources.push_back(resource);
  }
  std::string parent_of_snapshot(const std::string& snapshotter, const std::string& key) override {
    EXPECT_EQ(snapshotter, "overlayfs");
    return parents_.at(key);
  }

  std::map<std::string, pb::ImageRecord> tags;
  std::map<std::string, std::pair<WallTime, std::string>> blobs;
  std::vector<pb::LeaseResource> resources;
  int searches = 0;

 private:
  WallTime tick() { return now_ += 1s; }

  Json add_blob(const char* type, const std::string& content) {
    blobs.try_emplace(digest_of(content), tick(), content);
    return {{"mediaType", type}, {"digest", digest_of(content)}, {"size", content.size()}};
  }

  WallTime now_;
  std::optional<pb::ContainerRecord> record_;
  std::optional<WallTime> lease_;
  std::map<std::string, std::string> parents_;
};

const Platform kWasi{"wasip1", "wasm"};

Contents vouched(const std::string& module) { return {module, {}, {{"layerDigests", {digest_of(module)}}}}; }

TEST(ImageLookup, WithoutARecordOrAnImageTheFilesDecide) {
  Node node;
  EXPECT_EQ(node.runs(), "files");
  node.create("");
  EXPECT_EQ(node.runs(), "files");
}

TEST(ImageLookup, BelievesATagUntilItMoves) {
  Node node;
  node.tag(kTag, node.store({"first"}));
  node.create(kTag);
  EXPECT_EQ(node.runs(), "first");
  EXPECT_EQ(node.searches, 0);
  node.tag(kTag, node.store({"second"}));
  EXPECT_REFUSED(node.runs(), "has changed since the container was created");
}

TEST(ImageLookup, FindsTheOriginalByItsLabelUnderAnotherName) {
  Node node;
  const std::string label = layers_label({{media_type::kWasmLayer, digest_of("first"), 5, {}}});
  node.tag("other", node.tag(kTag, node.store({"first"})));
  node.create(kTag, {{kLayersLabel, label}});
  node.tag(kTag, node.store({"second"}));
  node.blobs.at(node.tag("broken", node.store({"third"})).target["digest"]).second = "{";
  EXPECT_EQ(node.runs(), "first");
}

TEST(ImageLookup, APodFindsTheOriginalByItsConfig) {
  Node node;
  const Image first = node.tag(kTag, node.store(vouched("first")));
  node.tag(first.config_digest, first);
  node.create_in_pod(kTag, first);
  node.tag(kTag, node.store(vouched("second")));
  EXPECT_EQ(node.runs(), "first");
}

TEST(ImageLookup, APodNeverGuessesBetweenImagesWithOneConfig) {
  Node node;
  const Image first = node.tag("one", node.store({"first"}));
  node.tag("two", node.store({"second"}));
  node.create_in_pod(kTag, first);
  node.tag(kTag, first);
  EXPECT_REFUSED(node.runs(), "shares its config");
}

TEST(ImageLookup, RefusesAConfigMadeForOtherLayers) {
  Node node;
  const Image image = node.tag(kTag, node.store({"swapped", {}, vouched("first").config}));
  node.create(kTag);
  EXPECT_REFUSED(node.runs(), "layers other than");
  node.docker_create(image);
  node.docker_start(kTag);
  EXPECT_REFUSED(node.runs(), "layers other than");
}

TEST(ImageLookup, PrefersTheWasmPlatformIfItWasPulled) {
  Node node;
  node.tag(kTag, node.store_index({{Platform::host(), node.store({"", {"base"}})}, {kWasi, node.store({"wasm"})}}));
  node.create(kTag);
  EXPECT_EQ(node.runs(), "wasm");
  node.blobs.erase(digest_of("wasm"));
  EXPECT_EQ(node.runs(), "files");
}

TEST(ImageLookup, RefusesIndexesNestedTooDeep) {
  Node node;
  Image image = node.store({"wasm"});
  for (int depth = 0; depth < kMaxIndexDepth; ++depth) image = node.store_index({{kWasi, image}});
  node.tag(kTag, image);
  EXPECT_EQ(manifest_of_image(node, "app:1").layers.at(0).digest, digest_of("wasm"));
  node.tag(kTag, node.store_index({{kWasi, image}}));
  EXPECT_REFUSED(manifest_of_image(node, "app:1"), "exceed the limit");
}

TEST(DockerImage, ARestartRunsWhatTheFirstStartRan) {
  Node node;
  node.docker_create(node.tag(kTag, node.store({"first", {"base", "data"}})));
  node.docker_start(kTag);
  EXPECT_EQ(node.runs(), "first");
  for (const Contents& contents : {Contents{"second"}, Contents{"", {"native"}}}) {
    node.tag(kTag, node.store(contents));
    node.docker_start(kTag);
    EXPECT_EQ(node.runs(), "first");
  }
  node.tags.clear();
  node.docker_start("");
  EXPECT_EQ(node.runs(), "first");
  EXPECT_EQ(node.searches, 0);
}

TEST(DockerImage, ATagThatMovedBeforeTheFirstStartIsRefused) {
  Node node;
  const Image older = node.store({"older"});
  node.docker_create(node.tag("dangling", node.tag(kTag, node.store({"first"}))));
  for (const Image& image : {older, node.store({"newer"}), node.store({"", {"native"}})}) {
    node.tag(kTag, image);
    node.docker_start(kTag);
    EXPECT_REFUSED(node.runs(), "has changed since the container was created");
  }
}

TEST(DockerImage, ANativeContainerStaysNative) {
  Node node;
  const Image older = node.store({"older"});
  node.docker_create(node.tag(kTag, node.store({"", {"base"}})));
  for (const Image& image : {older, node.store({"newer", {"base"}}), node.store({"", {"other"}})}) {
    node.tag(kTag, image);
    node.docker_start(kTag);
    EXPECT_EQ(node.runs(), "files");
  }
}

TEST(DockerImage, RunsThePlatformThatDockerUnpacked) {
  for (const bool wasm : {true, false}) {
    Node node;
    const Image native = node.store({"", {"base"}});
    const Image layer = node.store({"wasm"});
    node.tag(kTag, node.store_index({{Platform::host(), native}, {kWasi, layer}}));
    node.docker_create(wasm ? layer : native);
    node.docker_start(kTag);
    EXPECT_EQ(node.runs(), wasm ? "wasm" : "files");
  }
}

TEST(DockerImage, WithoutANameOnlyAnImageOfFilesRuns) {
  Node node;
  const Image layer = node.tag(kTag, node.store({"wasm"}));
  node.docker_start("");
  EXPECT_EQ(node.runs(), "files");  // The classic store, which has no lease.
  node.docker_create(node.tag("rootfs", node.store({"", {"app.wasm"}})));
  EXPECT_EQ(node.runs(), "files");
  node.docker_create(layer);
  EXPECT_REFUSED(node.runs(), "Docker 26");
}

}  // namespace
}  // namespace wherry
