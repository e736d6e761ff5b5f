# Reads Spin's apps, for the shim and for the tool. It needs no engine, and of the library only wherry/documents.h.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wherry_spin_app STATIC ${sources})
target_include_directories(wherry_spin_app PUBLIC ${PROJECT_SOURCE_DIR}/include INTERFACE ${PROJECT_SOURCE_DIR}/engines)
target_link_libraries(wherry_spin_app INTERFACE $<LINK_ONLY:wherry_oci>)
