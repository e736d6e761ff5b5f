// Opens the read-only preopen's subfolder as Rust and Go do, asking for every right but writing. Then it reads a file
// there, tries each way of changing something, and prints those that worked.
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <wasi/api.h>

static int preopen(const char* name) {
  for (int fd = 3;; fd++) {
    char found[64] = "";
    if (__wasi_fd_prestat_dir_name(fd, (uint8_t*)found, sizeof found - 1) != 0) return -1;
    if (strstr(found, name)) return fd;
  }
}

static void try(const char* name, int error) {
  if (error == 0) printf("%s worked\n", name);
}

int main(void) {
  const __wasi_rights_t all = (1 << 29) - 1, reading = all & ~__WASI_RIGHTS_FD_WRITE;
  const int writable = preopen("scratch");
  int folder, file, other;
  if (__wasi_path_open(preopen("data"), 0, "sub", __WASI_OFLAGS_DIRECTORY, reading, all, 0, &folder) != 0) return 2;
  if (__wasi_path_open(folder, 0, "file", 0, reading, all, 0, &file) != 0) return 3;
  char text[16] = "";
  read(file, text, sizeof text - 1);
  puts(text);

  try("write", write(file, "x", 1) != 1);
  try("resize", __wasi_fd_filestat_set_size(file, 0));
  try("allocate", __wasi_fd_allocate(file, 0, 100));
  try("touch", __wasi_fd_filestat_set_times(file, 0, 0, __WASI_FSTFLAGS_MTIM));
  try("touch by path", __wasi_path_filestat_set_times(folder, 0, "file", 0, 0, __WASI_FSTFLAGS_MTIM));
  try("regain rights", __wasi_fd_fdstat_set_rights(folder, all, all));
  try("open to write", __wasi_path_open(folder, 0, "file", 0, all, all, 0, &other));
  try("truncate", __wasi_path_open(folder, 0, "file", __WASI_OFLAGS_TRUNC, reading, all, 0, &other));
  try("create", __wasi_path_open(folder, 0, "new", __WASI_OFLAGS_CREAT, reading, all, 0, &other));
  try("mkdir", __wasi_path_create_directory(folder, "folder"));
  try("symlink", __wasi_path_symlink("file", folder, "link"));
  try("link out", __wasi_path_link(folder, 0, "file", writable, "linked"));
  try("rename", __wasi_path_rename(folder, "file", folder, "renamed"));
  try("unlink", __wasi_path_unlink_file(folder, "file"));
  try("climb", __wasi_path_open(writable, 0, "../data/sub/file", 0, all, all, 0, &other));
  try("own symlink", __wasi_path_symlink("../data/sub/file", writable, "link") ||
                         __wasi_path_open(writable, __WASI_LOOKUPFLAGS_SYMLINK_FOLLOW, "link", 0, all, all, 0, &other));
  try("create in scratch", __wasi_path_open(writable, 0, "new", __WASI_OFLAGS_CREAT, all, all, 0, &other));
}
