#include "image/objections.h"

#include "image/platforms.h"
#include "image/spin_image.h"

namespace wherry::cli {
namespace {

using Objections = std::vector<Objection>;

void check_listing(const Image& image, Objections& found) {
  if (image.name.empty()) {
    found.push_back({"no-name", "the archive does not name the image, so `ctr image import` makes up a name or none",
                     "import it with --base-name, or run `wherry convert -t NAME` on it"});
  }
  if (image.lacks_layout_file) {
    found.push_back(
        {"no-layout", "it has no file oci-layout, so `ctr image import` does not know its format", kConvert});
  }
  if (image.skipped_platform) {
    const std::string platform = text_of(*image.skipped_platform);
    found.push_back({"import-platform", text("`ctr image import` skips it, because the archive says {}", platform),
                     text("import it with --platform {}, or {}", platform, kConvert)});
  }
  if (image.pick == Pick::None) {
    found.push_back({"index-platform",
                     text("its index offers nothing for {}, so a pull fails with `no match for platform`",
                          text_of(Platform::host())),
                     kConvert});
  }
}

void check_config(const Image& image, const std::vector<std::string>& command, bool is_spin_app, Objections& found) {
  if (image.config_type != media_type::kConfig && image.config_type != media_type::kDockerConfig) {
    found.push_back({"config-type", "`ctr run` fails with `unknown image config media type`", kConvert});
  }
  if (command.empty() && is_spin_app) {
    found.push_back({"no-command", "a pod without a `command` fails with `no command specified`",
                     "give the pod the command /, as spin-operator does", false});
  } else if (command.empty()) {
    found.push_back({"no-command", "a pod without a `command` fails with `no command specified`",
                     text("give the pod any command, or {}", kConvert)});
  }
  if (image.diff_ids().size() != image.file_layer_count()) {
    found.push_back({"diff-ids", "unpacking fails with `mismatched image rootfs and manifest layers`", kConvert});
  }
  if (image.file_layer_count() > 0 && !image.platform().os.empty() && image.platform().os != "linux") {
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
  const Json& label = member(member(member(image.config, "config"), "Labels"), kLockedAppLabel);
  if (!vouches && image.locked_app() != nullptr && label == image.locked_app()->descriptor.digest) return;
  if (!vouches) {
    found.push_back({"shared-config", "its config does not depend on its layers, so CRI may take another image for it",
                     kConvert, false});
  } else if (!*vouches) {
    found.push_back({"other-layers", "its config was made for other layers, so the shims refuse it", "pack it again"});
  }
}

}  // namespace

std::vector<Objection> objections_to(const Image& image, const std::vector<std::string>& command, bool is_spin_app) {
  Objections found;
  check_listing(image, found);
  check_config(image, command, is_spin_app, found);
  check_pinning(image, found);
  return found;
}

}  // namespace wherry::cli
