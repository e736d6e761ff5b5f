// What a guest does with a path. GuestFiles decides where it leads, and the kernel is then given a single name.
#include <fcntl.h>

#include <cstdio>

#include "guest/wasi/call.h"
#include "guest/wasi/file_status.h"

namespace wherry::wasi {
namespace {

using Last = GuestFiles::Last;
using Place = GuestFiles::Place;

constexpr u32 kFollowLinks = 1;

GuestFiles::Start start_of(Call& call, u32 fd) {
  const OpenFile& folder = call.descriptors.folder(fd);
  return {folder.fd, folder.preopen != nullptr && folder.preopen->is_top};
}

GuestFiles::Opened open(Call& call, u32 fd, u32 lookup, u32 path_at, u32 size, int flags) {
  if ((lookup & kFollowLinks) == 0) flags |= O_NOFOLLOW;
  return call.files.open(start_of(call, fd), call.memory.text(path_at, size), flags);
}

Place locate(Call& call, u32 fd, u32 path_at, u32 size, Last last) {
  return call.files.locate(start_of(call, fd), call.memory.text(path_at, size), last);
}

Place locate_to_change(Call& call, u32 fd, u32 path_at, u32 size, Last last = Last::Entry) {
  Place place = locate(call, fd, path_at, size, last);
  if (place.error == 0 && place.read_only) place.error = EROFS;
  return place;
}

Last last_of(u32 lookup) { return (lookup & kFollowLinks) != 0 ? Last::Follow : Last::NoFollow; }

// Only the rights to read and to write count. Go and Rust ask for many others that they never use, and the kernel
// would refuse a file that is merely being read.
Errno path_open(Call& call, u32 fd, u32 lookup, u32 path_at, u32 size, u32 oflags, u64 rights, u64 /*inherited*/,
                u32 fdflags, u32 result_at) {
  const Slot<u32> result = call.memory.slot<u32>(result_at);
  const bool reads = (rights & kRightToRead) != 0;
  const bool writes = (rights & kRightToWrite) != 0;
  const auto given = [oflags](u32 flag, int meaning) { return (oflags & flag) != 0 ? meaning : 0; };
  int flags = open_flags_of(fdflags) | given(1, O_CREAT) | given(2, O_DIRECTORY) | given(4, O_EXCL) | given(8, O_TRUNC);
  if (writes) flags |= reads ? O_RDWR : O_WRONLY;
  // Before Linux 6.4, this would make a file and then fail.
  if ((flags & O_CREAT) != 0 && (flags & O_DIRECTORY) != 0) return EINVAL;

  GuestFiles::Opened opened = open(call, fd, lookup, path_at, size, flags);
  if (opened.error != 0) return opened.error;
  result.set(call.descriptors.add({.fd = opened.fd.get(),
                                   .owner = std::move(opened.fd),
                                   .type = opened.type,
                                   .flags = static_cast<std::uint16_t>(fdflags),
                                   .can_read = reads || !writes,
                                   .can_write = writes,
                                   .read_only = opened.read_only}));
  return 0;
}

Errno path_filestat_get(Call& call, u32 fd, u32 lookup, u32 path_at, u32 size, u32 result_at) {
  const GuestFiles::Opened opened = open(call, fd, lookup, path_at, size, O_PATH);
  return opened.error != 0 ? opened.error : write_status(call, opened.fd.get(), result_at);
}

Errno path_readlink(Call& call, u32 fd, u32 path_at, u32 size, u32 at, u32 room, u32 result_at) {
  const GuestFiles::Opened link = open(call, fd, 0, path_at, size, O_PATH);
  if (link.error != 0) return link.error;
  if (!S_ISLNK(link.type)) return EINVAL;
  char* const target = reinterpret_cast<char*>(call.memory.bytes(at, room).data());
  const ssize_t length = room == 0 ? 0 : ::readlinkat(link.fd.get(), "", target, room);
  if (length < 0) return errno;
  call.memory.slot<u32>(result_at).set(length);
  return 0;
}

Errno path_filestat_set_times(Call& call, u32 fd, u32 lookup, u32 path_at, u32 size, u64 accessed, u64 modified,
                              u32 flags) {
  const auto times = times_of(accessed, modified, flags);
  const Place place = locate_to_change(call, fd, path_at, size, last_of(lookup));
  if (place.error != 0) return place.error;
  return errno_of(::utimensat(place.folder.get(), place.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW));
}

Errno path_create_directory(Call& call, u32 fd, u32 path_at, u32 size) {
  const Place place = locate(call, fd, path_at, size, Last::Entry);
  if (place.error != 0) return place.error;
  if (!place.read_only) return errno_of(::mkdirat(place.folder.get(), place.name.c_str(), 0777));
  // `mkdir -p` starts at the top, and goes on only after this error.
  return open(call, fd, 0, path_at, size, O_PATH).error == 0 ? EEXIST : EROFS;
}

template <int Flags>
Errno remove_entry(Call& call, u32 fd, u32 path_at, u32 size) {
  const Place place = locate_to_change(call, fd, path_at, size);
  return place.error != 0 ? place.error : errno_of(::unlinkat(place.folder.get(), place.name.c_str(), Flags));
}

Errno path_rename(Call& call, u32 from_fd, u32 from_at, u32 from_size, u32 to_fd, u32 to_at, u32 to_size) {
  const Place from = locate_to_change(call, from_fd, from_at, from_size);
  const Place to = locate_to_change(call, to_fd, to_at, to_size);
  if (from.error != 0 || to.error != 0) return from.error != 0 ? from.error : to.error;
  return errno_of(::renameat(from.folder.get(), from.name.c_str(), to.folder.get(), to.name.c_str()));
}

// The source must be writable too, or its new name would be a way to write to it.
Errno path_link(Call& call, u32 from_fd, u32 lookup, u32 from_at, u32 from_size, u32 to_fd, u32 to_at, u32 to_size) {
  const Place from = locate_to_change(call, from_fd, from_at, from_size, last_of(lookup));
  const Place to = locate_to_change(call, to_fd, to_at, to_size);
  if (from.error != 0 || to.error != 0) return from.error != 0 ? from.error : to.error;
  return errno_of(::linkat(from.folder.get(), from.name.c_str(), to.folder.get(), to.name.c_str(), 0));
}

// WASI lets a guest follow a link to an absolute path, but not make one.
Errno path_symlink(Call& call, u32 target_at, u32 target_size, u32 fd, u32 path_at, u32 size) {
  if (target_size >= PATH_MAX) return ENAMETOOLONG;
  const std::string target(call.memory.text(target_at, target_size));
  if (target.find('\0') != std::string::npos) return EINVAL;
  if (target.starts_with('/')) return EPERM;
  const Place place = locate_to_change(call, fd, path_at, size);
  return place.error != 0 ? place.error : errno_of(::symlinkat(target.c_str(), place.folder.get(), place.name.c_str()));
}

constexpr std::array kRows{
    row<path_open>("path_open"),
    row<path_filestat_get>("path_filestat_get"),
    row<path_readlink>("path_readlink"),
    row<path_filestat_set_times>("path_filestat_set_times"),
    row<path_create_directory>("path_create_directory"),
    row<remove_entry<AT_REMOVEDIR>>("path_remove_directory"),
    row<remove_entry<0>>("path_unlink_file"),
    row<path_rename>("path_rename"),
    row<path_link>("path_link"),
    row<path_symlink>("path_symlink"),
};

}  // namespace

std::span<const Row> path_calls() { return kRows; }

}  // namespace wherry::wasi
