wherry_find(CLI11 "Debian: libcli11-dev" CONFIG)
wherry_find_linked(LibArchive "Debian: libarchive-dev")
wherry_find_linked(ZLIB "Debian: zlib1g-dev")
wherry_find_linked(Zstd "Debian: libzstd-dev")
wherry_use_headers(CLI11::CLI11)

# The tool packs and inspects Spin's apps even where their shim is not built.
if(NOT TARGET wherry_spin_app)
  add_subdirectory(${PROJECT_SOURCE_DIR}/engines/spin/app spin_app)
endif()

file(GLOB sources CONFIGURE_DEPENDS io/*.cpp image/*.cpp node/*.cpp run/*.cpp)
add_library(wherry_cli STATIC ${sources} completion.cpp)
target_include_directories(wherry_cli PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(wherry_cli PUBLIC wherry_spin_app wherry_cache wherry_source LibArchive::LibArchive ZLIB::ZLIB Zstd::Zstd)

add_executable(wherry_tool main.cpp)
set_target_properties(wherry_tool PROPERTIES OUTPUT_NAME wherry)
target_compile_definitions(wherry_tool PRIVATE WHERRY_TOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(wherry_tool PRIVATE wherry_cli wherry::lean wherry_static)

set(tar_builder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/oci-tar-builder)
add_custom_command(
  TARGET wherry_tool POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink wherry ${tar_builder} BYPRODUCTS ${tar_builder})

install(TARGETS wherry_tool)
install(PROGRAMS ${tar_builder} TYPE BIN)
