# What the Wasmtime shim decides. None of it runs the engine.
find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(wasmtime_tests ${sources})
set_target_properties(wasmtime_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(wasmtime_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
target_include_directories(wasmtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/engines ..)
target_link_libraries(wasmtime_tests PRIVATE wherry_wasmtime_host wherry_shim wherry::lean GTest::gtest_main GTest::gmock)
add_test(NAME wasmtime COMMAND wasmtime_tests)
