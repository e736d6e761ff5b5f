# Finds what the library builds with. Nothing is installed or fetched: report_missing_dependencies() names all that is absent.
include(CheckCXXSymbolExists)
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_LIST_DIR}/modules)

# Every shared library costs start time and dirty pages in every pod. But many distributions have no archives.
option(WHERRY_STATIC_LIBS "Link the libraries that Wherry uses, except the C library, as archives" OFF)

# wherry_find(NAME HINT [find_package's arguments]). HINT says where to get the package, should it be missing.
macro(wherry_find name hint)
  find_package(${name} ${ARGN})
  if(NOT ${name}_FOUND)
    set_property(GLOBAL APPEND_STRING PROPERTY WHERRY_MISSING "\n  ${name} (${hint})")
  endif()
endmacro()

# The same for a library that is linked, which WHERRY_STATIC_LIBS applies to.
macro(wherry_find_linked name hint)
  set(any_suffixes ${CMAKE_FIND_LIBRARY_SUFFIXES})
  if(WHERRY_STATIC_LIBS)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  endif()
  wherry_find(${name} "${hint}" ${ARGN})
  set(CMAKE_FIND_LIBRARY_SUFFIXES ${any_suffixes})
endmacro()

# Makes the headers of imported targets visible to this folder and those below, and links nothing.
function(wherry_use_headers)
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      include_directories(SYSTEM $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
    endif()
  endforeach()
endfunction()

function(report_missing_dependencies)
  get_property(missing GLOBAL PROPERTY WHERRY_MISSING)
  if(missing)
    message(FATAL_ERROR "Wherry needs these, which were not found:${missing}")
  endif()
endfunction()

check_cxx_symbol_exists(mount_setattr sys/mount.h WHERRY_HAVE_MOUNT_SETATTR)
if(NOT WHERRY_HAVE_MOUNT_SETATTR)
  message(SEND_ERROR "Wherry needs Linux with glibc 2.36 or later")
endif()

# Since its release 22, only Protobuf's own package knows the libraries that it needs. Older ones often install none.
find_package(Protobuf CONFIG QUIET)
set(protobuf_has_package ${Protobuf_FOUND})
if(protobuf_has_package)
  set(PROTOBUF_LITE protobuf::libprotobuf-lite)
else()
  wherry_find_linked(Protobuf "Debian: libprotobuf-dev" MODULE)
  set(PROTOBUF_LITE ${Protobuf_LITE_LIBRARY})
endif()
wherry_find(Protoc "Debian: protobuf-compiler")

wherry_find_linked(Cap "Debian: libcap-dev")
wherry_find_linked(Nghttp2 "Debian: libnghttp2-dev")
wherry_find_linked(OpenSSL "Debian: libssl-dev" COMPONENTS Crypto)
wherry_find_linked(Seccomp "Debian: libseccomp-dev")
# These are files, not imported targets, so that a project which uses the installed library need not find them again.
set(CAP ${Cap_LIBRARY})
set(NGHTTP2 ${Nghttp2_LIBRARY})
set(CRYPTO ${OPENSSL_CRYPTO_LIBRARY})
set(SECCOMP ${Seccomp_LIBRARY})

# Used as headers only. libcurl and libdbus are loaded at run time, by the few pods that need them.
wherry_find(Asio "Debian: libasio-dev")
wherry_find(CURL "Debian: libcurl4-openssl-dev")
wherry_find(DBus "Debian: libdbus-1-dev")
wherry_find(fmt "9 or later. Debian: libfmt-dev" 9 CONFIG)
wherry_find(nlohmann_json "3.11 or later. Debian: nlohmann-json3-dev" 3.11 CONFIG)
wherry_find(tomlplusplus "3.3 or later. Debian: libtomlplusplus-dev" 3.3 CONFIG)

wherry_use_headers(
  Asio::Asio Cap::Cap CURL::libcurl fmt::fmt Nghttp2::Nghttp2 nlohmann_json::nlohmann_json OpenSSL::Crypto
  protobuf::libprotobuf-lite Seccomp::Seccomp tomlplusplus::tomlplusplus)
