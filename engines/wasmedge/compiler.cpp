// wherry-wasmedge-compile: the only executable that loads LLVM.
#include "engine.h"
#include "files.h"
#include "loader.h"
#include "wherry/shim_main.h"
#include "wherry/wat.h"

namespace wherry::wasmedge {
namespace {

class Compiler final : public WasmEdge {
 public:
  // Writes a shared object, whose pages replicas share. A valid module that WasmEdge can only interpret is written as
  // it is, so that no later start tries again.
  void compile(const CompileJob& job) override {
    divert_log();
    const CompileInput& input = job.inputs.front();
    const std::vector<std::uint8_t> plain = plain_module(input.blob.bytes(), input.name);
    load_for_interpreter(plain, job.options, Code::InvalidArgument, input.name);

    const Config config = make_config(job.options, Mode::Compiled);
    WasmEdge_ConfigureCompilerSetOutputFormat(config.get(), WasmEdge_CompilerOutputFormat_Native);
    WasmEdge_ConfigureCompilerSetOptimizationLevel(config.get(), WasmEdge_CompilerOptimizationLevel_O2);
    const Owned<WasmEdge_CompilerContext, WasmEdge_CompilerDelete> compiler(WasmEdge_CompilerCreate(config.get()));
    if (!compiler) throw Error(Code::FailedPrecondition, "WasmEdge was built without LLVM");

    constexpr const char* kOutput = "module.so";
    const WasmEdge_Result result = WasmEdge_CompilerCompileFromBytes(compiler.get(), lend(plain, input.name), kOutput);
    if (phase_of(result) == Phase::Loading || phase_of(result) == Phase::Validation) {
      job.write(plain);
      return;
    }
    throw_if(result, Code::Internal, "generate code");
    const std::string code = contents_of(kOutput);
    if (code.empty()) throw Error(Code::Internal, "WasmEdge's linker wrote nothing");
    job.write({reinterpret_cast<const std::uint8_t*>(code.data()), code.size()});
  }
};

}  // namespace
}  // namespace wherry::wasmedge

int main(int argc, char** argv) {
  wherry::wasmedge::Compiler engine;
  return wherry::shim_main(engine, argc, argv);
}
