include(PlainPackage)
find_plain_package(seccomp.h seccomp)
