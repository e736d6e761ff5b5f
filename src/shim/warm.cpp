#include <algorithm>

#include "compile/code_cache.h"
#include "shim/actions.h"
#include "source/choose.h"
#include "source/image_lookup.h"
#include "source/layers.h"
#include "sys/files.h"
#include "sys/logger.h"

namespace wherry {
namespace {

using Unit = std::vector<HashedInput>;

// Files come by their descriptors, so only the caller's `-id` can say what they are.
Unit from_files(const CommandLine& line, const Engine& engine) {
  Unit inputs;
  for (const auto& path : line.operands) {
    Fd file = open_file(path, O_RDONLY | O_NONBLOCK);
    const std::size_t size = stat_of(file.get()).st_size;
    const Source source = File{line.id.empty() ? path : line.id, Blob(file.release(), size)};
    check_runnable(source, engine.info());
    inputs.push_back(units_of(engine, source).front().inputs.front());
  }
  return inputs;
}

// An image's components are compiled as one, and only one that can be run leads the others.
bool can_lead(const CompileUnit& unit, const Layer& entry) {
  const auto wasm_inputs = std::ranges::count_if(unit.inputs, is_wasm_layer, &HashedInput::media_type);
  return unit.name != kWholeSource || wasm_inputs == 1 || is_runnable_component(entry);
}

bool has_unit(const std::vector<Unit>& units, const Unit& unit) {
  const auto is_same = [](const HashedInput& one, const HashedInput& other) {
    return one.sha256 == other.sha256 && one.media_type == other.media_type;
  };
  return std::ranges::any_of(units, [&](const Unit& known) { return std::ranges::equal(known, unit, is_same); });
}

// A command can pick any of an image's modules.
std::vector<Unit> from_image(const CommandLine& line, const Engine& engine) {
  const EngineInfo info = engine.info();
  Containerd containerd(line.address, line.name_space);
  const Manifest manifest = manifest_of_image(containerd, line.operands.front());
  const auto layers = open_layers(containerd, manifest, info.layer_types);
  std::vector<Unit> units;
  for (std::size_t entry = 0; entry < layers.size(); ++entry) {
    if (!is_wasm_layer(layers[entry].descriptor.media_type)) continue;
    const Source source = Oci{layers, entry};
    check_runnable(source, info);
    for (CompileUnit& unit : units_of(engine, source)) {
      if (can_lead(unit, layers[entry]) && !has_unit(units, unit.inputs)) units.push_back(std::move(unit.inputs));
    }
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
  const Settings settings(info, line.read_options(info), {});
  Executables executables;
  const Requester requester{engine, executables, settings,
                            [&] { return line.action == "warm" ? "" : line.operands.front(); }};
  for (auto& unit : line.action == "warm" ? std::vector<Unit>{from_files(line, engine)} : from_image(line, engine)) {
    CodeCache cache(requester, std::move(unit));
    const bool was_cached = cache.find().has_value();
    if (!was_cached) {
      cache.forget_failure();
      cache.compile();
    }
    if (!cache.find()) fail(Code::Unavailable, "the compiled code could not be kept in {}", settings.options.cache_dir);
    write_all(STDOUT_FILENO, was_cached ? "cached\n" : "compiled\n", "the result");
  }
  return 0;
}

}  // namespace wherry
