add_compile_definitions(WHERRY_VERSION="${PROJECT_VERSION}")

# Each folder may use only those above it.
wherry_library(sys LINKS ${CRYPTO})
wherry_library(rpc LINKS wherry_sys wherry_proto ${NGHTTP2})
wherry_library(oci LINKS wherry_sys)
wherry_library(options LINKS wherry_oci)
wherry_library(guest LINKS wherry_options)
wherry_library(source LINKS wherry_guest wherry_rpc)
wherry_library(cache LINKS wherry_guest wherry_rpc ${SECCOMP})
wherry_library(jail LINKS wherry_cache wherry_source ${SECCOMP} ${CAP})
wherry_library(compile LINKS wherry_jail)
wherry_library(native LINKS wherry_options)
wherry_library(shim LINKS wherry_compile wherry_native)
if(DBus_FOUND)
  set_source_files_properties(
    jail/cgroup/systemd_bus.cpp PROPERTIES COMPILE_OPTIONS "-isystem${DBus_INCLUDE_DIR};-isystem${DBus_ARCH_INCLUDE_DIR}")
endif()

# Only for the engines that have no assembler of their own.
find_package(Wabt)
if(Wabt_FOUND)
  wherry_library(wat LINKS wherry_oci ${Wabt_LIBRARY})
  target_include_directories(wherry_wat SYSTEM PRIVATE ${Wabt_INCLUDE_DIR})
  set_target_properties(wherry_wat PROPERTIES EXPORT_NAME wat)
  add_library(wherry::wat ALIAS wherry_wat)
endif()

# What a shim links: the public headers, and the library behind them.
add_library(wherry INTERFACE)
add_library(wherry::wherry ALIAS wherry)
target_compile_features(wherry INTERFACE cxx_std_20)
target_include_directories(
  wherry INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(wherry INTERFACE $<LINK_ONLY:wherry_shim>)

# For executables that load no C++ library at run time. With nothing to relocate, their pages stay clean and shared.
add_library(wherry_lean INTERFACE)
add_library(wherry::lean ALIAS wherry_lean)
set_target_properties(wherry_lean PROPERTIES EXPORT_NAME lean)
if(NOT CMAKE_POSITION_INDEPENDENT_CODE)
  target_link_options(wherry_lean INTERFACE -no-pie)
endif()
if(WHERRY_STATIC_LIBS AND NOT WHERRY_SANITIZE)
  target_link_options(wherry_lean INTERFACE -static-libstdc++ -static-libgcc)
endif()
