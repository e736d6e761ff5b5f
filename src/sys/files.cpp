#include "sys/files.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "sys/fail.h"
#include "sys/read_only_mount.h"
#include "sys/workers.h"

namespace wherry {

Fd open_at(int dir, const std::string& path, int flags, mode_t mode) {
  return Fd(check(::openat(dir, path.c_str(), flags | O_CLOEXEC, mode), "open {}", path));
}

Fd open_if_exists(int dir, const std::string& path, int flags) {
  Fd fd(::openat(dir, path.c_str(), flags | O_CLOEXEC));
  if (!fd && errno != ENOENT && errno != ENOTDIR) fail_errno("open {}", path);
  return fd;
}

Fd duplicate(int fd) { return Fd(check(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor")); }

struct stat stat_of(int fd) {
  struct stat status{};
  check(::fstat(fd, &status), "stat a descriptor");
  return status;
}

bool is_kernel_file(int fd) {
  struct statfs filesystem{};
  check(::fstatfs(fd, &filesystem), "identify a file system");
  return filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC;
}

std::string fd_path(int fd) { return text("/proc/self/fd/{}", fd); }

void set_blocking(int fd, bool blocking) {
  const int flags = check(::fcntl(fd, F_GETFL), "read a descriptor's flags");
  check(::fcntl(fd, F_SETFL, blocking ? flags & ~O_NONBLOCK : flags | O_NONBLOCK), "set a descriptor's flags");
}

std::string read_all(int fd, std::string_view name, std::size_t limit) {
  std::string data;
  std::array<char, 8192> chunk;
  while (const auto count = check(TEMP_FAILURE_RETRY(::read(fd, chunk.data(), chunk.size())), "read {}", name)) {
    data.append(chunk.data(), count);
    if (data.size() > limit) fail(Code::ResourceExhausted, "{} is larger than the limit of {} bytes", name, limit);
  }
  return data;
}

std::string read_file(const std::string& path, std::size_t limit) {
  return read_all(open_file(path, O_RDONLY).get(), path, limit);
}

std::optional<std::string> read_if_exists(int dir, const std::string& path) {
  const Fd file = open_if_exists(dir, path, O_RDONLY);
  if (!file) return std::nullopt;
  return read_all(file.get(), path);
}

std::string read_at(int fd, std::size_t offset, std::size_t size) {
  std::string data(size, '\0');
  std::size_t filled = 0;
  while (filled < size) {
    const auto position = static_cast<off_t>(offset + filled);
    const auto count = check(TEMP_FAILURE_RETRY(::pread(fd, &data[filled], size - filled, position)), "read a file");
    if (count == 0) break;
    filled += count;
  }
  data.resize(filled);
  return data;
}

void write_all(int fd, std::string_view data, std::string_view name) {
  while (!data.empty()) {
    data.remove_prefix(check(TEMP_FAILURE_RETRY(::write(fd, data.data(), data.size())), "write {}", name));
  }
}

void copy_bytes(int from, int to, std::size_t size) {
  const auto end = static_cast<off_t>(size);
  for (off_t offset = 0; offset < end;) {
    if (check(TEMP_FAILURE_RETRY(::sendfile(to, from, &offset, end - offset)), "copy a file") == 0) {
      fail(Code::Unavailable, "copy a file: it shrank while being read");
    }
  }
}

void write_control(int dir, const std::string& path, std::string_view value) {
  const Fd file = open_at(dir, path, O_WRONLY);
  if (TEMP_FAILURE_RETRY(::write(file.get(), value.data(), value.size())) < 0) {
    const int number = errno;
    throw_errno(number, text("write {} to {}", quote(value), path));
  }
}

void publish_file(const std::string& path, std::string_view data, mode_t mode) {
  const std::string draft = path + ".tmp";
  write_all(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, mode).get(), data, draft);
  check(::rename(draft.c_str(), path.c_str()), "rename {}", draft);
}

void make_dirs(const std::string& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  const std::string parent = std::filesystem::path(path).parent_path();
  if (errno != ENOENT || parent.empty()) fail_errno("create {}", path);
  make_dirs(parent, mode);
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) fail_errno("create {}", path);
}

std::vector<std::string> list_dir(int dir) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::fdopendir(open_at(dir, ".", O_RDONLY | O_DIRECTORY).release()),
                                                   ::closedir);
  if (!stream) fail_errno("list a folder");
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(stream.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

Fd memory_file(const char* name) {
  return Fd(check(::memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "create the memory file {}", name));
}

constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;

void seal(int memory_fd) { check(::fcntl(memory_fd, F_ADD_SEALS, kSeals), "seal a memory file"); }

bool is_sealed(int fd) {
  const int seals = ::fcntl(fd, F_GET_SEALS);
  return seals >= 0 && (seals & kSeals) == kSeals;
}

Fd sealed_file(const char* name, std::string_view data) {
  Fd file = memory_file(name);
  write_all(file.get(), data, name);
  seal(file.get());
  check(::lseek(file.get(), 0, SEEK_SET), "rewind {}", name);
  return file;
}

namespace {

Fd reopen_on_own_mount(int fd, std::uint64_t cleared_attributes) {
  Fd mount(check(::open_tree(fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "clone a mount"));
  check(make_mount_read_only(mount.get(), "", cleared_attributes), "make a mount read-only");
  Fd file = open_file(fd_path(mount.get()), O_RDONLY);
  // Closing the mount waits for RCU, and nothing here needs to wait with it.
  run_on_worker([closing = std::make_shared<Fd>(std::move(mount))] {});
  return file;
}

}  // namespace

Fd reopen_read_only(int fd) { return reopen_on_own_mount(fd, 0); }
Blob reopen_read_only(const Blob& blob) { return {reopen_read_only(blob.fd()).release(), blob.size()}; }
Blob reopen_as_code(const Blob& blob) {
  return {reopen_on_own_mount(blob.fd(), MOUNT_ATTR_NOEXEC).release(), blob.size()};
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "create a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

}  // namespace wherry
