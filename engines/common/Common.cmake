# What more than one engine needs, as the target engines_common.
include_guard(GLOBAL)
add_library(engines_common STATIC ${CMAKE_CURRENT_LIST_DIR}/network_policy.cpp)
# For quoted includes only, or engines/NAME/ would hide the headers that the engine NAME itself installs.
target_compile_options(engines_common PUBLIC -iquote${CMAKE_CURRENT_LIST_DIR}/..)
target_link_libraries(engines_common PUBLIC wherry::wherry)
