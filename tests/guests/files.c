// Corners of preview 1. The first argument picks one, and what it prints is the result.
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void random_bytes(void) {
  unsigned char bytes[32];
  if (getentropy(bytes, sizeof bytes) != 0) exit(1);
  for (size_t i = 0; i < sizeof bytes; i++) printf("%02x", bytes[i]);
}

static void poll_for_input(int fd) {
  struct pollfd waiting = {fd, POLLIN, 0};
  printf("%d ready\n", poll(&waiting, 1, -1));
}

// Removing entries meanwhile must not make the listing skip others.
static void empty_folder(const char* path) {
  DIR* folder = opendir(path);
  long removed = 0;
  for (struct dirent* entry; (entry = readdir(folder));) removed += unlinkat(dirfd(folder), entry->d_name, 0) == 0;
  printf("%ld removed\n", removed);
}

__attribute__((noinline)) static long descend(long depth) {
  static volatile long sink;
  if (depth > 0) sink = descend(depth - 1) + 1;
  return sink;
}

int main(int argc, char** argv) {
  if (strcmp(argv[1], "random") == 0) random_bytes();
  if (strcmp(argv[1], "poll") == 0) poll_for_input(argc > 2 ? open(argv[2], O_RDONLY) : 0);
  if (strcmp(argv[1], "empty") == 0) empty_folder(argv[2]);
  if (strcmp(argv[1], "descend") == 0) printf("%ld deep\n", descend(atol(argv[2])));
}
