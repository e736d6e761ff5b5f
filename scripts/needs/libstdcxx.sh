# shellcheck shell=bash disable=SC2034
# The libstdc++.so.6 that is packaged with WasmEdge's runner. WasmEdge needs that of GCC 12, which RHEL 9 lacks, and
# Debian's needs glibc 2.36. This one runs on any, and is new enough for plugins that were built on the node.
packages=(binutils)
version=16.2.0

provide() {
  local micromamba
  micromamba=$(need micromamba)
  "$micromamba/bin/conda-forge-install" "$1/env" --no-deps "libstdcxx=$version"
  strip --strip-unneeded -o "$1/libstdc++.so.6" "$1/env/lib/libstdc++.so.6"
  {
    echo "The libstdc++ of GCC $version, under the GNU General Public License 3 with the exception below. Its source is"
    echo "at https://gcc.gnu.org/releases.html, and its build recipe at https://github.com/conda-forge/ctng-compilers-feedstock."
    echo
    cat "$1"/env/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION
  } >"$1/copyright"
  rm -r "$1/env"
}
