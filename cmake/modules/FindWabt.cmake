include(PlainPackage)
find_plain_package(wabt/wast-parser.h libwabt.a wabt)
