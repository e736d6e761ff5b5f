file(GLOB protos CONFIGURE_DEPENDS *.proto)
set(generated)
foreach(proto IN LISTS protos)
  get_filename_component(name ${proto} NAME_WE)
  list(APPEND generated ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/${name}.pb.h)
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${CMAKE_CURRENT_BINARY_DIR} ${protos}
  DEPENDS ${protos}
  COMMENT "Generating protobuf messages")
add_custom_target(wherry_proto_sources DEPENDS ${generated})

wherry_library(proto SOURCES ${generated} LINKS ${PROTOBUF_LITE})
add_dependencies(wherry_proto wherry_proto_sources)
target_include_directories(wherry_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_compile_options(wherry_proto PRIVATE -w)
