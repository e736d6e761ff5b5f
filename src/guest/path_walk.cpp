#include "guest/path_walk.h"

#include <array>
#include <climits>

#include "guest/kernel_files.h"
#include "sys/text.h"

namespace wherry {
namespace {

using Last = GuestFiles::Last;
using Place = GuestFiles::Place;

constexpr int kMostLinks = 40;

// Equal to no real folder's if it cannot be read.
FolderIdentity identity_of(int fd) {
  struct statx status{};
  ::statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status);
  return {status.stx_mnt_id, status.stx_ino, std::uint64_t{status.stx_dev_major} << 32U | status.stx_dev_minor};
}

Fd look_at(int folder, const char* name) { return Fd(::openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)); }

}  // namespace

class PathWalker::Walk {
 public:
  Walk(const PathWalker& walker, int start, Last last)
      : walker_(walker), folder_(::fcntl(start, F_DUPFD_CLOEXEC, 0)), last_(last) {}

  Place along(std::string_view path) {
    if (!folder_) return {errno};
    push_names(path);
    int error = 0;
    while (error == 0 && !pending_.empty()) {
      const std::string name = std::move(pending_.back());
      pending_.pop_back();
      error = take(name);
    }
    // Outside the preopens, even the kind of an error would tell the guest what is there.
    const std::optional<bool> read_only = walker_.is_read_only(folder_.get());
    if (!read_only) return {EPERM};
    if (error != 0) return {error};
    return {0, std::move(folder_), std::move(leaf_), *read_only || names_read_only_preopen_};
  }

 private:
  // `pending_` is a stack, so the first name goes on last.
  void push_names(std::string_view path) {
    if (pending_.empty() && path.ends_with('/')) ends_in_slash_ = true;
    const auto names = split(path, '/');
    pending_.insert(pending_.end(), names.rbegin(), names.rend());
  }

  int take(const std::string& name) {
    if (name == ".") return 0;
    if (name == "..") return climb();

    const bool is_leaf = pending_.empty() && (last_ == Last::Entry || !ends_in_slash_);
    Fd child = look_at(folder_.get(), name.c_str());
    struct stat status{};
    if (!child || ::fstat(child.get(), &status) != 0) {
      if (!is_leaf || errno != ENOENT) return errno;
      return end_at(name);
    }
    if (is_kernel_file(child.get(), status)) return EPERM;
    if (S_ISLNK(status.st_mode) && (!is_leaf || last_ == Last::Follow)) return follow(child.get());
    if (!is_leaf) return S_ISDIR(status.st_mode) ? enter(std::move(child)) : ENOTDIR;

    // A preopen is inside itself, although the folder that lists it may be outside every one.
    const std::optional<bool> preopen = walker_.is_read_only_preopen(identity_of(child.get()));
    if (preopen && last_ != Last::Entry) return enter(std::move(child));
    names_read_only_preopen_ = preopen.value_or(false);
    return end_at(name);
  }

  // With an entry the kernel applies a final slash's rules itself, and follows no link for it.
  int end_at(const std::string& name) {
    leaf_ = ends_in_slash_ ? name + "/" : name;
    return 0;
  }

  int enter(Fd child) {
    folder_ = std::move(child);
    ++depth_;
    has_just_entered_ = true;
    return 0;
  }

  int climb() {
    if (links_ == 0 && --depth_ < 0) return EPERM;
    // Going in and out of a folder beyond the preopens would show that it exists.
    if (std::exchange(has_just_entered_, false) && !walker_.is_read_only(folder_.get())) return EPERM;
    if (identity_of(folder_.get()) == walker_.root_identity_) return 0;
    return move_to(look_at(folder_.get(), ".."));
  }

  int follow(int link) {
    if (++links_ > kMostLinks) return ELOOP;
    std::array<char, PATH_MAX> buffer;
    const ssize_t size = ::readlinkat(link, "", buffer.data(), buffer.size());
    if (size < 0) return errno;
    const std::string_view target(buffer.data(), size);
    push_names(target);
    if (!target.starts_with('/')) return 0;
    has_just_entered_ = false;
    return move_to(look_at(walker_.root_, "."));
  }

  int move_to(Fd folder) {
    if (!folder) return errno;
    folder_ = std::move(folder);
    return 0;
  }

  const PathWalker& walker_;
  Fd folder_;
  Last last_;
  std::vector<std::string> pending_;
  std::string leaf_ = ".";
  int depth_ = 0;  // Beneath the start. It counts only until the first link.
  int links_ = 0;
  bool ends_in_slash_ = false;
  bool has_just_entered_ = false;
  bool names_read_only_preopen_ = false;
};

PathWalker::PathWalker(int root, const std::vector<GuestFiles::Folder>& preopens)
    : root_(root), root_identity_(identity_of(root)) {
  for (const auto& preopen : preopens) preopens_.emplace_back(identity_of(preopen.fd.get()), preopen.read_only);
}

Place PathWalker::walk(int start, std::string_view path, Last last) const {
  return Walk(*this, start, last).along(path);
}

// Links can give one folder two names, and then read-only wins.
std::optional<bool> PathWalker::is_read_only_preopen(const FolderIdentity& folder) const {
  std::optional<bool> found;
  for (const auto& [identity, read_only] : preopens_) {
    if (identity == folder) found = found.value_or(false) || read_only;
  }
  return found;
}

// It asks where the folder is now, not how it was reached, so no rename during a walk can fool it.
std::optional<bool> PathWalker::is_read_only(int folder) const {
  Fd above;
  for (FolderIdentity identity = identity_of(folder);;) {
    if (const auto read_only = is_read_only_preopen(identity)) return read_only;
    if (identity == root_identity_) return std::nullopt;
    above = look_at(above ? above.get() : folder, "..");
    if (!above) return std::nullopt;
    const FolderIdentity below = std::exchange(identity, identity_of(above.get()));
    if (identity == below) return std::nullopt;
  }
}

}  // namespace wherry
