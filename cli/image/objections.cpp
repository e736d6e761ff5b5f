#include "image/objections.h"

#include <algorithm>
#include <set>

#include "image/wasm_file.h"

namespace wherry::cli {
namespace {

constexpr const char* kConvert = "run `wherry convert` on it";

using Objections = std::vector<Objection>;

std::string platform_text(const Platform& platform) { return text("{}/{}", platform.os, platform.architecture); }

void check_listing(const Image& image, Objections& found) {
  if (image.name.empty()) {
    found.push_back({"no-name", "the archive does not name the image, so `ctr image import` makes up a name or none",
                     "import it with --base-name, or run `wherry convert -t NAME` on it"});
  }
  if (image.listed_platform && image.listed_platform->os != "linux") {
    const std::string platform = platform_text(*image.listed_platform);
    found.push_back({"import-platform", text("`ctr image import` skips it, because index.json says {}", platform),
                     text("import it with --platform {}, or {}", platform, kConvert)});
  }
  const auto is_for_linux = [](const IndexEntry& entry) { return entry.platform && entry.platform->os == "linux"; };
  if (image.siblings && std::ranges::none_of(*image.siblings, is_for_linux)) {
    found.push_back(
        {"index-platform", "its index has no entry for Linux, so a pull fails with `no match for platform`", kConvert});
  }
}

void check_config(const Image& image, Objections& found) {
  if (image.config_type != media_type::kConfig && image.config_type != media_type::kDockerConfig) {
    found.push_back({"config-type", "`ctr run` fails with `unknown image config media type`", kConvert});
  }
  if (image.command().empty()) {
    found.push_back({"no-command", "a pod without a `command` fails with `no command specified`",
                     text("give the pod any command, or {}", kConvert)});
  }
  if (image.diff_ids().size() != image.file_layer_count()) {
    found.push_back({"diff-ids", "unpacking fails with `mismatched image rootfs and manifest layers`", kConvert});
  }
  if (image.file_layer_count() > 0 && image.platform().os.starts_with("wasi")) {
    found.push_back({"unpack-platform",
                     text("containerd 2.3 and later unpack no files for {}, so a pod fails with `parent snapshot does "
                          "not exist`",
                          image.platform().os),
                     text("set use_local_image_pull = true on the node, or {}", kConvert)});
  }
}

void check_pinning(const Image& image, Objections& found) {
  if (!image.has_wasm_layer()) return;
  const std::optional<bool> vouches = image.config_vouches();
  if (!vouches) {
    found.push_back(
        {"shared-config", "its config does not depend on its layers, so CRI may take another image for it", kConvert});
  } else if (!*vouches) {
    found.push_back({"other-layers", "its config was made for other layers, so the shims refuse it", "pack it again"});
  }
}

void check_wasm(const Image& image, const std::vector<Content>& files, Objections& found) {
  if (files.empty()) {
    std::set<std::string> types;
    for (const ImageLayer& layer : image.layers) types.insert(layer.descriptor.media_type);
    const bool mistyped = std::ranges::any_of(image.layers, is_wasm, &ImageLayer::content);
    found.push_back({"no-wasm",
                     text("it has no Wasm layer, and its command was not found as a Wasm file in its layers ({})",
                          join({types.begin(), types.end()}, ", ")),
                     mistyped ? kConvert : "make the image with `wherry pack`, unless it is meant to be native"});
  } else if (!entry_of(image, files)) {
    std::vector<std::string> titles;
    std::ranges::transform(files, std::back_inserter(titles), &Content::name);
    found.push_back({"which-wasm", "it has several Wasm layers, and its command names none of them",
                     "run it with one of these as the command: " + join(titles, ", ")});
  }
  for (const Content& file : files) {
    try {
      read_wasm(file);
    } catch (const Error& error) {
      found.push_back({"not-wasm", text("the shims refuse it: {}", error.what()), "pack the original Wasm file"});
    }
  }
}

}  // namespace

std::vector<Objection> objections_to(const Image& image, const std::vector<Content>& files) {
  Objections found;
  check_listing(image, found);
  check_config(image, found);
  check_pinning(image, found);
  check_wasm(image, files, found);
  return found;
}

}  // namespace wherry::cli
