#include "image/writer.h"

#include <regex.h>

#include <algorithm>
#include <set>

#include "io/output_file.h"
#include "io/tar.h"
#include "io/terminal.h"

namespace wherry::cli {
namespace {

constexpr std::size_t kMaxNameLength = 255;

// The distribution specification's grammar, for a name that has its host and tag.
constexpr const char* kReferencePattern = R"(^([a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(:[0-9]+)?)"
                                          R"((/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+:[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}$)";

ImageLayer document_blob(const std::string& name, const std::string& type, const Json& json) {
  const Content content = document(name, json);
  return {{type, content.digest(), content.size(), {}}, content};
}

Json descriptor_json(const Descriptor& descriptor) {
  Json json{{"mediaType", descriptor.media_type}, {"digest", descriptor.digest}, {"size", descriptor.size}};
  if (!descriptor.annotations.empty()) json["annotations"] = descriptor.annotations;
  return json;
}

std::string archive_path(const Descriptor& descriptor) { return "blobs/" + blob_path(descriptor); }

// CRI knows an image by its config's digest, so two images must never share a config.
void tie_config_to_layers(ImageDraft& image) {
  std::vector<Descriptor> layers;
  Json digests = Json::array();
  Json titles = Json::array();
  for (const ImageLayer& layer : image.layers) {
    layers.push_back(layer.descriptor);
    digests.push_back(layer.descriptor.digest);
    if (layer.descriptor.annotations.contains(kTitleAnnotation)) titles.push_back(display_name(layer.descriptor));
  }
  image.config["architecture"] = "wasm";
  image.config["layerDigests"] = digests;
  // A command picks one of several layers by its title.
  if (titles.size() > 1) image.config["layerTitles"] = titles;
  image.config["config"]["Labels"][kLayersLabel] = layers_label(layers);
}

}  // namespace

Content document(const std::string& name, const Json& json, std::size_t limit) {
  std::string serialized;
  try {
    serialized = json.dump();
  } catch (const Json::type_error&) {
    fail(Code::InvalidArgument, "the {} would hold a name or a value that is not UTF-8", name);
  }
  if (serialized.size() > limit) {
    fail(Code::ResourceExhausted, "the {} would be larger than the limit of {}", name, size_text(limit));
  }
  return Content::of_text(name, serialized);
}

std::string checked_reference(const std::string& reference) {
  std::string name = normalize_reference(reference);
  regex_t pattern{};
  if (::regcomp(&pattern, kReferencePattern, REG_EXTENDED | REG_NOSUB) != 0) throw std::bad_alloc();
  const bool valid = name.rfind(':') <= kMaxNameLength && name.find('\0') == std::string::npos &&
                     ::regexec(&pattern, name.c_str(), 0, nullptr, 0) == 0;
  ::regfree(&pattern);
  if (!valid) {
    fail(Code::InvalidArgument, "{} is not an image name; write it like example.com/team/app:1.0, in lower case",
         quote(reference));
  }
  return name;
}

std::string image_os(const std::vector<ImageLayer>& layers, const std::string& wasi_os) {
  const auto holds_files = [](const ImageLayer& layer) { return is_filesystem_layer(layer.descriptor.media_type); };
  return std::ranges::any_of(layers, holds_files) ? "linux" : wasi_os;
}

ImageDocuments finish_image(ImageDraft& image) {
  tie_config_to_layers(image);
  const ImageLayer config = document_blob("config", image.config_type, image.config);
  Json manifest{
      {"schemaVersion", 2}, {"mediaType", media_type::kManifest}, {"config", descriptor_json(config.descriptor)}};
  for (const ImageLayer& layer : image.layers) manifest["layers"].push_back(descriptor_json(layer.descriptor));
  if (!image.annotations.empty()) manifest["annotations"] = image.annotations;
  return {config, document_blob("manifest", media_type::kManifest, manifest)};
}

void write_image(ImageDraft image, const std::string& output) {
  auto [config, manifest] = finish_image(image);
  Json docker_json{{"Config", archive_path(config.descriptor)}, {"RepoTags", Json::array({image.name})}};
  for (const ImageLayer& layer : image.layers) docker_json["Layers"].push_back(archive_path(layer.descriptor));

  // The entry names no platform: `ctr image import` would skip one that is not the host's.
  manifest.descriptor.annotations = {{kImageNameAnnotation, image.name},
                                     {kRefNameAnnotation, image.name.substr(image.name.rfind(':') + 1)}};
  const Content index = document("index", {{"schemaVersion", 2},
                                           {"mediaType", media_type::kIndex},
                                           {"manifests", Json::array({descriptor_json(manifest.descriptor)})}});

  OutputFile file(output);
  ArchiveWriter tar(ArchiveWriter::Kind::Tar, [&](std::string_view chunk) { file.write(chunk); });
  tar.add_folder("blobs");
  tar.add_folder("blobs/sha256");
  image.layers.insert(image.layers.end(), {config, manifest});
  std::set<std::string> written;
  for (const auto& [descriptor, content] : image.layers) {
    if (written.insert(descriptor.digest).second) tar.add_file(archive_path(descriptor), content);
  }
  // These come last, so that a stream which broke off is an image to nobody.
  tar.add_file("oci-layout", document("layout", {{"imageLayoutVersion", "1.0.0"}}));
  tar.add_file("index.json", index);
  tar.add_file("manifest.json", document("Docker manifest", Json::array({docker_json})));
  tar.finish();
  file.commit();
  remark("Wrote {} ({}) to {}", image.name, manifest.descriptor.digest, output == "-" ? "stdout" : output);
}

}  // namespace wherry::cli
