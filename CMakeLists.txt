cmake_minimum_required(VERSION 3.25)
project(wherry VERSION 0.1.0 LANGUAGES C CXX)

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME runtime)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Portable.cmake)

# The engines come first, because Ninja starts jobs in this order and Wasmtime's build is by far the longest.
set(WHERRY_ENGINES "wasmtime" CACHE STRING "The shims to build, from the folders of engines/")
foreach(engine IN LISTS WHERRY_ENGINES)
  add_subdirectory(engines/${engine})
endforeach()

add_subdirectory(proto)
add_subdirectory(src)

enable_testing()
set(WHERRY_PARTS "cli" CACHE STRING "What to build beside the shims: cli, bench, tests")
foreach(part IN LISTS WHERRY_PARTS)
  add_subdirectory(${part})
endforeach()

report_missing_dependencies()
include(cmake/Install.cmake)
