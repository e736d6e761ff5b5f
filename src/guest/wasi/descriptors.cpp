#include "guest/wasi/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "guest/wasi/errors.h"

namespace wherry::wasi {

int open_flags_of(std::uint32_t fdflags) {
  const auto given = [fdflags](std::uint16_t flag, int meaning) { return (fdflags & flag) != 0 ? meaning : 0; };
  return given(kAppend, O_APPEND) | given(kSyncData, O_DSYNC) | given(kNonBlocking, O_NONBLOCK) |
         given(kSyncReads, O_RSYNC) | given(kSyncAll, O_SYNC);
}

Descriptors::Descriptors(const GuestFiles& files) {
  add({.fd = STDIN_FILENO, .can_read = true, .read_only = true});
  add({.fd = STDOUT_FILENO, .can_write = true, .read_only = true});
  add({.fd = STDERR_FILENO, .can_write = true, .read_only = true});
  for (const GuestFiles::Folder& folder : files.preopens()) {
    add({.fd = folder.fd.get(), .type = S_IFDIR, .read_only = folder.read_only, .preopen = &folder});
  }
}

OpenFile* Descriptors::find(std::uint32_t number) {
  return number < table_.size() && table_[number] ? &*table_[number] : nullptr;
}

OpenFile& Descriptors::get(std::uint32_t number) {
  OpenFile* found = find(number);
  if (found == nullptr) throw Refusal{EBADF};
  return *found;
}

OpenFile& Descriptors::folder(std::uint32_t number) {
  if (!S_ISDIR(get(number).type)) throw Refusal{ENOTDIR};
  return get(number);
}

OpenFile& Descriptors::socket(std::uint32_t number) {
  if (!S_ISSOCK(get(number).type)) throw Refusal{ENOTSOCK};
  return get(number);
}

OpenFile& Descriptors::file(std::uint32_t number) {
  if (S_ISDIR(get(number).type)) throw Refusal{EISDIR};
  return get(number);
}

OpenFile Descriptors::remove(std::uint32_t number) {
  OpenFile removed = std::move(get(number));
  table_[number].reset();
  free_.push(number);
  return removed;
}

std::uint32_t Descriptors::add(OpenFile file) {
  if (free_.empty()) {
    table_.emplace_back(std::move(file));
    return table_.size() - 1;
  }
  const std::uint32_t number = free_.top();
  free_.pop();
  table_[number] = std::move(file);
  return number;
}

}  // namespace wherry::wasi
