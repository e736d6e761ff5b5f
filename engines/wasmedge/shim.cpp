// containerd-shim-wasmedge-v1
#include "engine.h"
#include "wherry/shim_main.h"

int main(int argc, char** argv) {
  wherry::wasmedge::WasmEdge engine;
  return wherry::shim_main(engine, argc, argv);
}
