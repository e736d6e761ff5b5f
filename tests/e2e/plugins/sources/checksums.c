// Calls WasmEdge's zlib plugin.
#include <stdio.h>

#define ZLIB(name) __attribute__((import_module("wasmedge_zlib"), import_name(#name))) name
unsigned ZLIB(crc32)(unsigned crc, const char* data, unsigned size);
unsigned ZLIB(adler32)(unsigned adler, const char* data, unsigned size);

int main(void) { printf("%08x %08x\n", crc32(0, "wherry", 6), adler32(1, "wherry", 6)); }
