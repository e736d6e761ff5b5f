// The tests' guest, which builds for WASI and for Linux alike. Its arguments are commands, run in order.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

extern char** environ;

static void fail(const char* subject) {
  fprintf(stderr, "%s: %s\n", subject, strerror(errno));
  exit(1);
}

static void write_all(int fd, const char* data, size_t size) {
  while (size > 0) {
    ssize_t written = write(fd, data, size);
    if (written < 0) fail("write");
    data += written;
    size -= written;
  }
}

static int open_file(const char* path, int flags) {
  int fd = open(path, flags, 0644);
  if (fd < 0) fail(path);
  return fd;
}

static void copy_to_stdout(int fd, long limit) {
  static char buffer[65536];
  ssize_t size = 0;
  while (limit > 0 && (size = read(fd, buffer, limit < sizeof buffer ? limit : sizeof buffer)) > 0) {
    write_all(1, buffer, size);
    limit -= size;
  }
  if (size < 0) fail("read");
}

static void list(const char* path) {
  DIR* folder = opendir(path);
  if (!folder) fail(path);
  for (struct dirent* entry; (entry = readdir(folder));)
    if (entry->d_name[0] != '.') puts(entry->d_name);
}

static void sleep_ms(long ms) {
  struct timespec time = {ms / 1000, ms % 1000 * 1000000};
  if (nanosleep(&time, NULL) != 0) fail("nanosleep");
}

// Lines of eight bytes that hold their own number, so that loss, repetition and reordering all show.
static void count(long lines, long pause_ms) {
  static char buffer[8192 + 32];
  size_t size = 0;
  for (long line = 0; line < lines; line++) {
    size += sprintf(buffer + size, "%07ld\n", line);
    if (!pause_ms && size < 8192 && line + 1 < lines) continue;
    write_all(1, buffer, size);
    size = 0;
    if (pause_ms) sleep_ms(pause_ms);
  }
}

static void allocate(long mebibytes) {
  while (mebibytes-- > 0) {
    volatile char* block = malloc(1 << 20);
    if (!block) fail("malloc");
    for (int at = 0; at < 1 << 20; at += 4096) block[at] = 1;
  }
}

__attribute__((noinline)) void fall_over(void) { __builtin_trap(); }

#ifdef __wasm__
__attribute__((export_name("health"))) void health(void) { write_all(1, "healthy\n", 8); }
#endif

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc < 2) puts("hello");
  for (int i = 1; i < argc; i++) {
    const char* command = argv[i];
#define IS(name) (strcmp(command, name) == 0)
    if IS ("echo") {
      puts(argv[++i]);
    } else if IS ("warn") {
      fprintf(stderr, "%s\n", argv[++i]);
    } else if IS ("args") {
      for (i = 0; i < argc; i++) puts(argv[i]);
    } else if IS ("env") {
      for (char** entry = environ; *entry; entry++) puts(*entry);
    } else if IS ("stdin") {
      copy_to_stdout(0, 1L << 30);
    } else if IS ("line") {
      for (char byte = 0; byte != '\n' && read(0, &byte, 1) == 1;) putchar(byte);
    } else if IS ("cat") {
      copy_to_stdout(open_file(argv[++i], O_RDONLY), 1L << 30);
    } else if IS ("peek") {
      copy_to_stdout(open_file(argv[++i], O_RDONLY), 4);
    } else if IS ("write") {
      write_all(open_file(argv[i + 1], O_WRONLY | O_CREAT), argv[i + 2], strlen(argv[i + 2]));
      i += 2;
    } else if IS ("ls") {
      list(argv[++i]);
    } else if IS ("await") {
      for (i++; access(argv[i], F_OK) != 0;) sleep_ms(10);
    } else if IS ("count") {
      count(atol(argv[++i]), 0);
    } else if IS ("tick") {
      count(atol(argv[++i]), 10);
    } else if IS ("sleep") {
      sleep_ms(atol(argv[++i]));
    } else if IS ("idle") {
      for (puts("ready");;) sleep_ms(1000000);
    } else if IS ("spin") {
      for (volatile unsigned turns = puts("ready");;) turns = turns + 1;
    } else if IS ("allocate") {
      allocate(atol(argv[++i]));
    } else if IS ("tty") {
      puts(isatty(1) ? "terminal" : "no terminal");
    } else if IS ("trap") {
      fall_over();
    } else if IS ("exit") {
      exit(atoi(argv[++i]));
    } else {
      errno = EINVAL;
      fail(command);
    }
  }
}
