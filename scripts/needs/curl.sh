# shellcheck shell=bash disable=SC2034
# A libcurl that speaks only HTTP, as an archive, from Debian 13's source. Debian's own archive cannot be linked
# statically: it needs Kerberos, of which there is none.
packages=(build-essential cmake debian-archive-keyring dpkg-dev libnghttp2-dev libssl-dev ninja-build xz-utils)

# Usage: build_curl FOLDER [CMAKE_OPTION...]
build_curl() {
  cd "$1" || return
  "$WHERRY_ROOT/scripts/trixie-apt" source --download-only curl
  dpkg-source --no-copy -x curl_*.dsc source
  # OpenSSL's configuration can name modules to load, and the place of the node's authorities is found at run time.
  cmake -G Ninja -S source -B tree --log-level=WARNING -DCMAKE_INSTALL_PREFIX="$1" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_C_FLAGS='-O1 -fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections' \
    -DCMAKE_UNITY_BUILD=ON -DHTTP_ONLY=ON -DCURL_USE_OPENSSL=ON -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON \
    -DCURL_CA_{BUNDLE,PATH}=none -DCURL_DISABLE_{ALTSVC,AWS,COOKIES,DOH,HSTS,MIME,NETRC,SRP,WEBSOCKETS}=ON \
    -DBUILD_{CURL_EXE,EXAMPLES,LIBCURL_DOCS,MISC_DOCS,SHARED_LIBS,TESTING}=OFF -DPICKY_COMPILER=OFF \
    -DCURL_{BROTLI,USE_LIBPSL,USE_LIBSSH2,USE_PKGCONFIG,ZLIB,ZSTD}=OFF -DUSE_LIBIDN2=OFF "${@:2}"
  ninja -C tree install >/dev/null
  { dpkg-parsechangelog -l source/debian/changelog -S Version && cat source/COPYING; } >copyright
  rm -r curl_* source tree bin
}

provide() { build_curl "$1"; }
