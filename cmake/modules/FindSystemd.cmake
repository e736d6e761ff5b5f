include(PlainPackage)
find_plain_package(systemd/sd-bus.h)
