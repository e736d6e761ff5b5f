#include "engine.h"

#include <wasmedge/version.h>

#include <cstdlib>

#include "../shipped_options.h"
#include "files.h"
#include "imports.h"
#include "wherry/wasi.h"

namespace wherry::wasmedge {
namespace {

std::filesystem::path shim_folder() {
  if (const char* folder = std::getenv("WHERRY_SHIM_DIR")) return folder;
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace

EngineInfo WasmEdge::info() const {
  return {.name = "wasmedge",
          .version = WASMEDGE_VERSION,
          .compilation = Compilation::Background,
          .runner = WHERRY_HELPERS "/wasmedge-run/wherry-wasmedge-run",
          .compiler = WHERRY_HELPERS "/wasmedge-compile/wherry-wasmedge-compile",
          .enforces = Wasi::kEnforces,
          .imports = provided_imports(),
          .options = wasmedge::options(),
          .ignored_options = shipped_options()};
}

// The version above is that of the headers, and the libraries may have been upgraded since.
std::string WasmEdge::compiler_settings(const Options& /*options*/) const {
  const EngineInfo engine = info();
  const std::filesystem::path folder = shim_folder();
  std::string settings;
  for (const std::string& helper : {engine.runner, engine.compiler}) {
    settings += revision_of((folder / helper).replace_filename("libwasmedge.so.0")) + ";";
  }
  return settings;
}

void WasmEdge::check_names(const RuntimeContext& context, Occasion occasion) const {
  check_module_names(context, occasion);
}

void WasmEdge::link(const RuntimeContext& /*context*/, Occasion /*occasion*/) {
  throw Error(Code::Internal, "only " + info().runner + " links guests");
}

Outcome WasmEdge::run(const RuntimeContext& /*context*/) {
  throw Error(Code::Internal, "only " + info().runner + " runs guests");
}

}  // namespace wherry::wasmedge
