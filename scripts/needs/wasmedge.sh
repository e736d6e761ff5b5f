# shellcheck shell=bash disable=SC2034
# WasmEdge with engines/wasmedge/patches, built twice. run/ has no LLVM, which makes it much quicker to load; compile/
# has, and the `wasmedge` tool. plugins/ holds the zlib plugin.
packages=(build-essential ccache cmake ninja-build libfmt-dev liblld-19-dev libpolly-19-dev libspdlog-dev libzstd-dev
  llvm-19-dev patch zlib1g-dev)
patches=("$WHERRY_ROOT"/engines/wasmedge/patches/*.patch)
version=0.14.1-$(cat "${patches[@]}" | sha256sum | cut -c 1-16)

# Usage: patch_wasmedge TREE. Puts the patched source beside that build tree.
patch_wasmedge() {
  local source file
  source=$(need wasmedge-source)
  cp -rp "$source/src" "$1.src"
  for file in "${patches[@]}"; do patch --quiet --fuzz 0 --strip 1 --directory "$1.src" --input "$file"; done
}

# Usage: build_wasmedge TREE TARGETS [CMAKE_OPTION...]
build_wasmedge() {
  local tree=$1 targets=$2
  shift 2
  [ -d "$tree.src" ] || patch_wasmedge "$tree"
  # Relative paths let the trees of different recipes share their objects.
  export CCACHE_BASEDIR=$WHERRY_DEPS CCACHE_NOHASHDIR=1
  cmake -G Ninja -S "$tree.src" -B "$tree" -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_INSTALL_LIBDIR=lib -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
    -DWASMEDGE_FORCE_DISABLE_LTO=ON -DCMAKE_BUILD_WITH_INSTALL_RPATH=ON "$@"
  # shellcheck disable=SC2086 # A list of words.
  ninja -C "$tree" -j "$(nproc)" $targets
}

provide() {
  build_wasmedge "$1/tree" wasmedge_shared -DWASMEDGE_USE_LLVM=OFF
  cmake --install "$1/tree/lib/api" --prefix "$1/run" --strip

  # The same tree again, so that only the few files that depend on LLVM are compiled anew.
  build_wasmedge "$1/tree" "wasmedge wasmedgePluginWasmEdgeZlib" -DWASMEDGE_USE_LLVM=ON \
    -DLLVM_DIR=/usr/lib/llvm-19/lib/cmake/llvm -DWASMEDGE_PLUGIN_ZLIB=ON
  cmake --install "$1/tree/lib/api" --prefix "$1/compile" --strip
  install -D -t "$1/compile/bin" "$1/tree/tools/wasmedge/wasmedge"
  install -D -t "$1/plugins" "$1"/tree/plugins/*/libwasmedgePlugin*.so
  rm -rf "$1/tree" "$1/tree.src"
}
