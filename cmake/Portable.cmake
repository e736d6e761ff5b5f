# What makes the packaged programs start on other distributions than the one that built them. Without
# WHERRY_STATIC_CURL, these two targets add nothing.
#
#   wherry_static  makes a program one static file.
#   wherry_linked  links libcurl and libdbus into a shim, which would otherwise load the node's.
set(WHERRY_STATIC_CURL "" CACHE PATH "A libcurl that can be linked statically. With it, the Wasmtime shim and the tool are static")
add_library(wherry_static INTERFACE)
add_library(wherry_linked INTERFACE)
if(NOT WHERRY_STATIC_CURL OR WHERRY_SANITIZE)
  return()
elseif(NOT WHERRY_STATIC_LIBS)
  message(FATAL_ERROR "WHERRY_STATIC_CURL needs WHERRY_STATIC_LIBS")
endif()
set(portable ON)

if(CMAKE_POSITION_INDEPENDENT_CODE)
  target_link_options(wherry_static INTERFACE -static-pie)
else()
  # GCC's start-up file would register the unwinding tables, and each process would sort them all at its first
  # exception. Renamed, its two weak references stay null, and the unwinder uses the linker's sorted table.
  target_link_options(
    wherry_static INTERFACE -static LINKER:--eh-frame-hdr,--wrap=__register_frame_info,--wrap=__deregister_frame_info)
endif()

find_library(DBUS_ARCHIVE libdbus-1.a REQUIRED)
find_library(SSL_ARCHIVE libssl.a REQUIRED)
# The linker takes these objects, and so has no use for the archives' members of the same files.
add_library(wherry_direct_calls OBJECT src/jail/cgroup/systemd_bus.cpp src/shim/otlp.cpp)
target_compile_definitions(wherry_direct_calls PRIVATE WHERRY_LINKED)
target_include_directories(wherry_direct_calls PRIVATE include src)
target_include_directories(wherry_direct_calls SYSTEM PRIVATE ${DBus_INCLUDE_DIR} ${DBus_ARCH_INCLUDE_DIR})
target_link_libraries(
  wherry_linked INTERFACE $<TARGET_OBJECTS:wherry_direct_calls> ${DBUS_ARCHIVE} ${WHERRY_STATIC_CURL}/lib/libcurl.a
                          ${SSL_ARCHIVE} ${CRYPTO} ${NGHTTP2})
