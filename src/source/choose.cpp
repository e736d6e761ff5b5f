#include "source/choose.h"

#include <set>

#include "guest/app.h"
#include "source/entrypoint.h"
#include "source/files.h"
#include "source/image_files.h"
#include "source/image_lookup.h"
#include "source/known_digests.h"
#include "source/layers.h"
#include "sys/files.h"

namespace wherry {
namespace {

std::string describe_layers(const std::optional<Manifest>& manifest, const EngineInfo& engine) {
  if (!manifest) return "";
  std::set<std::string> types;
  for (const auto& layer : manifest->layers) types.insert(layer.media_type);
  return text("; the image has no Wasm layer either: its layers' media types are [{}], and {} runs [{}]",
              join({types.begin(), types.end()}, ", "), engine.name, join(engine.layer_types, ", "));
}

bool is_wasm(Format format) { return format != Format::Native && format != Format::Other; }

bool is_same_file(const Blob& one, const Blob& other) {
  const struct stat first = stat_of(one.fd());
  const struct stat second = stat_of(other.fd());
  return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

// An exec may have another user than the container. A module that has been removed meanwhile still runs.
void require_readable(const ProcessSpec& container, const ContainerFiles& files) {
  try {
    find_file(files, container, entry_path(container.args));
  } catch (const Error& error) {
    if (error.code() == Code::PermissionDenied) throw;
  }
}

void check_wasm(const Blob& wasm, const std::string& name, const EngineInfo& engine) {
  const Format format = format_of(wasm);
  if (!is_wasm(format)) fail(Code::InvalidArgument, "{} is not a WebAssembly module, component or text", name);
  if (wasm.size() > kMaxWasmSize) {
    fail(Code::ResourceExhausted, "{} has {} bytes, over the limit of {}", name, wasm.size(), kMaxWasmSize);
  }
  if (format == Format::Component && !engine.runs_components) {
    fail(Code::InvalidArgument, "{} is a component, which {} cannot run; `wherry inspect` names the runtimes that can",
         name, engine.name);
  }
}

// It was opened through the host's mounts, which may be writable where the container's are not.
FoundFile detached(FoundFile found) {
  if (!std::exchange(found.is_detached, true)) found.file.blob = reopen_read_only(found.file.blob);
  return found;
}

Source source_of(FoundApp app, const EngineInfo& engine) {
  for (FoundFile& found : app.wasm) {
    check_wasm(found.file.blob, quote(found.file.path.native()), engine);
    found = detached(std::move(found));
  }
  return as_image(app);
}

}  // namespace

// What a layer of an engine's own type holds is that engine's business.
void check_runnable(const Source& source, const EngineInfo& engine) {
  const auto* image = std::get_if<Oci>(&source);
  if (image == nullptr) return check_wasm(wasm_of(source), quote(name_of(source)), engine);
  const bool runs_all = is_app(source, engine);
  for (std::size_t i = 0; i < image->layers.size(); ++i) {
    const Layer& layer = image->layers[i];
    if ((runs_all || i == image->entry) && is_wasm_layer(layer.descriptor.media_type)) {
      check_wasm(layer.blob, quote(layer.name()), engine);
    }
  }
}

CommandFile::CommandFile(const Engine& engine, const ProcessSpec& process,
                         const std::function<ContainerFiles()>& open_files)
    : path(entry_path(process.args)) {
  try {
    if (!path.empty()) found = find_file(open_files(), process, path);
    is_native = found && format_of(found->file.blob) == Format::Native;
  } catch (const Error&) {
    failure = std::current_exception();
  }
  if (is_native || engine.info().manifest.file.empty()) return;
  try {
    app = find_app(engine, open_files(), process);
  } catch (const Error&) {
    failure = std::current_exception();
  }
}

namespace {

std::optional<Source> choose_from(const std::optional<Manifest>& manifest, std::vector<Layer> layers,
                                  const CommandFile& command, const EngineInfo& engine) {
  if (!layers.empty()) {
    const std::size_t entry = choose_entry(layers, command.path, engine.manifest.layer_type);
    Source source = Oci{std::move(layers), entry};
    check_runnable(source, engine);
    return source;
  }

  if (command.app) return source_of(*command.app, engine);
  if (command.failure) std::rethrow_exception(command.failure);
  if (command.path.empty()) {
    fail(Code::InvalidArgument, "the command names no file{}", describe_layers(manifest, engine));
  }
  if (!command.found) {
    // Docker picks its exit code 127 by the words "executable file not found".
    fail(Code::InvalidArgument,
         "{}: executable file not found: no such file in the container's PATH or working directory{}{}",
         quote(command.path), engine.manifest.file.empty() ? "" : ", and no " + engine.manifest.file,
         describe_layers(manifest, engine));
  }
  if (command.is_native) return std::nullopt;
  check_runnable(command.found->file, engine);
  return detached(*command.found).file;
}

}  // namespace

std::optional<Source> choose_source(Containerd& containerd, const std::string& id, const CommandFile& command,
                                    const EngineInfo& engine) {
  const auto manifest = manifest_of_container(containerd, id);
  return choose_from(manifest, manifest ? open_layers(containerd, *manifest, engine.layer_types) : std::vector<Layer>(),
                     command, engine);
}

std::optional<Source> choose_source(const std::vector<Layer>& loose_layers, const CommandFile& command,
                                    const EngineInfo& engine) {
  Manifest manifest;
  std::map<std::string, Blob> blobs;
  for (const auto& [descriptor, blob] : loose_layers) {
    manifest.layers.push_back(descriptor);
    blobs.emplace(descriptor.digest, blob);
  }
  const BlobOpener open = [&](const Descriptor& layer) { return blobs.at(layer.digest); };
  return choose_from(loose_layers.empty() ? std::nullopt : std::optional(manifest),
                     open_layers(open, manifest, engine.layer_types), command, engine);
}

std::optional<std::string> fixed_sha256(const CommandFile& command, const Source& source) {
  const auto* file = std::get_if<File>(&source);
  if (file == nullptr || !command.found || !command.found->is_in_image) return std::nullopt;
  return sha256_of_image_file(file->blob);
}

std::optional<Source> choose_exec_source(const Source& own, const ProcessSpec& container, const ProcessSpec& exec,
                                         const ContainerFiles& files, const EngineInfo& engine) {
  const std::string path = entry_path(exec.args);
  if (path.empty() && !exec.args.empty() && exec.args.front().size() > 1) {
    if (std::holds_alternative<File>(own)) require_readable(container, files);
    return std::nullopt;
  }

  std::optional<Source> source;
  if (const auto* oci = std::get_if<Oci>(&own)) {
    const auto titled = find_titled(oci->layers, path);
    // A container's command can be any dummy, so only a Wasm file's name stands for its module.
    if (titled ? titled == oci->entry : path == entry_path(container.args) && path.ends_with(".wasm"))
      return std::nullopt;
    if (titled) source = Oci{oci->layers, *titled};
  }
  if (auto found = source || path.empty() ? std::nullopt : find_file(files, exec, path);
      found && is_wasm(format_of(found->file.blob))) {
    Blob& named = found->file.blob;
    if (shows_image_file(files.root.resolve("/").fd.get(), named, wasm_of(own))) return std::nullopt;
    // Any other file may have changed since the container started. Its own is already open on a read-only mount.
    if (is_same_file(named, wasm_of(own))) named = Blob(duplicate(wasm_of(own).fd()).release(), named.size());
    source = std::move(found->file);
  }
  if (!source) {
    fail(Code::InvalidArgument,
         "cannot exec {} in a Wasm container: name an export as #func, the container's module, a layer's title or a "
         "Wasm file; for a shell, use `kubectl debug`",
         quote(path));
  }
  check_runnable(*source, engine);
  return source;
}

}  // namespace wherry
