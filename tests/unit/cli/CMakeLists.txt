wherry_find(GTest "Debian: libgtest-dev and libgmock-dev")

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cli_tests ${sources})
target_link_libraries(cli_tests PRIVATE wherry_cli GTest::gmock GTest::gtest_main)
add_test(NAME cli_tests COMMAND cli_tests)
