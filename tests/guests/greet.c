// Accepts one connection on each descriptor that its arguments name, and greets it.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wasi/api.h>

int main(int argc, char** argv) {
  puts("ready");
  fflush(stdout);
  for (int i = 1; i < argc; i++) {
    __wasi_fd_t client;
    if (__wasi_sock_accept(atoi(argv[i]), 0, &client) != 0) return 1;
    dprintf(client, "hello from %s\n", argv[i]);
    close(client);
  }
}
