// What the library uses of glibc 2.36, for programs that must load a node's glibc 2.34. All are plain system calls.
#include <sys/mount.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

int fsopen(const char* type, unsigned flags) noexcept { return static_cast<int>(::syscall(SYS_fsopen, type, flags)); }

int fsconfig(int context, unsigned command, const char* key, const void* value, int number) noexcept {
  return static_cast<int>(::syscall(SYS_fsconfig, context, command, key, value, number));
}

int fsmount(int context, unsigned flags, unsigned attributes) noexcept {
  return static_cast<int>(::syscall(SYS_fsmount, context, flags, attributes));
}

int move_mount(int from_dir, const char* from, int to_dir, const char* to, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_move_mount, from_dir, from, to_dir, to, flags));
}

int open_tree(int dir, const char* path, unsigned flags) noexcept {
  return static_cast<int>(::syscall(SYS_open_tree, dir, path, flags));
}

int mount_setattr(int dir, const char* path, unsigned flags, mount_attr* attributes, std::size_t size) noexcept {
  return static_cast<int>(::syscall(SYS_mount_setattr, dir, path, flags, attributes, size));
}

void arc4random_buf(void* buffer, std::size_t size) noexcept {
  for (std::size_t filled = 0; filled < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::getrandom(static_cast<char*>(buffer) + filled, size - filled, 0));
    if (count < 0) std::abort();
    filled += count;
  }
}

std::uint32_t arc4random() noexcept {
  std::uint32_t number = 0;
  arc4random_buf(&number, sizeof number);
  return number;
}

std::uint32_t arc4random_uniform(std::uint32_t bound) noexcept {
  std::uint64_t number = 0;  // So wide that the remainder has no bias to speak of.
  arc4random_buf(&number, sizeof number);
  return bound == 0 ? 0 : static_cast<std::uint32_t>(number % bound);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
