include(PlainPackage)
find_plain_package(asio/awaitable.hpp)
