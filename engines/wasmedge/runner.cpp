// wherry-wasmedge-run: the process of a container.
#include <cmath>
#include <cstdlib>

#include "advisories.h"
#include "built_in.h"
#include "engine.h"
#include "guest.h"
#include "link.h"
#include "loader.h"
#include "wherry/shim_main.h"
#include "wherry/system.h"
#include "wherry/wasm.h"
#include "wherry/wat.h"

namespace wherry::wasmedge {
namespace {

// Inference libraries size their thread pools by the host's CPUs unless told otherwise.
void limit_plugin_threads(const Limits& limits) {
  if (limits.cpus) ::setenv("OMP_NUM_THREADS", std::to_string(std::lround(std::ceil(*limits.cpus))).c_str(), 1);
}

// This process is still root on the host, so text is assembled by a helper.
Names plugin_imports(const Entrypoint& entrypoint) {
  const auto imports_in = [](Bytes binary) {
    Names names;
    for (std::string& name : read_interface(binary).imports) {
      if (!is_built_in(name)) names.insert(std::move(name));
    }
    return names;
  };
  const Bytes source = entrypoint.wasm().bytes();
  if (format_of(source) != Format::Text) return imports_in(source);
  const std::string name = entrypoint.source_name();
  return unpack(
      in_helper("load " + name, Confinement::Compiler, [&] { return pack(imports_in(plain_module(source, name))); }));
}

// The interpreter decodes each instruction into 32 bytes, and holds two copies while it instantiates.
void require_room_to_interpret(Bytes plain, const Limits& limits) {
  constexpr std::uint8_t kCodeSection = 10;
  constexpr std::uint64_t kMemoryForByteOfCode = 32;
  constexpr std::uint64_t kCopiesOfData = 3;
  std::uint64_t needed = 0;
  for_each_section(plain, [&](const WasmSection& section) {
    if (section.id == kCodeSection) needed += section.content.size() * (kMemoryForByteOfCode - kCopiesOfData);
  });
  // Without much code, compiling would save nothing.
  const std::uint64_t limit = limits.memory_bytes.value_or(UINT64_MAX);
  if (needed < limit / 4 || needed + (plain.size() * kCopiesOfData) < limit / 3 * 2) return;
  throw Error(Code::Unavailable, "interpreting the module would take most of the container's memory limit");
}

bool has_native_code(const RuntimeContext& context) {
  return context.compiled() && format_of(*context.compiled()) == Format::Native;
}

class Runner final : public WasmEdge {
 public:
  Needs prepare(const RuntimeContext& context) override {
    divert_log();
    const Names imports = may_have_plugins(context) ? plugin_imports(context.entrypoint()) : Names();
    limit_plugin_threads(context.limits());
    plugins_.load_from_host(imports, context.options());
    mode_ = has_native_code(context) ? Mode::Compiled : Mode::Interpreted;
    if (context.compiled() && mode_ == Mode::Interpreted) {
      log(LogLevel::Info, "interpreting, because WasmEdge compiles neither GC nor exceptions");
    }
    return {.cpu_info = !imports.empty(), .blob_paths = mode_ == Mode::Compiled};
  }

  void load(const RuntimeContext& context) override {
    const std::optional<Blob>& compiled = context.compiled();
    const std::string name = context.entrypoint().source_name();
    if (mode_ == Mode::Compiled) {
      module_ = load_compiled(*compiled, context.options());
    } else if (compiled) {
      // The compiler had found this module valid.
      if (format_of(*compiled) != Format::Module) throw Error(Code::DataLoss, "the compiled code is damaged");
      module_ = load_for_interpreter(compiled->bytes(), context.options(), Code::DataLoss, name);
    } else {
      const std::vector<std::uint8_t> plain = plain_module(context.entrypoint().wasm().bytes(), name);
      require_room_to_interpret(plain, context.limits());
      module_ = load_for_interpreter(plain, context.options(), Code::InvalidArgument, name);
    }
  }

  void link(const RuntimeContext& context, Occasion occasion) override {
    limit_plugin_threads(context.limits());  // The jail has cleared the environment.
    link_module(module_, plugins_, context, occasion);
  }

  Outcome run(const RuntimeContext& context) override {
    return run_guest(std::move(module_), make_config(context.options(), mode_), plugins_, context);
  }

  std::vector<Finding> diagnose(const Options& options) override {
    divert_log();
    std::vector<Finding> findings = examine_host_plugins(options);
    for (std::string& lack : missing_fixes()) {
      findings.push_back({Finding::Level::Warning, "engine", std::move(lack), "build the shim with a newer WasmEdge"});
    }
    return findings;
  }

 private:
  Mode mode_ = Mode::Interpreted;
  Module module_;
  Plugins plugins_;
};

}  // namespace
}  // namespace wherry::wasmedge

int main(int argc, char** argv) {
  wherry::wasmedge::Runner engine;
  return wherry::shim_main(engine, argc, argv);
}
