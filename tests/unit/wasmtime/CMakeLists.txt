# What the Wasmtime shim decides. None of it needs the engine.
find_package(GTest REQUIRED)

set(engine ${PROJECT_SOURCE_DIR}/engines/wasmtime)
set(decisions admission capacity composition connection_clock entry interfaces memory_budget names request_log shape)
list(APPEND decisions access_log http_span metrics metrics_endpoint span_queue telemetry)
list(APPEND decisions http2_frames output_buffer probes)
list(APPEND decisions connection_pool outgoing_call)
list(APPEND decisions change_over)
list(TRANSFORM decisions REPLACE .+ ${engine}/\\0.cpp)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(wasmtime_tests ${sources} ${decisions})
set_target_properties(wasmtime_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(wasmtime_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
target_include_directories(wasmtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/engines ..)
target_link_libraries(wasmtime_tests PRIVATE wherry_shim GTest::gtest_main GTest::gmock)
add_test(NAME wasmtime COMMAND wasmtime_tests)
