// Usage: files open|read|write|list COUNT. Does that COUNT times in /data, and writes the seconds it took to stderr.
// A read or write is of 4 KiB, and a listing is of 20,000 files.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "clock.h"

enum { kBlock = 4096, kBlocksInFile = 256, kListed = 20000 };

static const char* const kFile = "/data/some/folder/file";
static char block[kBlock];
static int file;

static int open_once(long turn) { return close(open(kFile, O_RDONLY)); }

static int rewind_at_end(long turn) { return turn % kBlocksInFile == 0 && lseek(file, 0, SEEK_SET) != 0; }

static int read_once(long turn) { return rewind_at_end(turn) || read(file, block, kBlock) != kBlock; }

static int write_once(long turn) { return rewind_at_end(turn) || write(file, block, kBlock) != kBlock; }

static int list_once(long turn) {
  DIR* folder = opendir("/data/many");
  long entries = 0;
  while (readdir(folder)) entries++;
  return closedir(folder) || entries != kListed + 2;
}

static void fill_folder(void) {
  if (mkdir("/data/many", 0755) != 0) return;
  for (int number = 0; number < kListed; number++) {
    char name[32];
    snprintf(name, sizeof name, "/data/many/file-%d", number);
    close(open(name, O_WRONLY | O_CREAT, 0644));
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  mkdir("/data/some", 0755);
  mkdir("/data/some/folder", 0755);
  file = open(kFile, O_RDWR | O_CREAT, 0644);
  for (long turn = 0; turn < kBlocksInFile; turn++) write_once(turn);

  int (*step)(long) = open_once;
  if (strcmp(argv[1], "read") == 0) step = read_once;
  if (strcmp(argv[1], "write") == 0) step = write_once;
  if (strcmp(argv[1], "list") == 0) step = list_once;
  if (step == list_once) fill_folder();

  const double start = now();
  for (long turn = 0, count = strtol(argv[2], NULL, 10); turn < count; turn++) {
    if (step(turn) != 0) return 1;
  }
  return fprintf(stderr, "%f\n", now() - start) < 0;
}
