#include "component_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <limits>

#include "lend.h"

namespace wherry {
namespace {

using Last = GuestFiles::Last;
using Place = GuestFiles::Place;

int errno_of(long result) { return result < 0 ? errno : 0; }

int hand_over(GuestFiles::Opened opened, bool readable, bool writable, bridge::OpenFile* file) {
  if (opened.error != 0) return opened.error;
  *file = {.fd = opened.fd.release(),
           .is_folder = S_ISDIR(opened.type),
           .readable = readable,
           .writable = writable,
           .read_only = opened.read_only};
  return 0;
}

// WASI's nanoseconds may amount to seconds. The kernel caps a time that its file system cannot hold, and so does this.
timespec timespec_of(bridge::NewTime time) {
  constexpr std::uint32_t kSecond = 1'000'000'000;
  if (time.change != bridge::TimeChange::Set)
    return {0, time.change == bridge::TimeChange::Now ? UTIME_NOW : UTIME_OMIT};
  const std::int64_t carried = time.nanoseconds / kSecond;
  const std::int64_t latest = std::numeric_limits<std::int64_t>::max() - carried;
  return {std::min(time.seconds, latest) + carried, time.nanoseconds % kSecond};
}

}  // namespace

std::vector<bridge::Preopen> ComponentFiles::preopens() const {
  std::vector<bridge::Preopen> lent;
  for (const GuestFiles::Folder& folder : files_.preopens()) {
    const bridge::OpenFile file{.fd = folder.fd.get(),
                                .is_folder = true,
                                .readable = true,
                                .writable = !folder.read_only,
                                .read_only = folder.read_only};
    lent.push_back({bridge::lend_text(folder.name), file});
  }
  return lent;
}

GuestFiles::Start ComponentFiles::start_of(Path path) const {
  const auto is_this_top = [&](const GuestFiles::Folder& each) { return each.is_top && each.fd.get() == path.folder; };
  return {path.folder, std::ranges::any_of(files_.preopens(), is_this_top)};
}

GuestFiles::Opened ComponentFiles::open_with(Path path, int flags) const {
  GuestFiles::Opened found = files_.open(start_of(path), path.text, path.follow ? flags : flags | O_NOFOLLOW);
  if (!substitute_ || !S_ISREG(found.type)) return found;
  return substitute_(std::move(found), (flags & O_PATH) == 0);
}

Place ComponentFiles::place_to_change(Path path, Last last) const {
  Place place = files_.locate(start_of(path), path.text, last);
  if (place.error == 0 && place.read_only) place.error = EROFS;
  return place;
}

int ComponentFiles::open(Path path, bridge::OpenRequest request, bridge::OpenFile* file) const {
  if (request.directory && (request.create || request.exclusive || request.truncate)) return EINVAL;
  const bool reads = request.read || !request.write;
  const bool writes = request.write || request.create || request.truncate;
  int flags = O_RDONLY;
  if (writes) flags = reads ? O_RDWR : O_WRONLY;
  if (request.create) flags |= request.exclusive ? O_CREAT | O_EXCL : O_CREAT;
  if (request.directory) flags |= O_DIRECTORY;
  if (request.truncate) flags |= O_TRUNC;
  if (request.sync) flags |= O_SYNC;
  return hand_over(open_with(path, flags), reads, writes, file);
}

int ComponentFiles::inspect(Path path, bridge::OpenFile* file) const {
  return hand_over(open_with(path, O_PATH), false, false, file);
}

int ComponentFiles::read_link(Path path, bridge::Sink<bridge::Text> target) const {
  const GuestFiles::Opened found = open_with(path, O_PATH | O_NOFOLLOW);
  if (found.error != 0) return found.error;
  if (!S_ISLNK(found.type)) return EINVAL;
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlinkat(found.fd.get(), "", buffer.data(), buffer.size());
  if (size < 0) return errno;
  target({buffer.data(), static_cast<std::size_t>(size)});
  return 0;
}

int ComponentFiles::make_folder(Path path) const {
  const Place place = place_to_change(path);
  // `mkdir -p` starts at the top, and goes on only after this error.
  if (place.error == EROFS && open_with(path, O_PATH).error == 0) return EEXIST;
  return place.error != 0 ? place.error : errno_of(::mkdirat(place.folder.get(), place.name.c_str(), 0777));
}

int ComponentFiles::remove_folder(Path path) const {
  // The kernel calls `link/` no folder, wherever it leads. WASI wants to hear when that is out of bounds.
  if (std::string_view(path.text).ends_with('/') && open_with(path, O_PATH).error == EPERM) return EPERM;
  const Place place = place_to_change(path);
  return place.error != 0 ? place.error : errno_of(::unlinkat(place.folder.get(), place.name.c_str(), AT_REMOVEDIR));
}

int ComponentFiles::remove_file(Path path) const {
  const Place place = place_to_change(path);
  return place.error != 0 ? place.error : errno_of(::unlinkat(place.folder.get(), place.name.c_str(), 0));
}

int ComponentFiles::rename(Path from, Path to) const {
  const Place source = place_to_change(from);
  const Place target = place_to_change(to);
  if (source.error != 0 || target.error != 0) return source.error != 0 ? source.error : target.error;
  return errno_of(::renameat(source.folder.get(), source.name.c_str(), target.folder.get(), target.name.c_str()));
}

// The source must be writable too, or its new name would be a way to write to it.
int ComponentFiles::link(Path from, Path to) const {
  const Place source = place_to_change(from, from.follow ? Last::Follow : Last::NoFollow);
  const Place target = place_to_change(to);
  if (source.error != 0 || target.error != 0) return source.error != 0 ? source.error : target.error;
  return errno_of(::linkat(source.folder.get(), source.name.c_str(), target.folder.get(), target.name.c_str(), 0));
}

// WASI lets a guest follow a link to an absolute path, but not make one.
int ComponentFiles::symlink(std::string_view target, Path path) const {
  if (target.find('\0') != std::string_view::npos) return EINVAL;
  if (target.starts_with('/')) return EPERM;
  const Place place = place_to_change(path);
  if (place.error != 0) return place.error;
  return errno_of(::symlinkat(std::string(target).c_str(), place.folder.get(), place.name.c_str()));
}

int ComponentFiles::set_times_at(Path path, NewTime accessed, NewTime modified) const {
  const Place place = place_to_change(path, path.follow ? Last::Follow : Last::NoFollow);
  if (place.error != 0) return place.error;
  const std::array times{timespec_of(accessed), timespec_of(modified)};
  return errno_of(::utimensat(place.folder.get(), place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
}

int ComponentFiles::set_times(int fd, bool read_only, NewTime accessed, NewTime modified) const {
  const std::array times{timespec_of(accessed), timespec_of(modified)};
  return read_only ? EROFS : errno_of(::futimens(fd, times.data()));
}

}  // namespace wherry
