#include "oci/image.h"

#include <sys/utsname.h>

#include <algorithm>

#include "oci/json.h"
#include "sys/sha256.h"
#include "wherry/engine.h"

namespace wherry {
namespace {

std::string_view hex_of(std::string_view digest) { return digest.substr(digest.find(':') + 1); }

Descriptor read_descriptor(const Json& json) {
  Descriptor descriptor;
  read_member(json, "mediaType", descriptor.media_type);
  read_member(json, "digest", descriptor.digest);
  read_member(json, "annotations", descriptor.annotations);
  if (!is_digest(descriptor.digest)) {
    fail(Code::InvalidArgument, "the image has a malformed digest: {}", quote(descriptor.digest));
  }
  if (!member(json, "size").is_number_unsigned()) {
    fail(Code::InvalidArgument, "the image gives no valid size for {}", descriptor.digest);
  }
  read_member(json, "size", descriptor.size);
  return descriptor;
}

}  // namespace

std::vector<std::string> wasm_layer_types() {
  return {media_type::kWasmLayer, media_type::kRunwasiLayer, media_type::kWasmContentLayer};
}

bool is_digest(std::string_view digest) {
  const bool known = (digest.starts_with("sha256:") && digest.size() == 7 + 64) ||
                     (digest.starts_with("sha384:") && digest.size() == 7 + 96) ||
                     (digest.starts_with("sha512:") && digest.size() == 7 + 128);
  return known && digest.find_first_not_of("0123456789abcdef", 7) == std::string_view::npos;
}

bool is_index(std::string_view type) { return type == media_type::kIndex || type == media_type::kDockerIndex; }

bool is_manifest(std::string_view type) { return type == media_type::kManifest || type == media_type::kDockerManifest; }

bool is_wasm_layer(std::string_view type) { return std::ranges::count(wasm_layer_types(), type) > 0; }

bool is_filesystem_layer(std::string_view type) {
  return type.starts_with("application/vnd.oci.image.layer.") ||
         type.starts_with("application/vnd.docker.image.rootfs.") || type.starts_with("application/vnd.erofs.layer.");
}

Platform Platform::host() {
  utsname system{};
  ::uname(&system);
  const std::string machine = system.machine;
  if (machine == "x86_64") return {"linux", "amd64"};
  return {"linux", machine == "aarch64" ? "arm64" : machine};
}

bool Platform::is_wasm() const { return architecture.starts_with("wasm") || os.starts_with("wasi"); }

std::vector<IndexEntry> parse_index(std::string_view document) {
  const Json json = parse_json(document, "the image index");
  std::vector<IndexEntry> entries;
  for (const Json& manifest : member(json, "manifests")) {
    IndexEntry& entry = entries.emplace_back(read_descriptor(manifest));
    if (const Json& platform = member(manifest, "platform"); !platform.is_null()) {
      entry.platform = {member_as<std::string>(platform, "os"), member_as<std::string>(platform, "architecture")};
    }
  }
  return entries;
}

Manifest parse_manifest(std::string_view document) {
  const Json json = parse_json(document, "the image manifest");
  Manifest manifest{read_descriptor(member(json, "config")), {}};
  for (const Json& layer : member(json, "layers")) manifest.layers.push_back(read_descriptor(layer));
  return manifest;
}

ImageConfig parse_image_config(std::string_view document) {
  const Json json = parse_json(document, "the image config");
  ImageConfig config;
  read_member(json, "layerDigests", config.layer_digests);
  read_member(member(member(json, "config"), "Labels"), kLayersLabel, config.layers_label);
  read_member(member(json, "rootfs"), "diff_ids", config.diff_ids);
  return config;
}

std::string blob_path(const Descriptor& descriptor) {
  std::string path = descriptor.digest;
  std::ranges::replace(path, ':', '/');
  return path;
}

std::string chain_id(const std::vector<std::string>& diff_ids) {
  std::string chain;
  for (const auto& diff_id : diff_ids)
    chain = chain.empty() ? diff_id : "sha256:" + sha256(text("{} {}", chain, diff_id));
  return chain;
}

std::vector<std::string> loose_layers(const std::vector<Descriptor>& layers) {
  std::vector<std::string> digests;
  for (const auto& layer : layers) {
    if (!is_filesystem_layer(layer.media_type)) digests.push_back(layer.digest);
  }
  return digests;
}

std::string layers_label(const std::vector<Descriptor>& layers) {
  Sha256 hash;
  for (const auto& digest : loose_layers(layers)) hash.update(hex_of(digest));
  return hash.finish();
}

std::optional<bool> config_vouches_for(ImageConfig config, const std::vector<Descriptor>& layers) {
  if (config.layers_label) return config.layers_label == layers_label(layers);
  if (!config.layer_digests) return std::nullopt;
  const auto loose = loose_layers(layers);
  if (loose.size() < layers.size()) {
    std::erase_if(*config.layer_digests, [&](const auto& digest) { return std::ranges::count(loose, digest) == 0; });
  }
  return config.layer_digests == loose;
}

std::string display_name(const Descriptor& layer) {
  const auto title = layer.annotations.find(kTitleAnnotation);
  return title != layer.annotations.end() ? title->second : layer.digest;
}

std::optional<std::size_t> find_wasm_layer(const std::vector<Descriptor>& layers, std::string_view path) {
  const auto whole = [](std::string_view name) { return name.substr(name.starts_with('/') ? 1 : 0); };
  const auto file_name = [](std::string_view name) { return name.substr(name.rfind('/') + 1); };
  for (const auto part : {+whole, +file_name}) {
    std::vector<std::size_t> matches;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (is_wasm_layer(layers[i].media_type) && part(display_name(layers[i])) == part(path)) matches.push_back(i);
    }
    if (matches.size() == 1) return matches.front();
  }
  return std::nullopt;
}

std::string normalize_reference(std::string_view reference) {
  std::string_view name = reference.substr(0, reference.find('@'));
  std::string_view suffix = reference.substr(name.size());
  const auto tag = name.find(':', name.rfind('/') + 1);
  if (suffix.empty()) suffix = tag == std::string_view::npos ? ":latest" : name.substr(tag);
  name = name.substr(0, tag);

  std::string_view host = "docker.io";
  if (const auto first = name.substr(0, name.find('/'));
      first != name && (first.find_first_of(".:") != std::string_view::npos || first == "localhost")) {
    if (first != "index.docker.io") host = first;
    name.remove_prefix(first.size() + 1);
  }
  const bool official = host == "docker.io" && name.find('/') == std::string_view::npos;
  return text("{}/{}{}{}", host, official ? "library/" : "", name, suffix);
}

}  // namespace wherry
