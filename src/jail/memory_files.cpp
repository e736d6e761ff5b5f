#include "jail/memory_files.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "jail/cgroup/cgroup.h"
#include "sys/files.h"
#include "sys/read_only_mount.h"
#include "sys/text.h"
#include "wherry/own_memory.h"

namespace wherry {
namespace {

// Version 1 shows the lack of a limit as a number near the largest.
constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 62;

struct MemoryFiles {
  std::string folder;
  bool v2 = false;
  Fd statm, status, stat;
  Fd limit, limit_mount;  // Closing the mount would wait for RCU.
};

MemoryFiles& files() {
  static MemoryFiles& all = *new MemoryFiles;  // Threads may outlast main.
  return all;
}

Fd try_to_open(const std::string& path) { return Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC)); }

// Through a read-only mount, so that nobody in the container can reopen it by way of /proc and raise the limit.
void open_limit(MemoryFiles& all) {
  const std::string path = all.folder + (all.v2 ? "/memory.max" : "/memory.limit_in_bytes");
  Fd mount(::open_tree(AT_FDCWD, path.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC));
  if (!mount || make_mount_read_only(mount.get()) != 0) return;
  all.limit = try_to_open(fd_path(mount.get()));
  all.limit_mount = std::move(mount);
}

// Empty on failure. The kernel writes each of these files afresh for a read from its start.
template <std::size_t Size>
std::string_view reread(const Fd& file, std::array<char, Size>& buffer) {
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(::pread(file.get(), buffer.data(), Size, 0), 0))};
}

std::uint64_t first_number(std::string_view line) {
  return parse_number<std::uint64_t>(line.substr(0, line.find_first_of(" \n"))).value_or(0);
}

}  // namespace

void set_memory_cgroup(std::string folder) { files().folder = std::move(folder); }

void watch_own_memory() {
  MemoryFiles& all = files();
  all.statm = open_file("/proc/self/statm", O_RDONLY);
  if (all.folder.empty()) return;
  all.v2 = ::access((all.folder + "/memory.max").c_str(), F_OK) == 0;
  all.stat = try_to_open(all.folder + "/memory.stat");
  if (!all.v2) all.status = try_to_open("/proc/self/status");
  open_limit(all);
}

std::uint64_t own_memory() {
  std::array<char, 128> buffer{};
  const std::vector<std::string_view> pages = split(reread(files().statm, buffer), ' ');
  if (pages.size() < 3) return 0;
  const std::uint64_t resident = first_number(pages[1]);
  return (resident - std::min(first_number(pages[2]), resident)) * static_cast<std::uint64_t>(::getpagesize());
}

std::optional<ContainerMemory> container_memory() {
  const MemoryFiles& all = files();
  std::array<char, 8192> buffer{};
  const std::string_view limit = reread(all.limit, buffer);
  if (limit.empty()) return std::nullopt;
  ContainerMemory memory;
  if (const std::uint64_t bytes = first_number(limit); bytes > 0 && bytes < kNoLimit) memory.limit = bytes;

  // Guests may be taking or freeing memory meanwhile, which must not pass for another process's.
  const std::uint64_t own_before = own_memory();
  const std::string_view stat = reread(all.stat, buffer);
  const std::uint64_t anonymous = keyed_value(stat, all.v2 ? "anon" : "total_rss");
  memory.besides = anonymous - std::min(anonymous, std::max(own_before, own_memory()));
  if (all.v2) {
    for (const char* key : {"shmem", "sock", "pagetables", "kernel_stack", "slab_unreclaimable"}) {
      memory.besides += keyed_value(stat, key);
    }
  } else {
    memory.besides += keyed_value(stat, "total_shmem");
    memory.besides += first_number(trim(status_field(reread(all.status, buffer), "VmPTE"))) << 10;
  }
  return memory;
}

}  // namespace wherry
