#include <linux/openat2.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

#include "guest/kernel_files.h"
#include "guest/path_walk.h"
#include "guest/working_directory.h"
#include "sys/fail.h"
#include "sys/root_view.h"
#include "wherry/guest_files.h"

namespace wherry {
namespace {

using Folder = GuestFiles::Folder;
using Opened = GuestFiles::Opened;

constexpr mode_t kNewFileMode = 0666;

std::vector<Folder> open_preopens(const RootView& root, const std::vector<Preopen>& preopens) {
  std::vector<Folder> folders;
  for (const Preopen& preopen : preopens) {
    const Fd found = root.resolve(preopen.path).fd;
    if (!found) throw_errno(ENOENT, "preopen " + preopen.path);
    const int fd = ::openat(found.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folders.push_back(
        {preopen.path, Fd(check(fd, "preopen {}", preopen.path)), preopen.read_only, preopen.path == "/"});
  }
  return folders;
}

std::vector<Folder> as_only_preopen(const Fd& folder) {
  std::vector<Folder> folders;
  if (folder) folders.push_back({"/", open_at(folder.get(), ".", O_RDONLY | O_DIRECTORY), true, true});
  return folders;
}

int fault_of(std::string_view path) {
  if (path.empty()) return ENOENT;
  if (path.size() >= PATH_MAX) return ENAMETOOLONG;
  if (path.find('\0') != std::string_view::npos) return EINVAL;
  return path.starts_with('/') ? EPERM : 0;
}

bool changes_files(int flags) { return (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0; }

Fd open_beneath(int folder, const std::string& path, int flags) {
  const open_how how{.flags = static_cast<unsigned>(flags),
                     .mode = (flags & O_CREAT) != 0 ? kNewFileMode : 0,
                     .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  return Fd(TEMP_FAILURE_RETRY(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
}

// The path left its folder, raced with a rename, or met a seccomp profile that is older than openat2.
bool calls_for_a_walk(int error) { return error == EXDEV || error == EAGAIN || error == ENOSYS || error == EPERM; }

Opened described(Fd fd, bool read_only) {
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) return {errno};
  if (is_kernel_file(fd.get(), status)) return {EPERM};
  return {0, std::move(fd), status.st_mode & S_IFMT, read_only};
}

}  // namespace

class GuestFiles::State {
 public:
  State(const RuntimeContext& context, const std::string& root_path)
      : root_(open_file(root_path, O_PATH | O_DIRECTORY)),
        preopens_(open_preopens(RootView(duplicate(root_.get())), context.options().preopens)),
        walker_(root_.get(), preopens_),
        cwd_(context) {
    const auto read_only = static_cast<std::size_t>(std::ranges::count(preopens_, true, &Folder::read_only));
    if (read_only == 0 || read_only == preopens_.size()) read_only_everywhere_ = read_only != 0;
    if (cwd_.is_guessed() && std::ranges::none_of(preopens_, &Folder::is_top)) offer_as_top(context.cwd());
  }

  explicit State(Fd only_folder)
      : root_(std::move(only_folder)),
        preopens_(as_only_preopen(root_)),
        walker_(root_.get(), preopens_),
        read_only_everywhere_(true) {}

  const std::vector<Folder>& preopens() const { return preopens_; }
  void take_paths_literally() { cwd_.stop_guessing(); }

  Opened open(Start start, std::string_view given, int flags) {
    if (const int fault = fault_of(given)) return {fault};
    const std::string path = meant_path(start, given);
    const bool only_looks = (flags & O_PATH) != 0;
    flags |= only_looks ? O_CLOEXEC : O_CLOEXEC | O_NOCTTY;

    const bool needs_place = read_only_everywhere_ ? *read_only_everywhere_ && changes_files(flags) : !only_looks;
    if (!needs_place) {
      Fd fd = open_beneath(start.folder, path, flags);
      if (fd || !calls_for_a_walk(errno)) return described(std::move(fd), read_only_everywhere_.value_or(true));
    }
    const bool follows = (flags & O_NOFOLLOW) == 0 && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    const Place place = walker_.walk(start.folder, path, follows ? Last::Follow : Last::NoFollow);
    if (place.error != 0) return {place.error};
    if (place.read_only && changes_files(flags)) return {EROFS};
    const int fd =
        TEMP_FAILURE_RETRY(::openat(place.folder.get(), place.name.c_str(), flags | O_NOFOLLOW, kNewFileMode));
    return described(Fd(fd), place.read_only);
  }

  Place locate(Start start, std::string_view given, Last last) {
    if (const int fault = fault_of(given)) return {fault};
    return walker_.walk(start.folder, meant_path(start, given), last);
  }

 private:
  std::string meant_path(Start start, std::string_view given) {
    std::optional<std::string> redirected = start.is_top ? cwd_.redirect(start.folder, given) : std::nullopt;
    return redirected ? std::move(*redirected) : std::string(given);
  }

  // With no `/`, wasi-libc would have nowhere to send a relative path.
  void offer_as_top(const std::string& cwd) {
    const Fd found = RootView(duplicate(root_.get())).resolve(cwd).fd;
    const std::optional<bool> read_only = found ? walker_.is_read_only(found.get()) : std::nullopt;
    if (!read_only) return;
    Fd folder(::openat(found.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder) preopens_.push_back({".", std::move(folder), *read_only});
  }

  Fd root_;
  std::vector<Folder> preopens_;
  PathWalker walker_;
  WorkingDirectory cwd_;
  std::optional<bool> read_only_everywhere_;  // Unset when the preopens differ.
};

GuestFiles::GuestFiles(const RuntimeContext& context, const std::string& root)
    : state_(std::make_unique<State>(context, root)) {}

GuestFiles::GuestFiles(Fd only_folder) : state_(std::make_unique<State>(std::move(only_folder))) {}

GuestFiles::~GuestFiles() = default;

const std::vector<Folder>& GuestFiles::preopens() const { return state_->preopens(); }

Opened GuestFiles::open(Start start, std::string_view path, int flags) const {
  return state_->open(start, path, flags);
}

GuestFiles::Place GuestFiles::locate(Start start, std::string_view path, Last last) const {
  return state_->locate(start, path, last);
}

void GuestFiles::take_paths_literally() const { state_->take_paths_literally(); }

}  // namespace wherry
