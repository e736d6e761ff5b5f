// containerd-shim-spin-v2
#include <optional>

#include "../shipped_options.h"
#include "../wasmtime/compile.h"
#include "../wasmtime/config.h"
#include "../wasmtime/pagemap.h"
#include "../wasmtime/version.h"
#include "app/layer_types.h"
#include "compile.h"
#include "files/app_files.h"
#include "files/archive_layer.h"
#include "files/code.h"
#include "files/read_app.h"
#include "imports.h"
#include "service.h"
#include "wherry/linking.h"
#include "wherry/own_memory.h"
#include "wherry/shim_main.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

std::vector<std::string> layer_types() {
  std::vector<std::string> types = wasm_layer_types();
  types.insert(types.end(), {kLockedAppLayer, kDataLayer, kArchiveLayer});
  return types;
}

class Spin final : public Engine, public Linking {
 public:
  EngineInfo info() const override {
    return {.name = "spin",
            .version = wasmtime_version(),
            .layer_types = layer_types(),
            .runs_components = true,
            .compilation = has_quick_tier() ? Compilation::Tiered : Compilation::Required,
            .enforces = {.network = true, .allowed_hosts = true},
            .imports = provided_imports(),
            .options = http::options(),
            .ignored_options = shipped_options(),
            .runtime_version = "v2",
            .manifest = {.layer_type = kLockedAppLayer, .file = kManifestPath},
            .allows_exec = false};
  }

  std::string compiler_settings(const Options& /*options*/) const override {
    return std::string(kCompiledFormat) + ", " + kUnpackedFormat;
  }

  std::vector<std::string> wasm_files(std::string_view manifest) const override { return wasm_files_of(manifest); }

  std::vector<Artifact> artifacts(const Oci& image) const override { return artifacts_of(image); }

  std::vector<std::string> unused_artifacts(const RuntimeContext& context) const override {
    return unused_wasm(context, read_app(context, Listing::Nothing));
  }

  // The app comes first: a trigger that is not served says more than the imports that its component then lacks.
  void check_names(const RuntimeContext& context, Occasion /*occasion*/) const override {
    for (const Component& component : read_app(context, Listing::Nothing).components) {
      check_component_names(wasm_for(context, component.source), component.id);
    }
  }

  void compile(const CompileJob& job) override {
    if (job.inputs.at(0).media_type == kArchiveLayer) return unpack_archive(job);
    compile_component(job);
  }

  Needs prepare(const RuntimeContext& /*context*/) override {
    scans_pagemap_ = open_pagemap();
    watch_own_memory();
    return {.relative_blob_paths = true, .private_folder = true};  // Wasmtime maps a component only by its path.
  }

  void load(const RuntimeContext& context) override {
    const bool has_container = private_folder() >= 0;
    service_.emplace(context, read_app(context, has_container ? Listing::Files : Listing::Nothing), scans_pagemap_);
  }

  void link(const RuntimeContext& context, Occasion occasion) override {
    service_->link(context, occasion, files_.emplace(context, private_folder()));
    files_->finish();
  }

  Outcome run(const RuntimeContext& context) override { return service_->run(context); }

 private:
  bool scans_pagemap_ = false;
  std::optional<AppFiles> files_;
  std::optional<Service> service_;
};

}  // namespace
}  // namespace wherry::spin

int main(int argc, char** argv) {
  wherry::spin::Spin engine;
  return wherry::shim_main(engine, argc, argv);
}
