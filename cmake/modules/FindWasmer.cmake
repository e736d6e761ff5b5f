include(PlainPackage)
find_plain_package(wasmer.h libwasmer.a wasmer)
