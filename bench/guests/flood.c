// Usage: flood CHUNK COUNT. Writes COUNT chunks of CHUNK bytes to stdout, and the seconds it took to stderr.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"

int main(int argc, char** argv) {
  static char chunk[1 << 16];
  if (argc != 3) return 2;
  const long size = strtol(argv[1], NULL, 10);
  if (size <= 0 || size > (long)sizeof chunk) return 2;
  const double start = now();
  for (long left = size * strtol(argv[2], NULL, 10); left > 0;) {
    const long written = write(1, chunk, left < size ? left : size);
    if (written < 0) return 1;
    left -= written;
  }
  return fprintf(stderr, "%f\n", now() - start) < 0;
}
