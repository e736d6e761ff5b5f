// containerd-shim-wasmtime-v1
#include "../shipped_options.h"
#include "compile.h"
#include "program.h"
#include "wherry/shim_main.h"

namespace wherry {
namespace {

class Wasmtime final : public Engine {
 public:
  EngineInfo info() const override {
    return {.name = "wasmtime",
            .version = WHERRY_WASMTIME_VERSION,
            .runs_components = true,
            .compilation = Compilation::Required,
            .enforces = {.preopens = true, .network = true, .allowed_hosts = true},
            .imports = {{"wasi_snapshot_preview1"},
                        {"wasi_unstable"},
                        {"wasi:cli/*"},
                        {"wasi:clocks/*"},
                        {"wasi:filesystem/*"},
                        {"wasi:http/*"},
                        {"wasi:io/*"},
                        {"wasi:random/*"},
                        {"wasi:sockets/*"}},
            .options = http::options(),
            .ignored_options = shipped_options()};
  }

  std::string compiler_settings(const Options& /*options*/) const override { return kCompiledFormat; }

  void compile(const CompileJob& job) override { compile_guest(job); }

  Needs prepare(const RuntimeContext& context) override {
    const std::optional<Blob>& compiled = context.compiled();
    if (!compiled) throw Error(Code::Internal, "Wasmtime was given no compiled code");
    const Shape shape = shape_of(*compiled);
    program_ = shape.component ? load_component(context, *compiled, shape) : load_module(context, *compiled);
    return {};
  }

  Outcome run(const RuntimeContext& context) override { return program_->run(context); }

 private:
  std::unique_ptr<Program> program_;
};

}  // namespace
}  // namespace wherry

int main(int argc, char** argv) {
  wherry::Wasmtime engine;
  return wherry::shim_main(engine, argc, argv);
}
