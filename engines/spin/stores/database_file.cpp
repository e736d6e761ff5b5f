#include "database_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <utility>

#include "../../wasmtime/stores/store_format.h"
#include "wherry/error.h"
#include "wherry/fd.h"
#include "wherry/system.h"

namespace wherry::spin {
namespace {

namespace fs = std::filesystem;

// Those that only one kernel can have mounted. ZFS is the last.
constexpr std::array<std::uint32_t, 7> kLocalFileSystems{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                                         F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                                         0x2FC12FC1};

// A file that exists is not opened, since closing it would give up the locks of whatever store has it.
std::error_code create(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return error;
  const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  return file || errno == EEXIST ? std::error_code() : std::error_code(errno, std::generic_category());
}

bool forbids_writing(std::error_code error) {
  return error == std::errc::read_only_file_system || error == std::errc::permission_denied ||
         error == std::errc::operation_not_permitted;
}

// The log's users share memory, which those on other nodes could not. And it lies beside the file, so it would not last
// as long as a file that is mounted on its own.
bool is_fit_for_log(const std::string& path) {
  struct statfs system{};
  struct statx file{};
  return ::statfs(path.c_str(), &system) == 0 && ::statx(AT_FDCWD, path.c_str(), 0, 0, &file) == 0 &&
         std::ranges::count(kLocalFileSystems, static_cast<std::uint32_t>(system.f_type)) != 0 &&
         (file.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0;
}

bool has_log(sqlite3* connection) {
  bool found = false;
  const auto note = [](void* is_wal, int /*count*/, char** row, char** /*names*/) {
    *static_cast<bool*>(is_wal) = std::string_view(*row) == "wal";
    return 0;
  };
  // The connection learns of the log by reading.
  run_sqlite(connection, "SELECT 1 FROM sqlite_master LIMIT 1");
  check_sqlite(connection, sqlite3_exec(connection, "PRAGMA journal_mode", note, &found, nullptr));
  return found;
}

}  // namespace

std::optional<std::string> DatabaseFile::make() const {
  if (!path) return std::nullopt;
  static std::mutex mutex;
  static bool has_warned = false;
  const std::scoped_lock lock(mutex);

  std::error_code error = create(*path);
  if (is_default && forbids_writing(error)) {
    if (!std::exchange(has_warned, true)) {
      tell_user("warning: the default stores are in memory, and last only as long as this container: write to " +
                fs::path(*path).parent_path().string() + ": " + error.message());
    }
    return std::nullopt;
  }
  if (error) throw Error(Code::FailedPrecondition, "create " + *path + ": " + error.message());
  if (fs::is_regular_file(*path, error)) return path;
  throw Error(Code::FailedPrecondition, "open " + *path + ": it is not a regular file");
}

bool try_log(sqlite3* connection, const std::string& path) {
  try {
    if (is_fit_for_log(path)) until_unlocked([&] { run_sqlite(connection, kUseLog); });
  } catch (const Error&) {
    // A file that cannot be written can still be read. Any other fault shows below.
  }
  bool is_logged = false;
  until_unlocked([&] { is_logged = has_log(connection); });
  return is_logged;
}

}  // namespace wherry::spin
