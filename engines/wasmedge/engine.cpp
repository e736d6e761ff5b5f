#include "engine.h"

#include <wasmedge/version.h>

#include <cstdlib>

#include "files.h"

namespace wherry::wasmedge {

EngineInfo WasmEdge::info() const {
  return {.name = "wasmedge",
          .version = WASMEDGE_VERSION,
          .compilation = Compilation::Background,
          .runner = WHERRY_HELPERS "/wasmedge-run/wherry-wasmedge-run",
          .compiler = WHERRY_HELPERS "/wasmedge-compile/wherry-wasmedge-compile"};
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

Outcome WasmEdge::run(const RuntimeContext& /*context*/) {
  throw Error(Code::Internal, "only " + info().runner + " runs guests");
}

std::filesystem::path shim_folder() {
  if (const char* folder = std::getenv("WHERRY_SHIM_DIR")) return folder;
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace wherry::wasmedge
