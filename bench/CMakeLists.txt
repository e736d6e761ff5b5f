add_library(wherry_bench_channel STATIC driver/channel.cpp)
target_link_libraries(wherry_bench_channel PUBLIC wherry_rpc)

add_executable(
  bench-driver driver/bare.cpp driver/cri.cpp driver/main.cpp driver/plan.cpp driver/shim.cpp driver/tasks.cpp)
target_link_libraries(bench-driver PRIVATE wherry_bench_channel wherry_oci wherry::lean)

add_executable(bench-floor-shim driver/floor_shim.cpp)
target_link_libraries(bench-floor-shim PRIVATE wherry_bench_channel wherry::lean)
