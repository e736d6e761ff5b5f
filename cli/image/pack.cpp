// `wherry pack` and `oci-tar-builder`, which differ only in their flags and in how they name things.
#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "image/commands.h"
#include "image/file_layer.h"
#include "image/spin_image.h"
#include "image/verdicts.h"
#include "image/wasm_file.h"
#include "io/terminal.h"
#include "spin/app/locked_app.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

// The CNCF specification wants a time, and the same input must give the same bytes.
constexpr const char* kEpoch = "1970-01-01T00:00:00Z";

std::pair<std::string, std::string> split_pair(const std::string& pair, const char* flag, const char* form) {
  const auto equals = pair.find('=');
  if (equals == 0 || equals == std::string::npos) {
    fail(Code::InvalidArgument, "{} takes {}, not {}", flag, form, quote(pair));
  }
  return {pair.substr(0, equals), pair.substr(equals + 1)};
}

void check_media_type(const std::string& type) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("!#$&^_.+-/").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (split(type, '/').size() != 2 || std::ranges::count(type, '/') != 1 || !std::ranges::all_of(type, allowed)) {
    fail(Code::InvalidArgument, "--layer: {} is not a media type, such as application/json", quote(type));
  }
  if (is_filesystem_layer(type)) {
    fail(Code::InvalidArgument, "--layer: containerd unpacks {}; add files with `wherry pack --file`", type);
  }
}

void protect_input(const fs::path& input, const std::string& output) {
  if (std::error_code missing; fs::equivalent(input, output, missing)) {
    fail(Code::InvalidArgument, "the archive would overwrite its input {}; choose another -o", input.string());
  }
}

class Packer {
 public:
  explicit Packer(const PackRequest& request) : request_(request) {}

  // The first Wasm is known in the image as `entry_name`.
  void write(const std::string& image_name, const std::string& entry_name) {
    check_request(entry_name);
    name_and_annotate(image_name);
    add_wasm(request_.wasm.front(), entry_name);
    for (const auto& path : std::span(request_.wasm).subspan(1)) add_wasm(path, fs::path(path).filename());
    for (const auto& pair : request_.layers) add_typed_layer(pair);
    add_files();
    configure(wasm_.front(), entry_name);
    write_image(image_, request_.output);
  }

  void write_app(const std::string& image_name, const std::string& manifest) {
    check_app_request();
    protect_input(manifest, request_.output);
    image_ = draft_spin_image(manifest, request_.output);
    const Content locked_app = image_.layers.back().content;
    for (const auto& [descriptor, content] : image_.layers) {
      if (is_wasm_layer(descriptor.media_type)) protect_input(content.name(), request_.output);
    }
    name_and_annotate(image_name);
    add_files();
    image_.config["os"] = image_os(image_.layers, image_.config["os"]);
    image_.config["rootfs"]["diff_ids"] = diff_ids_;
    if (!request_.env.empty()) image_.config["config"]["Env"] = request_.env;
    write_image(image_, request_.output);
    try {
      spin::read_locked_app(as_chars(locked_app.bytes()));
    } catch (const Error& error) {
      // Spin's own shim may run it, and a pod may retain only a part.
      remark("note: Wherry will refuse it as a whole: {}", std::string_view(error.what()));
    }
  }

  // The image may be meant for nodes with other shims, so this is no error.
  void remark_if_unfit(const std::string& shim_dir) const {
    const Wasm& entry = wasm_.front();
    const auto is_preview1 = [](const std::string& import) { return import == "wasi_snapshot_preview1"; };
    // Asking the shims takes longer than packing a small module, and a plain one gives no cause.
    if (!entry.is_component && std::ranges::all_of(entry.interface.imports, is_preview1)) return;
    std::vector<std::string> notes;
    for (const Shim& shim : find_shims(shim_dir)) {
      if (!shim.abilities) continue;
      const Verdict verdict = ask_verdict(shim, candidate(), "", Depth::Names);
      if (verdict.runs != false) return;
      notes.push_back(text("{} cannot run it: {}", shim.engine, verdict.reason.substr(0, verdict.reason.find('\n'))));
    }
    for (const std::string& note : notes) remark("note: this machine's {}", note);
  }

 private:
  bool is(ImageFormat format) const { return request_.format == format; }

  Candidate candidate() const {
    const auto args = image_.config["config"]["Entrypoint"].get<std::vector<std::string>>();
    const std::string& entry = request_.wasm.front();
    if (is(ImageFormat::Rootfs)) return {File{entry, Content::of_file(entry).blob()}, args, request_.env};
    Oci source;
    for (const auto& [descriptor, content] : image_.layers) {
      if (is_wasm_layer(descriptor.media_type)) source.layers.push_back({descriptor, content.blob()});
    }
    return {source, args, request_.env};
  }

  void name_and_annotate(const std::string& image_name) {
    image_.name = image_name;
    for (const auto& pair : request_.annotations) {
      auto [key, value] = split_pair(pair, "--annotation", "KEY=VALUE");
      image_.annotations[key] = std::move(value);
    }
  }

  void check_app_request() const {
    const auto refuse = [](bool is_given, const char* what) {
      if (is_given) fail(Code::InvalidArgument, "a Spin app is packed as its manifest says; leave out {}", what);
    };
    refuse(request_.wasm.size() > 1, "the other files");
    refuse(!is(ImageFormat::Wasm), "--format");
    refuse(!request_.layers.empty(), "--layer");
    refuse(!request_.args.empty(), "--arg");
    refuse(!request_.export_name.empty(), "--export");
    for (const auto& pair : request_.env) split_pair(pair, "--env", "NAME=VALUE");
  }

  void check_request(const std::string& entry_name) const {
    const std::size_t layer_count = request_.wasm.size() + request_.layers.size();
    if (is(ImageFormat::Artifact) && layer_count + request_.files.size() > 1) {
      fail(Code::InvalidArgument, "an artifact holds one Wasm file and nothing else; leave out --format artifact");
    }
    if (layer_count > kMaxEngineLayers) {
      fail(Code::ResourceExhausted, "{} layers are more than the limit of {}", layer_count, kMaxEngineLayers);
    }
    if (entry_name.find('#') != std::string::npos) {
      fail(Code::InvalidArgument, "{} cannot be an entrypoint, where # names an export; rename it, or use --export",
           entry_name);
    }
    for (const auto& pair : request_.env) split_pair(pair, "--env", "NAME=VALUE");
  }

  void add_wasm(const std::string& path, const std::string& title) {
    protect_input(path, request_.output);
    const Content content = Content::of_file(path);
    wasm_.push_back(read_wasm(content));
    if (is(ImageFormat::Rootfs)) {
      placements_.push_back({path, "/" + title, true});
    } else {
      add_layer(is(ImageFormat::Runwasi) ? media_type::kRunwasiLayer : media_type::kWasmLayer, content, title);
    }
  }

  void add_typed_layer(const std::string& pair) {
    const auto [type, path] = split_pair(pair, "--layer", "TYPE=PATH");
    check_media_type(type);
    protect_input(path, request_.output);
    const Content content = Content::of_file(path);
    if (is_wasm_layer(type)) wasm_.push_back(read_wasm(content));
    add_layer(type, content, fs::path(path).filename());
  }

  void add_layer(const std::string& type, const Content& content, const std::string& title) {
    if (is_wasm_layer(type) && !wasm_titles_.insert(title).second) {
      fail(Code::InvalidArgument, "two Wasm files would be called {} in the image; rename {}", title, content.name());
    }
    image_.layers.push_back({{type, content.digest(), content.size(), {{kTitleAnnotation, title}}}, content});
  }

  void add_files() {
    for (const auto& argument : request_.files) {
      protect_input(placements_.emplace_back(parse_placement(argument)).source, request_.output);
    }
    if (placements_.empty()) return;
    FileLayer files = make_file_layer(placements_, request_.compress, request_.output);
    diff_ids_.push_back(files.diff_id);
    image_.layers.push_back(std::move(files.layer));
  }

  void configure(const Wasm& entry, const std::string& entry_name) {
    Json& config = image_.config;
    config["created"] = kEpoch;
    config["os"] = image_os(image_.layers, is(ImageFormat::Runwasi) ? "wasip1" : entry.os());
    if (is(ImageFormat::Artifact)) {
      image_.config_type = media_type::kArtifactConfig;
    } else {
      config["rootfs"] = {{"type", "layers"}, {"diff_ids", diff_ids_}};
    }
    if (is(ImageFormat::Artifact) && entry.is_component) {
      config["component"] = {{"imports", entry.interface.imports}, {"exports", entry.interface.exports}};
    }

    std::string arg0 = (is(ImageFormat::Rootfs) ? "/" : "") + entry_name;
    if (!request_.export_name.empty()) arg0 += "#" + request_.export_name;
    config["config"]["Entrypoint"] = Json::array({arg0});
    if (!request_.args.empty()) config["config"]["Cmd"] = request_.args;
    if (!request_.env.empty()) config["config"]["Env"] = request_.env;
  }

  const PackRequest& request_;
  ImageDraft image_;
  std::vector<Wasm> wasm_;  // The first is the entrypoint.
  std::vector<Placement> placements_;
  std::vector<std::string> diff_ids_;
  std::set<std::string> wasm_titles_;
};

// runwasi's tool takes a folder here, or with --as-artifact a file.
std::vector<std::string> components_at(const fs::path& path) {
  if (fs::is_regular_file(path)) return {path};
  std::vector<std::string> names = list_dir(open_file(path, O_RDONLY | O_DIRECTORY).get());
  std::ranges::sort(names);
  std::vector<std::string> found;
  for (const auto& name : names) {
    if (name.ends_with(".wasm")) {
      found.push_back(path / name);
    } else {
      remark("Skipping {}, which does not end in .wasm", (path / name).string());
    }
  }
  if (found.empty()) fail(Code::InvalidArgument, "--components: {} holds no .wasm file", path.string());
  return found;
}

}  // namespace

void pack(const PackRequest& request, const std::string& shim_dir) {
  Packer packer(request);
  if (const auto manifest = find_spin_manifest(request.wasm.front())) {
    return packer.write_app(checked_reference(request.tag), *manifest);
  }
  packer.write(checked_reference(request.tag), fs::path(request.wasm.front()).filename());
  packer.remark_if_unfit(shim_dir);
}

void build_tar(const TarBuilderRequest& request) {
  if (request.modules.empty() == request.components.empty()) {
    fail(Code::InvalidArgument, "give either --module or --components");
  }
  PackRequest packing;
  packing.wasm = request.modules.empty() ? components_at(request.components) : request.modules;
  packing.layers = request.layers;
  packing.output = request.output.empty() ? fs::path(request.name).filename().string() + ".tar" : request.output;
  packing.format = request.as_artifact ? ImageFormat::Artifact : ImageFormat::Runwasi;

  // The entrypoint is NAME.wasm whatever the files are called, and the shim picks a layer by its title.
  const std::string entry_name = request.name + ".wasm";
  std::ranges::stable_partition(packing.wasm, [&](const fs::path& path) { return path.filename() == entry_name; });
  if (request.as_artifact && packing.wasm.size() + packing.layers.size() > 1) {
    remark("An artifact holds one Wasm file, so only {} goes in", packing.wasm.front());
    packing.wasm.resize(1);
    packing.layers.clear();
  }
  if (const fs::path folder = fs::path(packing.output).parent_path(); !folder.empty()) make_dirs(folder, ACCESSPERMS);
  // Not normalized: scripts go on to run the image by the very name that they gave.
  Packer(packing).write(text("{}/{}:{}", request.repo, request.name, request.tag), entry_name);
}

}  // namespace wherry::cli
