// containerd-shim-wasmer-v1
#include "../shipped_options.h"
#include "api.h"
#include "module.h"
#include "wherry/linking.h"
#include "wherry/shim_main.h"
#include "wherry/wasm.h"

namespace wherry::wasmer {
namespace {

class Wasmer final : public Engine, public Linking {
 public:
  EngineInfo info() const override {
    return {.name = "wasmer",
            .version = WASMER_VERSION,
            .compilation = Compilation::Required,
            .enforces = Wasi::kEnforces,
            .imports = Wasi::imports(),
            .ignored_options = shipped_options()};
  }

  void check_names(const RuntimeContext& context, Occasion occasion) const override {
    check_wasi_module(context, occasion);
  }

  void compile(const CompileJob& job) override {
    const CompileInput& input = job.inputs.front();
    Bytes source = input.blob.bytes();
    wasm_byte_vec_t wasm = lend(source);
    if (format_of(source) == Format::Text) {
      const wasm_byte_vec_t text = lend(source.last(wat_of(source).size()));
      wasm = {};
      wat2wasm(&text, &wasm);
      check(wasm.size, Code::InvalidArgument, "invalid text");
    }
    check_wasi_imports({reinterpret_cast<const std::uint8_t*>(wasm.data), wasm.size}, input.name);
    const wasm_module_t* module =
        check(wasm_module_new(make_store(job.options), &wasm), Code::InvalidArgument, "invalid module");
    wasm_byte_vec_t code{};
    wasm_module_serialize(module, &code);
    check(code.size, Code::Internal, "serialize the code");
    job.write({reinterpret_cast<const std::uint8_t*>(code.data), code.size});
  }

  void load(const RuntimeContext& context) override {
    module_.emplace(context.options(), context.compiled().value().bytes());
  }

  // The compiler has checked the imports.
  void link(const RuntimeContext& context, Occasion occasion) override {
    if (occasion != Occasion::Warming) module_.value().calls_for(context.entrypoint().func);
  }

  Outcome run(const RuntimeContext& context) override { return run_module(module_.value(), context); }

 private:
  std::optional<Module> module_;
};

}  // namespace
}  // namespace wherry::wasmer

int main(int argc, char** argv) {
  wherry::wasmer::Wasmer engine;
  return wherry::shim_main(engine, argc, argv);
}
