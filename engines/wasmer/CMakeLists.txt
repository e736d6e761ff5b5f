execute_process(
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/need wasmer
  OUTPUT_VARIABLE wasmer OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

add_executable(containerd-shim-wasmer-v1 api.cpp main.cpp module.cpp)
target_include_directories(containerd-shim-wasmer-v1 SYSTEM PRIVATE ${wasmer}/include)
target_link_libraries(containerd-shim-wasmer-v1 PRIVATE wherry::wherry wherry::lean ${wasmer}/lib/libwasmer.a)
install(TARGETS containerd-shim-wasmer-v1)
