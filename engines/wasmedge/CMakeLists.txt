# The shim links no WasmEdge. Two other executables do, each from a folder that also holds its libwasmedge.so.0.
find_library(WASMEDGE_LIBRARY wasmedge DOC "The WasmEdge that compiles; it needs LLVM")
if(WASMEDGE_LIBRARY)
  set(WASMEDGE_RUN_LIBRARY ${WASMEDGE_LIBRARY} CACHE FILEPATH "The WasmEdge that runs guests; quickest without LLVM")
  find_path(WASMEDGE_INCLUDE_DIR wasmedge/wasmedge.h REQUIRED)
  set(bundled OFF)
else()
  execute_process(
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/need wasmedge
    OUTPUT_VARIABLE built OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(WASMEDGE_LIBRARY ${built}/compile/lib/libwasmedge.so)
  set(WASMEDGE_RUN_LIBRARY ${built}/run/lib/libwasmedge.so)
  set(WASMEDGE_INCLUDE_DIR ${built}/run/include)
  set(bundled ON)
endif()
execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/need wabt OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
find_package(wabt REQUIRED)

set(helpers ${CMAKE_INSTALL_LIBEXECDIR}/wherry)
file(RELATIVE_PATH helpers_from_shim ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/wherry)

add_library(wasmedge_engine STATIC engine.cpp files.cpp)
target_compile_definitions(wasmedge_engine PRIVATE WHERRY_HELPERS="${helpers_from_shim}")
target_include_directories(wasmedge_engine SYSTEM PUBLIC ${WASMEDGE_INCLUDE_DIR})
target_link_libraries(wasmedge_engine PUBLIC wherry::wherry)

add_library(wasmedge_loading STATIC advisories.cpp api.cpp loader.cpp)
target_link_libraries(wasmedge_loading PUBLIC wasmedge_engine wherry::wat)

add_executable(containerd-shim-wasmedge-v1 shim.cpp)
target_link_libraries(containerd-shim-wasmedge-v1 PRIVATE wasmedge_engine wherry::lean)
install(TARGETS containerd-shim-wasmedge-v1)

function(wasmedge_helper role library)
  set(target wherry-wasmedge-${role})
  set(destination ${helpers}/wasmedge-${role})
  cmake_path(SET folder NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${helpers_from_shim}/wasmedge-${role})
  add_executable(${target} ${ARGN})
  add_dependencies(containerd-shim-wasmedge-v1 ${target})
  target_link_libraries(${target} PRIVATE wasmedge_loading ${library})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH $ORIGIN)
  if(NOT WHERRY_SANITIZE)
    target_link_options(${target} PRIVATE -no-pie)
  endif()
  install(TARGETS ${target} DESTINATION ${destination})

  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${library}.0 ${folder}/libwasmedge.so.0 SYMBOLIC)
  if(NOT bundled)
    install(FILES ${folder}/libwasmedge.so.0 DESTINATION ${destination})
    return()
  endif()
  # The names of spdlog and fmt change with each release of a distribution, so they come along.
  execute_process(COMMAND ldd ${library} OUTPUT_VARIABLE needed COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "/[^ ]*/lib(spdlog|fmt)\\.so[^ ]*" needed "${needed}")
  foreach(file IN LISTS needed ITEMS ${library}.0)
    file(REAL_PATH ${file} real)
    cmake_path(GET file FILENAME name)
    install(FILES ${real} DESTINATION ${destination} RENAME ${name})
  endforeach()
endfunction()

wasmedge_helper(compile ${WASMEDGE_LIBRARY} compiler.cpp)
wasmedge_helper(
  run ${WASMEDGE_RUN_LIBRARY} runner.cpp built_in.cpp guest.cpp host_plugins.cpp plugin.cpp plugins.cpp preload.cpp
  stack.cpp)
