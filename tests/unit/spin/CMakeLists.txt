# What the Spin shim decides.
find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spin_tests ${sources})
set_target_properties(spin_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(spin_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
target_include_directories(spin_tests PRIVATE ${PROJECT_SOURCE_DIR}/engines ..)
target_link_libraries(spin_tests PRIVATE wherry_spin wherry_shim wherry::lean GTest::gtest_main GTest::gmock)
add_test(NAME spin COMMAND spin_tests)
