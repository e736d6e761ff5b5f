#include "cache/code_cache.h"
#include "shim/actions.h"
#include "source/choose.h"
#include "source/image_lookup.h"
#include "source/layers.h"
#include "sys/files.h"
#include "sys/logger.h"

namespace wherry {
namespace {

using Unit = std::vector<HashedInput>;

Unit from_files(const std::vector<std::string>& paths, const EngineInfo& engine) {
  Unit inputs;
  for (const auto& path : paths) {
    Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
    const std::size_t size = stat_of(file.get()).st_size;
    const Source source = File{path, Blob(file.release(), size)};
    check_runnable(source, engine);
    inputs.push_back(inputs_of(source).front());
  }
  return inputs;
}

// A command can pick any of an image's modules, but its components run as one.
std::vector<Unit> from_image(const CommandLine& line, const EngineInfo& engine) {
  Containerd containerd(line.address, line.name_space);
  const Manifest manifest = manifest_of_image(containerd, line.operands.front());
  const auto layers = open_layers(containerd, manifest, engine.layer_types);
  std::vector<Unit> units;
  for (std::size_t entry = 0; entry < layers.size(); ++entry) {
    if (!is_wasm_layer(layers[entry].descriptor.media_type)) continue;
    const Source source = Oci{layers, entry};
    check_runnable(source, engine);
    Unit unit = inputs_of(source);
    if (unit.size() == 1 || is_runnable_component(layers[entry])) units.push_back(std::move(unit));
  }
  if (units.empty()) {
    fail(Code::InvalidArgument, "the image {} has no Wasm layer to run; warm the module's file instead",
         quote(line.operands.front()));
  }
  return units;
}

}  // namespace

int warm_action(const Engine& engine, const CommandLine& line) {
  const EngineInfo info = engine.info();
  if (line.operands.empty()) fail(Code::InvalidArgument, "{} needs something to compile", line.action);
  if (info.compilation == Compilation::None)
    fail(Code::InvalidArgument, "{} compiles nothing ahead of time", info.name);
  open_log(duplicate(STDERR_FILENO), LogLevel::Warn, "");
  const Settings settings(info, line.read_options(), {});
  Executables executables;
  for (auto& unit :
       line.action == "warm" ? std::vector<Unit>{from_files(line.operands, info)} : from_image(line, info)) {
    CodeCache cache(engine, executables, settings, std::move(unit));
    const bool was_cached = cache.find().has_value();
    if (!was_cached) cache.compile(nullptr);
    if (!cache.find()) fail(Code::Unavailable, "the compiled code could not be kept in {}", settings.options.cache_dir);
    write_all(STDOUT_FILENO, was_cached ? "cached\n" : "compiled\n", "the result");
  }
  return 0;
}

}  // namespace wherry
