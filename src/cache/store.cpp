#include "cache/store.h"

#include <algorithm>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/sha256.h"
#include "wherry/draft.h"
#include "wherry/log.h"

namespace wherry {
namespace {

std::string trailer(const std::string& name, std::size_t size) {
  return text("\nwherry1 {:020} {}", size, sha256(name));
}

void require_private(int folder, const std::string& path) {
  const struct stat status = stat_of(folder);
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Code::PermissionDenied, "{} belongs to another user, or others may write to it", path);
  }
}

}  // namespace

Store::Store(const std::string& folder) {
  const std::string path = folder + "/entries";
  entries_ = open_if_exists(AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!entries_) {
    make_dirs(path, 0700);
    entries_ = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  }
  require_private(entries_.get(), path);
}

std::optional<Blob> Store::find(const std::string& name) const {
  Fd file(::openat(entries_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  if (!file) return std::nullopt;
  const struct stat status = stat_of(file.get());
  const std::size_t trailer_size = trailer(name, 0).size();
  if (!S_ISREG(status.st_mode) || static_cast<std::size_t>(status.st_size) < trailer_size) return std::nullopt;
  const std::size_t size = status.st_size - trailer_size;
  if (read_at(file.get(), size, trailer_size) != trailer(name, size)) return std::nullopt;
  ::futimens(file.get(), nullptr);
  return Blob(file.release(), size);
}

void Store::publish(const std::string& name, const Blob& content, std::uint64_t capacity) const {
  const std::string ending = trailer(name, content.size());
  const std::uint64_t size = content.size() + ending.size();
  if (size > capacity) fail(Code::ResourceExhausted, "its {} bytes exceed cache_size", size);
  remove(name);
  prune(capacity - size);

  // Readable by all, since a jail in a user namespace may reopen it; the folder keeps everyone else out.
  Draft draft(text("{}/{}", fd_path(entries_.get()), name), 0444, name);
  check(::fchmod(draft.fd(), 0444), "set the mode of a cache entry");
  copy_bytes(content.fd(), draft.fd(), content.size());
  write_all(draft.fd(), ending, name);
  check(::fdatasync(draft.fd()), "sync {}", name);
  draft.commit();
}

void Store::remove(const std::string& name) const {
  if (::unlinkat(entries_.get(), name.c_str(), 0) != 0 && errno != ENOENT) fail_errno("remove {}", name);
}

std::vector<Store::Entry> Store::list() const {
  std::vector<Entry> entries;
  for (auto& name : list_dir(entries_.get())) {
    struct stat status{};
    if (::fstatat(entries_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
      continue;
    const auto used = std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec);
    entries.push_back(
        {std::move(name), static_cast<std::uint64_t>(status.st_size), std::chrono::system_clock::time_point(used)});
  }
  std::ranges::sort(entries, {}, &Entry::last_used);
  return entries;
}

std::vector<Store::Entry> Store::prune(std::uint64_t capacity) const {
  std::vector<Entry> entries = list();
  std::uint64_t total = 0;
  for (const auto& entry : entries) total += entry.size;
  std::size_t dropped = 0;
  for (; total > capacity; ++dropped) {
    remove(entries[dropped].name);
    total -= entries[dropped].size;
  }
  entries.resize(dropped);
  return entries;
}

std::optional<Store> try_open_store(const std::string& folder) {
  try {
    return Store(folder);
  } catch (const Error& error) {
    log(LogLevel::Warn, text("running without the compile cache: {}", error.what()));
    return std::nullopt;
  }
}

}  // namespace wherry
