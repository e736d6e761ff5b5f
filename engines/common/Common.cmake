# What more than one engine needs, as the target engines_common.
include_guard(GLOBAL)
add_library(engines_common STATIC ${CMAKE_CURRENT_LIST_DIR}/network_policy.cpp)
target_include_directories(engines_common PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_link_libraries(engines_common PUBLIC wherry::wherry)
