#include "image/image_guest.h"

#include <algorithm>
#include <set>

#include "image/image_user.h"
#include "image/wasm_file.h"
#include "source/entrypoint.h"
#include "source/files.h"
#include "source/layers.h"
#include "spin/app/layer_types.h"
#include "spin/app/manifest.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

constexpr const char* kDefaultPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
constexpr const char* kRebuild = "build the image again";

std::vector<std::string> environment_of(const Image& image) {
  auto env = member_as<std::vector<std::string>>(member(image.config, "config"), "Env");
  if (!find_variable(env, "PATH")) env.emplace_back(kDefaultPath);
  return env;
}

std::string layer_types_of(const Image& image) {
  std::set<std::string> types;
  for (const ImageLayer& layer : image.layers) types.insert(layer.descriptor.media_type);
  return join({types.begin(), types.end()}, ", ");
}

}  // namespace

ImageGuest::ImageGuest(const Image& image, std::vector<std::string> args, const std::vector<std::string>& layer_types)
    : args_(std::move(args)), env_(environment_of(image)) {
  for (const auto& [descriptor, content] : image.layers) {
    const bool holds_wasm = is_wasm_layer(descriptor.media_type);
    if (!holds_wasm && std::ranges::count(layer_types, descriptor.media_type) == 0) continue;
    if (layers_.size() == kMaxEngineLayers) {
      object("not-wasm", text("the shims refuse more than {} layers", kMaxEngineLayers), "pack fewer files");
      return;
    }
    layers_.push_back({descriptor, content.blob()});
    if (holds_wasm) wasm_.push_back(content);
  }
  if (const ImageLayer* locked = image.locked_app()) {
    read_app([&](const auto& retained) { return spin::read_locked_app(as_chars(locked->content.bytes()), retained); });
  } else if (layers_.empty() && std::ranges::any_of(image.layers, is_wasm, &ImageLayer::content)) {
    object("no-wasm", text("its Wasm is in a layer of a type that no shim runs ({})", layer_types_of(image)), kConvert);
    return;
  }
  if (!wasm_.empty()) check_layers();
  read_files(image);
}

void ImageGuest::read_app(const std::function<spin::App(const spin::Retained&)>& read) {
  is_spin_app_ = true;
  try {
    app_ = read(spin::Retained(find_variable(env_, spin::kRetainedVariable)));
  } catch (const Error& error) {
    object("bad-app", error.what(), "correct its spin.toml, and " + std::string(kRebuild));
  }
}

void ImageGuest::check_layers() {
  // A shim looks no closer at the layers that it does not run.
  for (const Content& layer : wasm_) {
    if (layer.format() == Format::Native || layer.size() > kMaxWasmSize) return check_entry(layer);
  }
  if (is_spin_app_) return;
  try {
    check_entry(wasm_.at(choose_entry(layers_of(wasm_layer_types()), entry_path(args_))));
  } catch (const Error&) {
    std::vector<std::string> titles;
    std::ranges::transform(wasm_, std::back_inserter(titles), &Content::name);
    object("which-wasm", "it has several Wasm layers, and its command names none of them",
           "run it with one of these as the command: " + join(titles, ", "));
  }
}

void ImageGuest::check_entry(const Content& entry) {
  try {
    if (entry.format() != Format::Text) read_wasm(entry);
  } catch (const Error& error) {
    object("not-wasm", text("the shims refuse it: {}", error.what()), "pack the original Wasm file");
  }
}

// containerd unpacks the files and looks up the user, whichever Wasm runs.
void ImageGuest::read_files(const Image& image) {
  const Json& settings = member(image.config, "config");
  const auto user_name = member_as<std::string>(settings, "User");
  const bool runs_layers = !layers_.empty() || is_spin_app_;
  if (runs_layers && image.file_layer_count() == 0 && user_name.empty()) return;
  const Fd root = open_file(root_.emplace().path(), O_PATH | O_DIRECTORY);
  Owners owners;
  try {
    owners = unpack_files(image, root.get());
  } catch (const Error& error) {
    if (error.code() == Code::DataLoss) return object("bad-layer", text("unpacking fails: {}", error.what()), kRebuild);
    if (error.code() != Code::Unimplemented) throw;
    return object("unread-layer", text("this tool cannot look at its files: {}", error.what()), "try it on a node");
  }

  ProcessSpec process;
  process.env = env_;
  process.cwd = std::filesystem::path("/") / member_as<std::string>(settings, "WorkingDir");
  const std::string path = entry_path(args_);
  try {
    const ImageUser user(user_name, RootView(duplicate(root.get())), owners);
    if (runs_layers) return;
    const ContainerFiles files{RootView(duplicate(root.get())), user};
    const auto found = path.empty() ? std::nullopt : find_file(files, process, path);
    if (const auto manifest = find_file(files, process, text("/{}", spin::kManifestName))) {
      if (!found || format_of(found->file.blob) != Format::Native) manifest_file_ = manifest->file;
    }
    if (!found && manifest_file_) {
      const std::string toml = read_at(manifest_file_->blob.fd(), 0, spin::kMaxManifestSize + 1);
      return read_app(
          [&](const auto& retained) { return spin::read_manifest(toml, "/", spin::Listing::Nothing, retained); });
    }
    if (!found) {
      return object("no-wasm",
                    text("it has no Wasm layer, and its command {} is no file in its layers ({})", quote(path),
                         layer_types_of(image)),
                    "make the image with `wherry pack`, or correct its command");
    }
    const Content content(duplicate(found->file.blob.fd()), found->file.path);
    if (content.format() != Format::Native) {
      check_entry(wasm_.emplace_back(content));
    } else if (!user.may(found->file.blob.fd(), X_OK)) {
      fail(Code::PermissionDenied, "{} is a native program that the container's user may not run", quote(path));
    }
    file_ = found->file;
  } catch (const Error& error) {
    if (error.code() == Code::NotFound) return object("no-user", error.what(), "give the user and group as numbers");
    const bool is_denied = error.code() == Code::PermissionDenied;
    object(is_denied ? "no-access" : "no-wasm", error.what(), is_denied ? "change its mode or owner" : kRebuild);
  }
}

std::vector<Layer> ImageGuest::layers_of(const std::vector<std::string>& layer_types) const {
  std::vector<Layer> layers = layers_;
  std::erase_if(layers,
                [&](const Layer& layer) { return std::ranges::count(layer_types, layer.descriptor.media_type) == 0; });
  return layers;
}

std::optional<Candidate> ImageGuest::candidate_for(const std::vector<std::string>& layer_types,
                                                   const AppManifest& manifest) const {
  if (!objections_.empty()) return std::nullopt;
  if (manifest_file_ && manifest_file_->path == manifest.file) {
    const Blob root(open_file(root_->path(), O_RDONLY | O_DIRECTORY).release(), 0);
    return Candidate{.source = *manifest_file_, .args = args_, .env = env_, .root = root};
  }
  if (is_spin_app_ && manifest.layer_type != spin::kLockedAppLayer) return std::nullopt;
  const std::vector<Layer> layers = layers_of(layer_types);
  if (!layers.empty()) {
    return Candidate{Oci{layers, choose_entry(layers, entry_path(args_), manifest.layer_type)}, args_, env_};
  }
  return file_ ? std::optional(Candidate{*file_, args_, env_}) : std::nullopt;
}

void ImageGuest::object(std::string id, std::string problem, std::string fix) {
  objections_.push_back({std::move(id), std::move(problem), std::move(fix)});
}

}  // namespace wherry::cli
