// What a guest does with a descriptor.
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "guest/wasi/call.h"
#include "guest/wasi/file_status.h"

namespace wherry::wasi {
namespace {

// The rights that are reported, as Wasmtime reports them. The kernel and the preopens decide what is really allowed.
constexpr u64 kEveryRight = (u64{1} << 30U) - 1;
constexpr u64 kRightsToSeek = (1U << 2U) | (1U << 5U);
constexpr u64 kRightsOfSockets = 3U << 28U;
constexpr u64 kRightsOnPaths = (0xfffU << 9U) | (7U << 24U);
constexpr u64 kRightToTruncateByPath = 1U << 19U;
constexpr u64 kRightsToStatAndSetTimes = (1U << 21U) | (1U << 23U);
constexpr u64 kRightsOfFolders = (kRightsOnPaths & ~kRightToTruncateByPath) | kRightsToStatAndSetTimes;
constexpr u64 kRightsOfFiles = kEveryRight & ~kRightsOnPaths & ~kRightsOfSockets;

// Others share the standard streams' flags, so the guest's O_NONBLOCK is not passed on to them.
bool would_block(const OpenFile& file, short event) {
  pollfd stream{file.fd, event, 0};
  return file.is_standard_stream() && (file.flags & kNonBlocking) != 0 && ::poll(&stream, 1, 0) == 0;
}

template <bool Writes>
Errno transfer(Call& call, u32 fd, u32 pieces_at, u32 count, std::optional<off_t> offset, u32 result_at) {
  const OpenFile& file = call.descriptors.file(fd);
  if (!(Writes ? file.can_write : file.can_read)) return EBADF;
  const Slot<u32> result = call.memory.slot<u32>(result_at);
  const std::span<iovec> pieces = call.memory.pieces(pieces_at, count);
  if (would_block(file, Writes ? POLLOUT : POLLIN)) return EAGAIN;

  const auto attempt = [&] {
    const int size = static_cast<int>(pieces.size());
    if (offset) return (Writes ? ::pwritev : ::preadv)(file.fd, pieces.data(), size, *offset);
    if (size != 1) return (Writes ? ::writev : ::readv)(file.fd, pieces.data(), size);
    const iovec only = pieces.front();
    return Writes ? ::write(file.fd, only.iov_base, only.iov_len) : ::read(file.fd, only.iov_base, only.iov_len);
  };
  const ssize_t done = TEMP_FAILURE_RETRY(attempt());
  if (done < 0) return errno;
  result.set(done);
  return 0;
}

template <bool Writes>
Errno transfer_next(Call& call, u32 fd, u32 pieces_at, u32 count, u32 result_at) {
  return transfer<Writes>(call, fd, pieces_at, count, std::nullopt, result_at);
}

template <bool Writes>
Errno transfer_at(Call& call, u32 fd, u32 pieces_at, u32 count, u64 offset, u32 result_at) {
  return transfer<Writes>(call, fd, pieces_at, count, static_cast<off_t>(offset), result_at);
}

Errno seek(Call& call, u32 fd, off_t offset, int whence, u32 result_at) {
  const OpenFile& file = call.descriptors.file(fd);
  if (file.is_standard_stream()) return ESPIPE;
  const Slot<u64> result = call.memory.slot<u64>(result_at);
  const off_t position = ::lseek(file.fd, offset, whence);
  if (position < 0) return errno;
  result.set(position);
  return 0;
}

Errno fd_seek(Call& call, u32 fd, u64 offset, u32 whence, u32 result_at) {
  const auto origins =
      call.is_unstable ? std::array{SEEK_CUR, SEEK_END, SEEK_SET} : std::array{SEEK_SET, SEEK_CUR, SEEK_END};
  if (whence >= origins.size()) return EINVAL;
  return seek(call, fd, static_cast<off_t>(offset), origins.at(whence), result_at);
}

Errno fd_tell(Call& call, u32 fd, u32 result_at) { return seek(call, fd, 0, SEEK_CUR, result_at); }

// A network file system may report a failed write only now.
Errno fd_close(Call& call, u32 fd) {
  OpenFile file = call.descriptors.remove(fd);
  return file.owner && ::close(file.owner.release()) != 0 && errno != EINTR ? errno : 0;
}

Errno fd_renumber(Call& call, u32 from, u32 to) {
  OpenFile& target = call.descriptors.get(to);
  if (from != to) target = call.descriptors.remove(from);
  return 0;
}

Errno fd_sync(Call& call, u32 fd) { return errno_of(::fsync(call.descriptors.get(fd).fd)); }

Errno fd_datasync(Call& call, u32 fd) { return errno_of(::fdatasync(call.descriptors.get(fd).fd)); }

Errno fd_advise(Call& call, u32 fd, u64 offset, u64 size, u32 advice) {
  constexpr std::array kAdvice{POSIX_FADV_NORMAL,   POSIX_FADV_SEQUENTIAL, POSIX_FADV_RANDOM,
                               POSIX_FADV_WILLNEED, POSIX_FADV_DONTNEED,   POSIX_FADV_NOREUSE};
  if (advice >= kAdvice.size()) return EINVAL;
  return ::posix_fadvise(call.descriptors.file(fd).fd, static_cast<off_t>(offset), static_cast<off_t>(size),
                         kAdvice.at(advice));
}

// Through a standard stream, a guest could otherwise cut or grow a log file of the node.
int resizable(Call& call, u32 fd) {
  const OpenFile& file = call.descriptors.file(fd);
  if (file.is_standard_stream()) throw Refusal{EBADF};
  return file.fd;
}

Errno fd_allocate(Call& call, u32 fd, u64 offset, u64 size) {
  return ::posix_fallocate(resizable(call, fd), static_cast<off_t>(offset), static_cast<off_t>(size));
}

Errno fd_filestat_set_size(Call& call, u32 fd, u64 size) {
  return errno_of(::ftruncate(resizable(call, fd), static_cast<off_t>(size)));
}

Errno fd_filestat_set_times(Call& call, u32 fd, u64 accessed, u64 modified, u32 flags) {
  const OpenFile& file = call.descriptors.get(fd);
  const auto times = times_of(accessed, modified, flags);
  return file.read_only ? EROFS : errno_of(::futimens(file.fd, times.data()));
}

Errno fd_filestat_get(Call& call, u32 fd, u32 result_at) {
  return write_status(call, call.descriptors.get(fd).fd, result_at);
}

// To wasi-libc, a terminal is a character device that cannot seek.
std::uint8_t described_type(const OpenFile& file) {
  if (file.is_standard_stream()) return ::isatty(file.fd) != 0 ? kCharacterDevice : kUnknownType;
  int kind = 0;
  socklen_t size = sizeof kind;
  if (S_ISSOCK(file.type)) ::getsockopt(file.fd, SOL_SOCKET, SO_TYPE, &kind, &size);
  return kind == SOCK_DGRAM ? kDatagramSocket : type_of(file.type);
}

u64 rights_of(const OpenFile& file) {
  if (S_ISDIR(file.type)) return kRightsOfFolders;
  u64 rights = kRightsOfFiles & ~(file.can_read ? 0 : kRightToRead) & ~(file.can_write ? 0 : kRightToWrite);
  if (file.is_standard_stream() || S_ISFIFO(file.type) || S_ISSOCK(file.type)) rights &= ~kRightsToSeek;
  return S_ISSOCK(file.type) ? rights | kRightsOfSockets : rights;
}

Errno fd_fdstat_get(Call& call, u32 fd, u32 result_at) {
  struct Description {
    std::uint16_t type;
    std::uint16_t flags;
    u32 padding;
    u64 rights;
    u64 inherited_rights;
  };
  const OpenFile& file = call.descriptors.get(fd);
  const u64 inherited = S_ISDIR(file.type) ? kRightsOfFolders | kRightsOfFiles : 0;
  call.memory.slot<Description>(result_at).set({described_type(file), file.flags, 0, rights_of(file), inherited});
  return 0;
}

// As with fcntl(2), how a file syncs is settled when it is opened.
Errno fd_fdstat_set_flags(Call& call, u32 fd, u32 flags) {
  constexpr std::uint16_t kChangeable = kAppend | kNonBlocking;
  OpenFile& file = call.descriptors.get(fd);
  if ((flags & ~kChangeable & ~file.flags) != 0) return ENOTSUP;
  if (!file.is_standard_stream() && ::fcntl(file.fd, F_SETFL, open_flags_of(flags)) != 0) return errno;
  file.flags = (file.flags & ~kChangeable) | (flags & kChangeable);
  return 0;
}

Errno fd_fdstat_set_rights(Call& call, u32 fd, u64 /*rights*/, u64 /*inherited_rights*/) {
  return call.descriptors.find(fd) == nullptr ? EBADF : ENOTSUP;
}

// Every guest counts up until this fails, so that must not take an exception.
const std::string* preopen_name(Call& call, u32 fd) {
  const OpenFile* file = call.descriptors.find(fd);
  return file != nullptr && file->preopen != nullptr ? &file->preopen->name : nullptr;
}

Errno fd_prestat_get(Call& call, u32 fd, u32 result_at) {
  constexpr u32 kFolder = 0;
  const std::string* name = preopen_name(call, fd);
  if (name == nullptr) return EBADF;
  call.memory.slot<std::array<u32, 2>>(result_at).set({kFolder, static_cast<u32>(name->size())});
  return 0;
}

Errno fd_prestat_dir_name(Call& call, u32 fd, u32 at, u32 size) {
  const std::string* name = preopen_name(call, fd);
  if (name == nullptr) return EBADF;
  if (size < name->size()) return ENAMETOOLONG;
  std::ranges::copy(*name, call.memory.bytes(at, name->size()).begin());
  return 0;
}

// A full buffer tells the guest that there is more, so the last entry is cut where the buffer ends.
Errno fd_readdir(Call& call, u32 fd, u32 at, u32 size, u64 cookie, u32 result_at) {
  struct Header {
    u64 next;
    u64 inode;
    u32 name_size;
    u32 type;
  };
  OpenFile& folder = call.descriptors.folder(fd);
  std::span<std::uint8_t> rest = call.memory.bytes(at, size);
  const auto append = [&rest](const void* data, std::size_t length) {
    length = std::min(length, rest.size());
    std::memcpy(rest.data(), data, length);
    rest = rest.subspan(length);
  };
  if (!folder.listing) folder.listing = std::make_unique<Listing>(folder.fd);
  folder.listing->start_at(cookie);
  while (const Listing::Entry* entry = rest.empty() ? nullptr : folder.listing->entry(cookie)) {
    const Header header{++cookie, entry->inode, static_cast<u32>(entry->name.size()), type_of(entry->type)};
    append(&header, sizeof header);
    append(entry->name.data(), entry->name.size());
  }
  call.memory.slot<u32>(result_at).set(size - rest.size());
  return 0;
}

constexpr std::array kRows{
    row<transfer_next<false>>("fd_read"),
    row<transfer_next<true>>("fd_write"),
    row<transfer_at<false>>("fd_pread"),
    row<transfer_at<true>>("fd_pwrite"),
    row<fd_seek>("fd_seek"),
    row<fd_tell>("fd_tell"),
    row<fd_close>("fd_close"),
    row<fd_renumber>("fd_renumber"),
    row<fd_sync>("fd_sync"),
    row<fd_datasync>("fd_datasync"),
    row<fd_advise>("fd_advise"),
    row<fd_allocate>("fd_allocate"),
    row<fd_filestat_set_size>("fd_filestat_set_size"),
    row<fd_filestat_set_times>("fd_filestat_set_times"),
    row<fd_filestat_get>("fd_filestat_get"),
    row<fd_fdstat_get>("fd_fdstat_get"),
    row<fd_fdstat_set_flags>("fd_fdstat_set_flags"),
    row<fd_fdstat_set_rights>("fd_fdstat_set_rights"),
    row<fd_prestat_get>("fd_prestat_get"),
    row<fd_prestat_dir_name>("fd_prestat_dir_name"),
    row<fd_readdir>("fd_readdir"),
};

}  // namespace

std::span<const Row> file_calls() { return kRows; }

}  // namespace wherry::wasi
