// containerd-shim-wasmtime-v1
#include <optional>
#include <string_view>
#include <wasmtime/module.hh>

#include "bridge.h"
#include "config.h"
#include "errors.h"
#include "module.h"
#include "wherry/shim_main.h"

namespace wherry {
namespace {

class Wasmtime final : public Engine {
 public:
  EngineInfo info() const override {
    return {.name = "wasmtime", .version = WHERRY_WASMTIME_VERSION, .compilation = Compilation::Required};
  }

  void compile(const CompileJob& job) override {
    const CompileInput& input = job.inputs.front();
    Bytes wasm = input.blob.bytes();
    std::vector<std::uint8_t> assembled;
    if (format_of(wasm) == Format::Text) {
      std::string_view text(reinterpret_cast<const char*>(wasm.data()), wasm.size());
      if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
      wasm = assembled = value_of(wasmtime::wat2wasm(text), Code::InvalidArgument, "parse " + input.name);
    }
    wasmtime::Engine engine(make_config(job.options));
    wasmtime_module_t* module = nullptr;
    throw_if(wasmtime_module_new(engine.capi(), wasm.data(), wasm.size(), &module), Code::InvalidArgument,
             "compile " + input.name);
    job.write(value_of(wasmtime::Module(module).serialize(), Code::Internal, "serialize " + input.name));
  }

  Needs prepare(const RuntimeContext& context) override {
    wasm_engine_t* engine = nullptr;
    throw_if(bridge::wherry_runtime_engine_new(make_config(context.options()).capi(), &engine), Code::Internal,
             "start Wasmtime");
    engine_.emplace(engine);
    module_ = value_of(wasmtime::Module::deserialize_file(*engine_, context.compiled().value().path()), Code::DataLoss,
                       "load the compiled code");
    return {};
  }

  Outcome run(const RuntimeContext& context) override { return run_module(*engine_, *module_, context); }

 private:
  std::optional<wasmtime::Engine> engine_;
  std::optional<wasmtime::Module> module_;
};

}  // namespace
}  // namespace wherry

int main(int argc, char** argv) {
  wherry::Wasmtime engine;
  return wherry::shim_main(engine, argc, argv);
}
