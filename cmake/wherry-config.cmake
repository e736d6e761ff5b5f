# Defines wherry::wherry, which every shim links, and wherry::lean, for one that loads no C++ library at run time.
include(${CMAKE_CURRENT_LIST_DIR}/wherry-targets.cmake)
