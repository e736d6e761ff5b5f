// containerd-shim-wasmer-v1
#include "api.h"
#include "guest.h"
#include "wherry/shim_main.h"

namespace wherry::wasmer {
namespace {

class Wasmer final : public Engine {
 public:
  EngineInfo info() const override {
    return {.name = "wasmer", .version = WASMER_VERSION, .compilation = Compilation::Required};
  }

  void compile(const CompileJob& job) override {
    const CompileInput& input = job.inputs.front();
    Bytes source = input.blob.bytes();
    wasm_byte_vec_t wasm = lend(source);
    if (format_of(source) == Format::Text) {
      constexpr std::uint8_t kStartOfByteOrderMark = 0xEF;
      const wasm_byte_vec_t text = lend(source.subspan(source.front() == kStartOfByteOrderMark ? 3 : 0));
      wasm = {};
      wat2wasm(&text, &wasm);
      check(wasm.size, Code::InvalidArgument, "invalid text");
    }
    const wasm_module_t* module =
        check(wasm_module_new(make_store(job.options), &wasm), Code::InvalidArgument, "invalid module");
    wasm_byte_vec_t code{};
    wasm_module_serialize(module, &code);
    check(code.size, Code::Internal, "serialize the code");
    job.write({reinterpret_cast<const std::uint8_t*>(code.data), code.size});
  }

  Needs prepare(const RuntimeContext& context) override {
    store_ = make_store(context.options());
    const wasm_byte_vec_t code = lend(context.compiled().value().bytes());
    module_ = check(wasm_module_deserialize(store_, &code), Code::DataLoss, "load the compiled code");
    return {};
  }

  Outcome run(const RuntimeContext& context) override { return run_guest(store_, module_, context); }

 private:
  wasm_store_t* store_ = nullptr;
  wasm_module_t* module_ = nullptr;
};

}  // namespace
}  // namespace wherry::wasmer

int main(int argc, char** argv) {
  wherry::wasmer::Wasmer engine;
  return wherry::shim_main(engine, argc, argv);
}
