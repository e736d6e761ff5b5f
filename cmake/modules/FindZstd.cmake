include(PlainPackage)
find_plain_package(zstd.h zstd)
