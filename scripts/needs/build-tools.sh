# shellcheck shell=bash disable=SC2034
# The compiler and the libraries that the C++ code builds with.
packages=(
  build-essential ca-certificates ccache cmake ninja-build pkg-config protobuf-compiler
  libasio-dev libcap-dev libcurl4-openssl-dev libdbus-1-dev libfmt-dev libnghttp2-dev libprotobuf-dev libseccomp-dev libssl-dev
  libsqlite3-dev libtomlplusplus-dev nlohmann-json3-dev
)
