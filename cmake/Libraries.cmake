# Every shared library costs start time and dirty pages in every pod, so a shim takes these as archives.
find_library(PROTOBUF_LITE libprotobuf-lite.a REQUIRED)
find_library(NGHTTP2 libnghttp2.a REQUIRED)
find_library(SECCOMP libseccomp.a REQUIRED)
find_library(CAP libcap.a REQUIRED)
find_library(CRYPTO libcrypto.a REQUIRED)
