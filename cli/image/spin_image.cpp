#include "image/spin_image.h"

#include <filesystem>
#include <set>

#include "image/wasm_file.h"
#include "io/tar.h"
#include "io/terminal.h"
#include "spin/app/base64.h"
#include "spin/app/layer_types.h"
#include "spin/app/lock.h"
#include "spin/app/locked_app.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

// Spin's figures. Some registries take no more layers, and some no tiny ones.
constexpr std::size_t kMostLayers = 500;
constexpr std::size_t kMostInlined = 128;

Json lock(const std::string& manifest, spin::Listing listing) {
  const std::string toml = Content::of_file(manifest).read(0, spin::kMaxManifestSize + 1);
  return spin::lock_manifest(toml, fs::absolute(manifest).parent_path().lexically_normal(), listing);
}

// Turns each of a locked app's paths into a digest, and gathers the layers that hold their content.
class Assembly {
 public:
  enum class Files : std::uint8_t { Apart, Archived };

  Assembly(Json app, Files files) : app_(std::move(app)), files_(files) {}

  // Unset if they would be too many.
  std::optional<std::vector<ImageLayer>> layers() && {
    for (Json& component : app_["components"]) {
      add_wasm(component);
      if (component.contains("files")) files_ == Files::Apart ? add_apart(component) : add_archive(component);
      if (is_full()) return std::nullopt;
    }
    add_layer(spin::kLockedAppLayer, document("locked app", app_, spin::kMaxLockedAppSize));
    return std::move(layers_);
  }

 private:
  // The locked app takes the last place.
  bool is_full() const { return layers_.size() >= kMostLayers; }

  static Content resolve(Json& reference) {
    Content content = Content::of_file(reference["source"]);
    reference.erase("source");
    reference["digest"] = content.digest();
    if (content.size() <= kMostInlined) reference["inline"] = spin::to_base64(content.read(0, content.size()));
    return content;
  }

  void add_wasm(Json& component) {
    Json& reference = component["source"];
    if (const std::string path = reference["source"]; !fs::exists(path)) {
      fail(Code::NotFound, "there is no {} for the component {}; build it first, as with `spin build`", path,
           member_as<std::string>(component, "id"));
    }
    const Content content = resolve(reference);
    read_wasm(content);
    add_layer(spin::kWasmLayer, content, reference["digest"]);
  }

  void add_apart(Json& component) {
    for (Json& file : component["files"]) {
      if (is_full()) return;
      const Content content = resolve(file);
      if (!file.contains("inline")) add_layer(spin::kDataLayer, content, file["digest"]);
    }
  }

  void add_archive(Json& component) {
    const auto write = [&](const Sink& sink) {
      ArchiveWriter gzip(ArchiveWriter::Kind::Gzip, sink);
      ArchiveWriter tar(ArchiveWriter::Kind::Tar, [&](std::string_view chunk) { gzip.write(chunk); });
      for (Json& file : component["files"]) {
        const Content content = resolve(file);
        tar.add_file(file["path"], content);
      }
      tar.finish();
      gzip.finish();
    };
    add_layer(spin::kArchiveLayer,
              Content::spool(text("the files of {}", member_as<std::string>(component, "id")), write));
  }

  void add_layer(const char* type, const Content& content) { add_layer(type, content, content.digest()); }

  void add_layer(const char* type, const Content& content, const std::string& digest) {
    if (added_.emplace(type, digest).second) layers_.push_back({{type, digest, content.size(), {}}, content});
  }

  Json app_;
  Files files_;
  std::vector<ImageLayer> layers_;
  std::set<std::pair<std::string, std::string>> added_;
};

void leave_out(Json& app, const std::string& path) {
  if (!fs::exists(path)) return;
  for (Json& component : app["components"]) {
    if (!component.contains("files")) continue;
    std::erase_if(component["files"].get_ref<Json::array_t&>(), [&](const Json& file) {
      std::error_code missing;
      return fs::equivalent(member_as<std::string>(file, "source"), path, missing);
    });
    if (component["files"].empty()) component.erase("files");
  }
}

// Spin also gives the time, but the same input must give the same bytes.
std::map<std::string, std::string> annotations_for(const Json& metadata) {
  std::map<std::string, std::string> annotations;
  const auto add = [&](const char* key, const std::string& value) {
    if (!value.empty()) annotations[text("org.opencontainers.image.{}", key)] = value;
  };
  add("title", member_as<std::string>(metadata, "name"));
  add("version", member_as<std::string>(metadata, "version"));
  add("description", member_as<std::string>(metadata, "description"));
  add("authors", join(member_as<std::vector<std::string>>(metadata, "authors"), ", "));
  return annotations;
}

}  // namespace

std::optional<std::string> find_spin_manifest(const std::string& path) {
  std::error_code unreadable;
  if (path == "-") return std::nullopt;
  if (!fs::is_directory(path, unreadable)) return path.ends_with(".toml") ? std::optional(path) : std::nullopt;
  const fs::path manifest = fs::path(path) / spin::kManifestName;
  if (!fs::exists(manifest, unreadable) || fs::exists(fs::path(path) / "index.json", unreadable)) return std::nullopt;
  return manifest.string();
}

ImageDraft draft_spin_image(const std::string& manifest, const std::string& left_out) {
  Json app = lock(manifest, spin::Listing::ForImage);
  leave_out(app, left_out);
  auto layers = Assembly(app, Assembly::Files::Apart).layers();
  if (!layers) layers = Assembly(app, Assembly::Files::Archived).layers();
  if (!layers) {
    fail(Code::ResourceExhausted, "the app's components and their archives of files are over the limit of {} layers",
         kMostLayers);
  }
  ImageDraft image{.name = "", .layers = std::move(*layers), .annotations = annotations_for(app["metadata"])};
  image.config["os"] = "wasip1";
  image.config["rootfs"] = {{"type", "layers"}, {"diff_ids", Json::array()}};
  image.config["config"]["Labels"][kLockedAppLabel] = image.layers.back().descriptor.digest;
  // Spin writes none, and so each of its pods must give this one.
  image.config["config"]["Entrypoint"] = Json::array({"/"});
  return image;
}

std::vector<std::string> spin_inputs(const std::string& manifest) {
  for (const auto listing : {spin::Listing::ForImage, spin::Listing::Nothing}) {
    try {
      std::vector<std::string> paths{manifest};
      const Json app = lock(manifest, listing);
      for (const Json& component : app["components"]) {
        paths.push_back(component["source"]["source"]);
        for (const Json& file : member(component, "files")) paths.push_back(file["source"]);
      }
      return paths;
    } catch (const Error&) {
      continue;  // Whoever drafts the image reports it.
    }
  }
  return {manifest};
}

}  // namespace wherry::cli
