wherry_find(iwasm "WAMR, which `make ENGINES=wamr` builds" CONFIG)
wherry_find(Wabt "Debian: wabt")

add_executable(containerd-shim-wamr-v1 main.cpp)
target_link_libraries(containerd-shim-wamr-v1 PRIVATE wherry::wherry wherry::wat wherry::lean iwasm::vmlib)
install(TARGETS containerd-shim-wamr-v1)
