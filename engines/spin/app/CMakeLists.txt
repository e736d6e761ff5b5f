# Reads Spin's apps, for the shim and for the tool. It needs no engine.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(wherry_spin_app STATIC ${sources})
target_link_libraries(wherry_spin_app PUBLIC wherry::wherry)
