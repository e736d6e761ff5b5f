// Files and pipes. Every descriptor is close-on-exec, and every failure names the file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/blob.h"
#include "wherry/fd.h"

namespace wherry {

inline constexpr std::size_t kDefaultReadLimit = std::size_t{16} << 20;

Fd open_at(int dir, const std::string& path, int flags, mode_t mode = 0);
inline Fd open_file(const std::string& path, int flags, mode_t mode = 0) {
  return open_at(AT_FDCWD, path, flags, mode);
}

// Empty when there is no such file.
Fd open_if_exists(int dir, const std::string& path, int flags);

Fd duplicate(int fd);
struct stat stat_of(int fd);
bool is_kernel_file(int fd);  // On procfs or sysfs.
std::string fd_path(int fd);
void set_blocking(int fd, bool blocking);

// Refuses more than `limit` bytes. `name` is for messages.
std::string read_all(int fd, std::string_view name, std::size_t limit = kDefaultReadLimit);
std::string read_file(const std::string& path, std::size_t limit = kDefaultReadLimit);
std::optional<std::string> read_if_exists(int dir, const std::string& path);

// Up to `size` bytes at `offset`; fewer only at the end of the file.
std::string read_at(int fd, std::size_t offset, std::size_t size);

void write_all(int fd, std::string_view data, std::string_view name);

// Copies the first `size` bytes of `from` to the current position of `to`.
void copy_bytes(int from, int to, std::size_t size);

// Writes to an existing kernel control file.
void write_control(int dir, const std::string& path, std::string_view value);

// Replaces the file by rename, so that readers see all of it or none. It does not sync.
void publish_file(const std::string& path, std::string_view data, mode_t mode = 0644);

void make_dirs(const std::string& path, mode_t mode);
std::vector<std::string> list_dir(int dir);

// An anonymous file that can be sealed.
Fd memory_file(const char* name);
void seal(int memory_fd);
bool is_sealed(int fd);
Fd sealed_file(const char* name, std::string_view data);

// Opens the same file through a private read-only mount, so that nobody can change it through the result, nor reopen
// the result for writing by way of /proc.
Fd reopen_read_only(int fd);
Blob reopen_read_only(const Blob& blob);

// The same for code to be mapped, which hardened nodes keep on a noexec mount.
Blob reopen_as_code(const Blob& blob);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();

}  // namespace wherry
