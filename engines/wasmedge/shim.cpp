// containerd-shim-wasmedge-v1
#include <unistd.h>

#include <cstdio>

#include "engine.h"
#include "wherry/shim_main.h"

int main(int argc, char** argv) {
  wherry::wasmedge::WasmEdge engine;
  if (argc > 1 && argv[1] == wherry::wasmedge::kListPlugins) {
    const std::filesystem::path runner = wherry::wasmedge::shim_folder() / engine.info().runner;
    ::execv(runner.c_str(), argv);
    std::perror(runner.c_str());
    return 1;
  }
  return wherry::shim_main(engine, argc, argv);
}
