include(PlainPackage)
find_plain_package(sys/capability.h cap)
