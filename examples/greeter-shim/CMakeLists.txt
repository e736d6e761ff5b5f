cmake_minimum_required(VERSION 3.25)
project(greeter LANGUAGES CXX)

find_package(wherry 0.1 REQUIRED)
find_path(WASMEDGE_INCLUDE_DIR wasmedge/wasmedge.h REQUIRED)
find_library(WASMEDGE_LIBRARY wasmedge REQUIRED)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

add_executable(containerd-shim-greeter-v1 main.cpp)
target_include_directories(containerd-shim-greeter-v1 PRIVATE ${WASMEDGE_INCLUDE_DIR})
target_link_libraries(containerd-shim-greeter-v1 PRIVATE wherry::wherry ${WASMEDGE_LIBRARY})
install(TARGETS containerd-shim-greeter-v1)
