// WasmEdge's socket calls. Arguments: tcp|udp HOST PORT. Sends "ping" and prints the first step that fails.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct buffer {
  const void* data;
  unsigned size;
};

struct socket_address {
  unsigned char family;
  unsigned size;
  unsigned char* data;
};

struct address_info {
  unsigned short flags;
  unsigned char family, type, protocol;
  unsigned address_size;
  struct socket_address* address;
  char* name;
  unsigned name_size;
  struct address_info* next;
};

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) wasmedge_##name
int WASI(sock_open)(int family, int type, int* fd);
int WASI(sock_connect)(int fd, const struct buffer* address, int port);
int WASI(sock_send_to)(int fd, const struct buffer* data, int count, const struct buffer* address, int port, int flags,
                       unsigned* sent);
int WASI(sock_getaddrinfo)(const char* name, int name_size, const char* service, int service_size,
                           const struct address_info* hints, struct address_info** results, int capacity, int* count);

static void check(int error, const char* step) {
  if (error == 0) return;
  printf("%s failed\n", step);
  exit(2);
}

int main(int argc, char** argv) {
  enum { kInet4 = 1, kDatagram = 1, kStream = 2 };
  const int type = strcmp(argv[1], "tcp") == 0 ? kStream : kDatagram;
  int fd, count;
  check(wasmedge_sock_open(kInet4, type, &fd), "open");

  unsigned char found[26];
  char name[64];
  struct socket_address socket_address = {.size = sizeof found, .data = found};
  struct address_info hints = {.family = kInet4, .type = type};
  struct address_info result = {.address = &socket_address, .name = name, .name_size = sizeof name};
  struct address_info* results = &result;
  check(wasmedge_sock_getaddrinfo(argv[2], strlen(argv[2]), "", 0, &hints, &results, 1, &count), "resolve");

  const struct buffer address = {found + 2, 4}, ping = {"ping", 4};
  unsigned sent;
  if (type == kStream) check(wasmedge_sock_connect(fd, &address, atoi(argv[3])), "connect");
  check(wasmedge_sock_send_to(fd, &ping, 1, &address, atoi(argv[3]), 0, &sent), "send");
  puts("sent");
}
