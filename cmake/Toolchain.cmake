# Compiler and linker settings for everything in the project.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Whatever a packager's flags speak of is left to them.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(given_flags " ${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${CMAKE_EXE_LINKER_FLAGS}")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CXX_FLAGS MATCHES "(^| )-O")
  set(CMAKE_BUILD_TYPE Release)
  string(APPEND given_flags " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()

add_compile_options(-Wall -Wextra -Wshadow -ffunction-sections -fdata-sections)
if(NOT given_flags MATCHES "stack-protector")
  add_compile_options(-fstack-protector-strong)
endif()
if(NOT given_flags MATCHES "_GLIBCXX_ASSERTIONS")
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
# The linker takes the last of two options that conflict, so these come first.
string(PREPEND CMAKE_EXE_LINKER_FLAGS "-Wl,--gc-sections,--as-needed,-z,relro,-z,now ")

# A position-independent shim dirties pages in every pod as it relocates itself. docs/security.md has the trade.
set(pie_is_given OFF)
if(given_flags MATCHES " -pie( |$)")
  set(pie_is_given ON)
endif()
option(CMAKE_POSITION_INDEPENDENT_CODE "Make the shims position-independent executables" ${pie_is_given})
if(CMAKE_POSITION_INDEPENDENT_CODE)
  include(CheckPIESupported)
  check_pie_supported()
endif()

set(WHERRY_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined or thread")
if(WHERRY_SANITIZE)
  add_compile_options(-fsanitize=${WHERRY_SANITIZE} -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=${WHERRY_SANITIZE})
elseif(NOT given_flags MATCHES "_FORTIFY_SOURCE| -O0" AND NOT build_type STREQUAL DEBUG)
  add_compile_definitions(_FORTIFY_SOURCE=2)
endif()

# wherry_library(NAME [SOURCES ...] [LINKS ...]) makes wherry_NAME, by default from the .cpp files of src/NAME.
function(wherry_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINKS")
  if(NOT arg_SOURCES)
    file(GLOB_RECURSE arg_SOURCES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  endif()
  add_library(wherry_${name} STATIC ${arg_SOURCES})
  target_link_libraries(wherry_${name} PUBLIC ${arg_LINKS})
  target_include_directories(
    wherry_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  set_property(GLOBAL APPEND PROPERTY WHERRY_LIBRARIES wherry_${name})
endfunction()
