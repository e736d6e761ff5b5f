# shellcheck shell=bash disable=SC2034
# WasmEdge's wasi_nn plugin with the PyTorch backend, in plugins/, and the Python that writes a model for it.
# shellcheck source=scripts/needs/wasmedge.sh
source "$WHERRY_ROOT/scripts/needs/wasmedge.sh"
packages+=(libtorch-dev python3-torch)

provide() {
  need wasmedge >/dev/null
  # Each of the plugin's files would spend most of its time on PyTorch's headers, so compile them as one.
  echo 'cmake_language(DEFER CALL set_target_properties wasmedgePluginWasiNN
    PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)' >"$1/unity.cmake"
  build_wasmedge "$1/tree" wasmedgePluginWasiNN -DWASMEDGE_USE_LLVM=OFF -DWASMEDGE_PLUGIN_WASI_NN_BACKEND=PyTorch \
    -DCMAKE_PROJECT_WasmEdge_INCLUDE="$1/unity.cmake"
  install -D -t "$1/plugins" "$1/tree/plugins/wasi_nn/libwasmedgePluginWasiNN.so"
  rm -rf "$1/tree" "$1/tree.src" "$1/unity.cmake"
}
