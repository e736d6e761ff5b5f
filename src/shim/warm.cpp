#include <algorithm>
#include <set>

#include "compile/code_cache.h"
#include "guest/verdict.h"
#include "oci/json.h"
#include "shim/actions.h"
#include "shim/rehearsal.h"
#include "source/choose.h"
#include "source/entrypoint.h"
#include "source/image_lookup.h"
#include "source/layers.h"
#include "sys/files.h"
#include "sys/logger.h"

namespace wherry {
namespace {

// An image's components are compiled as one, and only one that can be run leads the others.
bool can_lead(const Engine& engine, const Oci& image) {
  const CompileUnit unit = units_of(engine, image).front();
  const auto wasm_inputs = std::ranges::count_if(unit.inputs, is_wasm_layer, &HashedInput::media_type);
  return unit.name != kWholeSource || wasm_inputs == 1 || is_runnable_component(image.layers[image.entry]);
}

bool might_link(const Engine& engine, const Candidate& guest, const Options& options) {
  try {
    check_names(engine, context_of(guest, options), Occasion::Warming);
    return true;
  } catch (const Error&) {
    return false;
  }
}

// A command can pick any of an image's modules.
std::vector<Candidate> from_image(const CommandLine& line, const Engine& engine, const Options& options) {
  Containerd containerd(line.address, line.name_space);
  const Manifest manifest = manifest_of_image(containerd, line.operands.front());
  const auto layers = open_layers(containerd, manifest, engine.info().layer_types);
  const Json config = parse_json(containerd.document(manifest.config).value_or("{}"), "the image config");
  const auto env = member_as<std::vector<std::string>>(member(config, "config"), "Env");
  const auto command = member_as<std::vector<std::string>>(member(config, "config"), "Entrypoint");
  const auto is_manifest_layer = [type = engine.info().manifest.layer_type](const Layer& layer) {
    return layer.descriptor.media_type == type;
  };
  if (std::ranges::any_of(layers, is_manifest_layer)) {
    return {{.source = Oci{layers, choose_entry(layers, "", engine.info().manifest.layer_type)}, .env = env}};
  }
  const std::optional<std::size_t> named = find_titled(layers, entry_path(command));
  std::vector<Candidate> guests;
  for (std::size_t entry = 0; entry < layers.size(); ++entry) {
    const Oci image{layers, entry};
    if (!is_wasm_layer(layers[entry].descriptor.media_type) || !can_lead(engine, image)) continue;
    // One that the image's command does not name may be no program at all.
    const Candidate guest{.source = image, .env = env};
    if (named.value_or(entry) == entry || might_link(engine, guest, options)) guests.push_back(guest);
  }
  if (guests.empty()) {
    fail(Code::InvalidArgument, "the image {} has no Wasm layer to run; warm the module's file instead",
         quote(line.operands.front()));
  }
  return guests;
}

class Warmer {
 public:
  explicit Warmer(const Requester& requester) : requester_(requester) {}

  void warm(Candidate guest) {
    const Engine& engine = requester_.engine;
    check_runnable(guest.source, engine.info());
    const RuntimeContext context = context_of(guest, requester_.settings.options);
    check_names(engine, context, Occasion::Warming);
    guest.code = code_for(units_for(engine, context));
    try {
      rehearse(engine, requester_.settings, guest, Occasion::Warming);
    } catch (const Error& error) {
      if (error.code() != Code::Unimplemented) throw;  // Its code is there for a container that can do more.
    }
  }

 private:
  std::map<std::string, Blob> code_for(const std::vector<CompileUnit>& units) {
    std::map<std::string, Blob> code;
    std::vector<std::string> names;
    std::vector<CodeCache> missing;
    for (const CompileUnit& unit : units) {
      CodeCache cache(requester_, unit.inputs);
      if (const auto found = cache.find()) {
        code.emplace(unit.name, *found);
        report(cache, "cached\n");
      } else {
        cache.forget_failure();
        names.push_back(unit.name);
        missing.push_back(std::move(cache));
      }
    }
    compile_together(missing, [&](std::size_t i) {
      missing[i].compile();
      const std::optional<Blob> kept = missing[i].find();
      if (!kept) {
        fail(Code::Unavailable, "the compiled code could not be kept in {}", requester_.settings.options.cache_dir);
      }
      code.emplace(names[i], *kept);
      report(missing[i], "compiled\n");
    });
    return code;
  }

  void report(const CodeCache& cache, std::string_view result) {
    if (reported_.insert(cache.entry()).second) write_all(STDOUT_FILENO, result, "the result");
  }

  const Requester& requester_;
  std::set<std::string> reported_;  // Guests may share an artifact.
};

}  // namespace

int warm_action(const Engine& engine, const CommandLine& line) {
  const EngineInfo info = engine.info();
  const bool is_image = line.action == "warm-image";
  if (is_image ? line.operands.empty() : line.guest_file.empty()) {
    fail(Code::InvalidArgument, "{} needs something to compile; use `wherry cache warm`", line.action);
  }
  if (info.compilation == Compilation::None)
    fail(Code::InvalidArgument, "{} compiles nothing ahead of time", info.name);
  raise_descriptor_limit();
  open_log(duplicate(STDERR_FILENO), LogLevel::Warn, "");
  const Settings settings(info, line.read_options(info), {});
  Executables executables;
  const Requester requester{engine, executables, settings, [&] { return is_image ? line.operands.front() : line.id; }};
  Warmer warmer(requester);
  for (const Candidate& guest : is_image ? from_image(line, engine, settings.options)
                                         : std::vector{with_its_app(engine, read_candidate(line.guest_file))}) {
    warmer.warm(guest);
  }
  return 0;
}

}  // namespace wherry
