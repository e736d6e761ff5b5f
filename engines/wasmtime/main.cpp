// containerd-shim-wasmtime-v1
#include "../shipped_options.h"
#include "compile.h"
#include "config.h"
#include "entry.h"
#include "interfaces.h"
#include "link_check.h"
#include "pagemap.h"
#include "program.h"
#include "version.h"
#include "wherry/own_memory.h"
#include "wherry/shim_main.h"

namespace wherry {
namespace {

std::vector<ProvidedImport> provided_imports() {
  std::vector<ProvidedImport> imports = component_imports();
  imports.insert(imports.begin(), {{"wasi_snapshot_preview1"}, {"wasi_unstable"}});
  return imports;
}

class Wasmtime final : public Engine, public Linking {
 public:
  EngineInfo info() const override {
    return {.name = "wasmtime",
            .version = wasmtime_version(),
            .runs_components = true,
            .compilation = has_quick_tier() ? Compilation::Tiered : Compilation::Required,
            .enforces = {.preopens = true, .network = true, .allowed_hosts = true},
            .imports = provided_imports(),
            .options = http::options(),
            .ignored_options = shipped_options()};
  }

  std::string compiler_settings(const Options& /*options*/) const override { return kCompiledFormat; }

  void check_names(const RuntimeContext& context, Occasion occasion) const override {
    check_guest_names(context, occasion);
  }

  void compile(const CompileJob& job) override { compile_guest(job); }

  // A source's first bytes are all that may be read here. Text may turn out to be a component.
  Needs prepare(const RuntimeContext& context) override {
    if (format_of(context.entrypoint().wasm()) == Format::Module) return {};
    const bool may_be_served = context.entrypoint().func == kDefaultFunc;
    scans_pagemap_ = may_be_served && open_pagemap();
    if (may_be_served) watch_own_memory();
    return {.relative_blob_paths = true};  // Wasmtime maps a component only by its path.
  }

  void load(const RuntimeContext& context) override {
    const std::optional<Blob>& compiled = context.compiled();
    if (!compiled) throw Error(Code::Internal, "Wasmtime was given no compiled code");
    const Shape shape = shape_of(*compiled);
    guest_ = shape.component ? load_component(context, *compiled, shape, scans_pagemap_)
                             : load_module(context, *compiled, shape);
  }

  void link(const RuntimeContext& context, Occasion occasion) override { guest_->link(context, occasion); }

  Outcome run(const RuntimeContext& context) override { return guest_->run(context); }

 private:
  bool scans_pagemap_ = false;
  std::unique_ptr<LoadedGuest> guest_;
};

}  // namespace
}  // namespace wherry

int main(int argc, char** argv) {
  wherry::Wasmtime engine;
  return wherry::shim_main(engine, argc, argv);
}
