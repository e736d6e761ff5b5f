#include "source/choose.h"

#include <set>

#include "source/entrypoint.h"
#include "source/files.h"
#include "source/image_lookup.h"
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

}  // namespace

std::string name_of(const Source& source) {
  if (const auto* file = std::get_if<File>(&source)) return file->path;
  const Oci& oci = std::get<Oci>(source);
  return display_name(oci.layers.at(oci.entry).descriptor);
}

void check_runnable(const Source& source, const EngineInfo& engine) {
  // What a layer of an engine's own type holds is that engine's business.
  if (const auto* oci = std::get_if<Oci>(&source);
      oci && !is_wasm_layer(oci->layers[oci->entry].descriptor.media_type)) {
    return;
  }
  const Blob& wasm = wasm_of(source);
  const Format format = format_of(wasm);
  const std::string name = quote(name_of(source));
  if (!is_wasm(format)) fail(Code::InvalidArgument, "{} is not a WebAssembly module, component or text", name);
  if (wasm.size() > kMaxWasmSize) {
    fail(Code::ResourceExhausted, "{} has {} bytes, over the limit of {}", name, wasm.size(), kMaxWasmSize);
  }
  if (format == Format::Component && !engine.runs_components) {
    fail(Code::InvalidArgument, "{} is a component, which {} cannot run; `wherry inspect` names the runtimes that can",
         name, engine.name);
  }
}

CommandFile::CommandFile(const Spec& spec) : path(entry_path(spec.process.args)) {
  try {
    if (!path.empty()) file = find_file(view_of(spec), spec.process, path);
    is_native = file && format_of(file->blob) == Format::Native;
  } catch (const Error&) {
    failure = std::current_exception();
  }
}

std::optional<Source> choose_source(Containerd& containerd, const std::string& id, const CommandFile& command,
                                    const EngineInfo& engine) {
  const auto manifest = manifest_of_container(containerd, id);
  if (auto layers = manifest ? open_layers(containerd, *manifest, engine.layer_types) : std::vector<Layer>();
      !layers.empty()) {
    const std::size_t entry = choose_entry(layers, command.path);
    Source source = Oci{std::move(layers), entry};
    check_runnable(source, engine);
    return source;
  }

  if (command.failure) std::rethrow_exception(command.failure);
  if (command.path.empty()) {
    fail(Code::InvalidArgument, "the command names no file{}", describe_layers(manifest, engine));
  }
  if (!command.file) {
    fail(Code::InvalidArgument, "{}: no such file in the container's PATH or working directory{}", quote(command.path),
         describe_layers(manifest, engine));
  }
  if (command.is_native) return std::nullopt;
  check_runnable(*command.file, engine);
  // It was opened through the host's mounts, which may be writable where the container's are not.
  return File{command.file->path, reopen_read_only(command.file->blob)};
}

std::optional<Source> choose_exec_source(const Source& own, const ProcessSpec& container, const ProcessSpec& exec,
                                         const RootView& root, const EngineInfo& engine) {
  const std::string path = entry_path(exec.args);
  if (path.empty() && !exec.args.empty() && exec.args.front().size() > 1) return std::nullopt;

  std::optional<Source> source;
  if (const auto* oci = std::get_if<Oci>(&own)) {
    const auto titled = find_titled(oci->layers, path);
    // A container's command can be any dummy, so only a Wasm file's name stands for its module.
    if (titled ? titled == oci->entry : path == entry_path(container.args) && path.ends_with(".wasm"))
      return std::nullopt;
    if (titled) source = Oci{oci->layers, *titled};
  }
  if (auto file = source || path.empty() ? std::nullopt : find_file(root, exec, path);
      file && is_wasm(format_of(file->blob))) {
    if (is_same_file(file->blob, wasm_of(own))) return std::nullopt;
    source = std::move(*file);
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
