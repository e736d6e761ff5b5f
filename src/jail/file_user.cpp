#include "jail/file_user.h"

#include <sys/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <future>

#include "jail/capabilities.h"
#include "jail/selinux_label.h"
#include "sys/fail.h"
#include "sys/files.h"
#include "sys/root_view.h"

namespace wherry {
namespace {

constexpr std::uint64_t kReadingCapabilities = (1U << CAP_DAC_OVERRIDE) | (1U << CAP_DAC_READ_SEARCH);
constexpr std::uint32_t kNoId = -1;
constexpr std::uint32_t kStranger = kNoId - 1;

// Changes the calling thread's rights. Groups and capabilities are set by the raw calls, since the C library's would
// change every thread.
class BorrowedRights {
 public:
  BorrowedRights() : own_{file_uid(), file_gid(), {}, 0} {
    own_.groups.resize(check(::getgroups(0, nullptr), "count the groups"));
    check(::getgroups(static_cast<int>(own_.groups.size()), own_.groups.data()), "read the groups");
    check(::syscall(SYS_capget, &header_, sets_.data()), "read the capabilities");
    own_.capabilities = (std::uint64_t{sets_[1].effective} << 32U) | sets_[0].effective;
  }

  bool give_back() noexcept {
    if (!set_effective(own_.capabilities) || !take(own_)) return false;
    // The kernel turns core dumps off when an id changes.
    if (is_dumpable_) ::prctl(PR_SET_DUMPABLE, 1);
    return true;
  }

  // A change of user changes the capabilities too, so they come last.
  bool take(const FileRights& rights) noexcept {
    if (::syscall(SYS_setgroups, rights.groups.size(), rights.groups.data()) != 0) return false;
    ::setfsgid(rights.gid);
    ::setfsuid(rights.uid);
    errno = EPERM;
    return file_gid() == rights.gid && file_uid() == rights.uid && set_effective(rights.capabilities);
  }

 private:
  // These calls report no failure, but always return the id that held before.
  static std::uint32_t file_uid() { return ::setfsuid(kNoId); }
  static std::uint32_t file_gid() { return ::setfsgid(kNoId); }

  static bool started_dumpable() {
    static const bool dumpable = ::prctl(PR_GET_DUMPABLE) == 1;
    return dumpable;
  }

  bool set_effective(std::uint64_t capabilities) noexcept {
    sets_[0].effective = static_cast<std::uint32_t>(capabilities);
    sets_[1].effective = static_cast<std::uint32_t>(capabilities >> 32U);
    return ::syscall(SYS_capset, &header_, sets_.data()) == 0;
  }

  FileRights own_;
  __user_cap_header_struct header_{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets_{};
  bool is_dumpable_ = started_dumpable();
};

bool is_mapped(const std::vector<IdMapping>& ranges, std::uint32_t id) {
  return ranges.empty() || std::ranges::any_of(ranges, [&](const IdMapping& range) {
           return id >= range.host_id && id - range.host_id < range.size;
         });
}

FileRights rights_of(const Spec& spec, const ProcessSpec& process) {
  const auto& [uids, gids] = spec.mappings;
  const bool has_user_namespace = spec.find_namespace("user") != nullptr;
  // It joins a namespace without saying who it is there, so it gets what everybody may read.
  if (has_user_namespace && (uids.empty() || gids.empty())) return {kStranger, kStranger, {}, 0};

  FileRights rights{host_id(uids, process.uid), host_id(gids, process.gid), {}, 0};
  for (const auto group : process.additional_gids) rights.groups.push_back(host_id(gids, group));
  rights.capabilities = capabilities_after_exec(process, held_capabilities()).permitted & kReadingCapabilities;
  return rights;
}

// Most containers run as this root.
bool reads_like_the_shim(const FileRights& rights) {
  return rights.uid == 0 && rights.gid == 0 && (rights.capabilities & kReadingCapabilities) != 0;
}

}  // namespace

FileUser::FileUser(const Spec& spec, const ProcessSpec& process)
    : mappings_(spec.mappings), rights_(rights_of(spec, process)), selinux_label_(process.selinux_label) {}

// In a user namespace they count only for files whose user and group it maps. The kernel cannot be asked, since a
// process with threads cannot enter one.
bool FileUser::capabilities_reach(int file) const {
  if (mappings_.uids.empty()) return true;
  const struct stat status = stat_of(file);
  return is_mapped(mappings_.uids, status.st_uid) && is_mapped(mappings_.gids, status.st_gid);
}

void FileUser::isolate(const std::function<void()>& lookup) const {
  const bool keeps_its_rights = mappings_.uids.empty() && reads_like_the_shim(rights_);
  std::async(keeps_its_rights ? std::launch::deferred : std::launch::async, lookup).get();
}

Fd FileUser::operator()(int folder, const std::string& name, int flags) const {
  require_label_may_read(selinux_label_, folder);
  FileRights rights = rights_;
  if (!capabilities_reach(folder)) rights.capabilities = 0;
  if (reads_like_the_shim(rights)) return open_as_caller(folder, name, flags);
  const std::string path = name.empty() ? fd_path(folder) : name;

  BorrowedRights thread;
  if (!thread.take(rights)) fail_errno("act as the container's user");
  Fd file(::openat(folder, path.c_str(), flags | O_CLOEXEC));
  const int error = errno;
  if (!thread.give_back()) fail_errno("stop acting as the container's user");
  errno = error;
  if (file || (!name.empty() && (errno == ENOENT || errno == ENOTDIR))) return file;
  if (errno == EACCES) fail(Code::PermissionDenied, "open {}: permission denied", quote(path));
  fail_errno("open {} in the container", name.empty() ? "the command's file" : quote(name));
}

}  // namespace wherry
