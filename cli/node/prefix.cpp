#include "node/prefix.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "io/program_output.h"
#include "sys/fail.h"
#include "sys/files.h"

namespace wherry::cli {
namespace {

namespace fs = std::filesystem;

// The last two are for Container-Optimized OS, which mounts the rest of /var and /home noexec.
constexpr std::array kParents{"/opt", "/usr/local/lib", "/var/lib", "/home/kubernetes/bin", "/var/lib/containerd"};

bool can_hold_programs(const fs::path& folder) {
  struct statvfs disk{};
  return ::statvfs(folder.c_str(), &disk) == 0 && (disk.f_flag & (ST_RDONLY | ST_NOEXEC)) == 0;
}

// The programs in bin/ come last, after the files that they load.
void move_files(const fs::path& from, const fs::path& to) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(from)) {
    if (!fs::is_directory(entry.symlink_status())) files.push_back(entry.path().lexically_relative(from));
  }
  std::ranges::stable_partition(files, [](const fs::path& file) { return *file.begin() != "bin"; });
  for (const fs::path& file : files) {
    make_dirs((to / file).parent_path(), 0755);
    fs::rename(from / file, to / file);
  }
}

}  // namespace

std::string choose_prefix() {
  for (const fs::path parent : kParents) {
    const fs::path prefix = parent / "wherry";
    const bool has_parent = fs::exists(parent) || parent == kParents.front();
    fs::path existing = prefix;
    while (!fs::exists(existing)) existing = existing.parent_path();
    if (has_parent && can_hold_programs(existing)) return prefix;
  }
  fail(Code::FailedPrecondition, "each of {} is missing, read-only or noexec; set PREFIX to a folder that is not",
       join({kParents.begin(), kParents.end()}, ", "));
}

void copy_to_prefix(const std::string& tree, const std::string& prefix) {
  const fs::path incoming = fs::path(prefix) / ".incoming";
  make_dirs(prefix, 0755);
  fs::remove_all(incoming);
  try {
    fs::copy(tree, incoming, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    check(::syncfs(open_file(incoming, O_RDONLY).get()), "write {}", incoming.string());
    output_of({incoming / "bin/wherry", "--version"});
    move_files(incoming, prefix);
  } catch (const std::exception&) {
    fs::remove_all(incoming);
    throw;
  }
  fs::remove_all(incoming);
}

}  // namespace wherry::cli
