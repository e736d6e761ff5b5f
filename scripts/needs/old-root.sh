# shellcheck shell=bash disable=SC2034
# root/: only the C and C++ libraries of the oldest nodes that WasmEdge runs on. They are glibc 2.34, as Enterprise
# Linux 9 builds it, and those of GCC 11.
version=2.34-11

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1/env" --no-deps "sysroot_linux-64=${version%-*}" {libgcc,libstdcxx}-ng="${version#*-}"
  mkdir -p "$1/root/usr/lib64"
  ln -s usr/lib64 "$1/root"
  cp -L "$1"/env/*/sysroot/lib64/{ld-linux*,lib{c,m,dl,pthread,resolv,rt}.so.?} "$1"/env/lib/lib{gcc_s.so.1,stdc++.so.6} "$1/root/lib64"
  rm -r "$1/env"
}
