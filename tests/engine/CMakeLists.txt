# A shim for the end-to-end tests of the library's side of the Engine interface. It is not installed.
add_executable(containerd-shim-scripted-v1 main.cpp commands.cpp compile.cpp)
target_link_libraries(containerd-shim-scripted-v1 PRIVATE wherry_shim)
