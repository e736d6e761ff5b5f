set(WHERRY_WASMTIME_BRIDGE "" CACHE PATH "What build-bridge has already built. Without it, cargo runs in the build tree")
if(NOT WHERRY_WASMTIME_BRIDGE)
  wherry_find(Cargo "1.95 or later, for Wasmtime. Debian: cargo-web" 1.95)
  set(cargo_home $ENV{CARGO_HOME})
  if(NOT cargo_home)
    set(cargo_home ${CMAKE_CURRENT_BINARY_DIR}/cargo-home)
  endif()
  set(cargo_settings CARGO=${CARGO} CARGO_HOME=${cargo_home} CARGO_TARGET_DIR=${CMAKE_CURRENT_BINARY_DIR}/cargo-target)
  if(CMAKE_POSITION_INDEPENDENT_CODE)
    # It takes the place of the flag in bridge/.cargo/config.toml.
    list(APPEND cargo_settings "RUSTFLAGS=-C relocation-model=pic $ENV{RUSTFLAGS}")
  endif()
endif()

wherry_find_linked(SQLite3 "3.37 or later. Debian: libsqlite3-dev" 3.37)

# The bridge is built while the library's C++ compiles. Only this folder's sources wait for it, for Wasmtime's headers.
set(bridge ${CMAKE_CURRENT_BINARY_DIR}/bridge)
set(bridge_library ${bridge}/libwherry_wasmtime_bridge.a)
file(GLOB_RECURSE bridge_sources CONFIGURE_DEPENDS bridge/src/*.rs)
add_custom_command(
  OUTPUT ${bridge_library}
  COMMAND ${CMAKE_COMMAND} -E env ${cargo_settings}
          ${CMAKE_CURRENT_SOURCE_DIR}/build-bridge ${bridge} ${WHERRY_WASMTIME_BRIDGE}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/bridge
  DEPENDS build-bridge bridge/.cargo/config.toml bridge/Cargo.toml bridge/Cargo.lock ${bridge_sources}
  COMMENT "Building Wasmtime and its bridge"
  USES_TERMINAL VERBATIM)
add_custom_target(wasmtime_bridge DEPENDS ${bridge_library})

# The headers' version is that of the C API's crate, which may lag behind Wasmtime's.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS bridge/Cargo.lock)
file(READ bridge/Cargo.lock lock)
string(REGEX MATCH "name = \"wasmtime\"\nversion = (\"[^\"]+\")" unused "${lock}")
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS WHERRY_WASMTIME_VERSION=${CMAKE_MATCH_1})

# The engine, the server and the stores, which the Spin shim shares.
file(GLOB sources CONFIGURE_DEPENDS *.cpp stores/*.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
add_library(wherry_wasmtime_host STATIC ${sources})
add_dependencies(wherry_wasmtime_host wasmtime_bridge)
target_include_directories(wherry_wasmtime_host SYSTEM PUBLIC ${bridge}/include ${SQLite3_INCLUDE_DIRS})
target_link_libraries(wherry_wasmtime_host PUBLIC wherry::wherry ${bridge_library} ${SQLite3_LIBRARIES})

add_executable(containerd-shim-wasmtime-v1 main.cpp)
target_link_libraries(containerd-shim-wasmtime-v1 PRIVATE wherry_linked wherry_wasmtime_host wherry::lean wherry_static)
install(TARGETS containerd-shim-wasmtime-v1 COMPONENT runtime)
