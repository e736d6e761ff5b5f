include(PlainPackage)
find_plain_package(nghttp2/nghttp2.h nghttp2)
