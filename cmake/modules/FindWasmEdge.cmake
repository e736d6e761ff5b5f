include(FindPackageHandleStandardArgs)
find_library(WASMEDGE_LIBRARY wasmedge DOC "The WasmEdge that compiles; it needs LLVM")
find_path(WASMEDGE_INCLUDE_DIR wasmedge/wasmedge.h)
find_package_handle_standard_args(WasmEdge REQUIRED_VARS WASMEDGE_LIBRARY WASMEDGE_INCLUDE_DIR)
