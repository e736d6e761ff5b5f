#include "cache/store.h"

#include <algorithm>
#include <array>
#include <future>

#include "sys/fail.h"
#include "sys/files.h"
#include "sys/sha256.h"
#include "wherry/draft.h"
#include "wherry/log.h"

namespace wherry {
namespace {

constexpr std::size_t kDigestSize = 64;
constexpr std::size_t kLabelSize = 512;
constexpr std::size_t kWorthAThread = 1 << 20;

// The content's digest follows.
std::string trailer_start(const std::string& name, std::size_t size) {
  return text("\nwherry3 {:020} {} ", size, sha256(name));
}

std::size_t trailer_size(const std::string& name) { return trailer_start(name, 0).size() + kDigestSize; }

void require_private(int folder, const std::string& path) {
  const struct stat status = stat_of(folder);
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail(Code::PermissionDenied, "{} belongs to another user, or others may write to it", path);
  }
}

}  // namespace

Store::Store(const std::string& folder, std::string vouchers) : vouchers_(std::move(vouchers)) {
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
  const std::size_t ending_size = kLabelSize + trailer_size(name);
  if (!S_ISREG(status.st_mode) || std::cmp_less(status.st_size, ending_size)) return std::nullopt;
  const std::size_t size = status.st_size - ending_size;
  const std::string trailer = read_at(file.get(), size + kLabelSize, trailer_size(name));
  if (!trailer.starts_with(trailer_start(name, size))) return std::nullopt;
  Blob content(file.release(), size);
  if (!is_vouched_for(name, status.st_mtim) && !trailer.ends_with(sha256(content))) {
    log(LogLevel::Warn, text("the cache's entry {} is damaged", name));
    return std::nullopt;
  }
  note_use(name, content.fd());
  return content;
}

bool Store::is_vouched_for(const std::string& name, const timespec& modified) const {
  struct stat voucher{};
  return ::stat(text("{}/{}", vouchers_, name).c_str(), &voucher) == 0 && voucher.st_mtim.tv_sec == modified.tv_sec &&
         voucher.st_mtim.tv_nsec == modified.tv_nsec;
}

// The kernel's own "now" moves in ticks, so a write just after this could have the same one. If anything here fails,
// the entry is merely hashed again.
void Store::note_use(const std::string& name, int entry) const {
  std::array<timespec, 2> times{};
  ::clock_gettime(CLOCK_REALTIME, times.data());
  times[1] = times[0];
  ::futimens(entry, times.data());
  times[1] = stat_of(entry).st_mtim;

  const std::string voucher = text("{}/{}", vouchers_, name);
  if (::utimensat(AT_FDCWD, voucher.c_str(), times.data(), 0) == 0) return;
  for (const std::string& folder : {vouchers_.substr(0, vouchers_.rfind('/')), vouchers_})
    ::mkdir(folder.c_str(), 0700);
  ::futimens(Fd(::open(voucher.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)).get(), times.data());
}

void Store::publish(const std::string& name, const Blob& content, std::uint64_t capacity, std::string label) const {
  const std::uint64_t size = content.size() + kLabelSize + trailer_size(name);
  if (size > capacity) fail(Code::ResourceExhausted, "its {} bytes exceed cache_size", size);
  remove(name);
  prune(capacity - size);

  // Readable by all, since a jail in a user namespace may reopen it; the folder keeps everyone else out.
  Draft draft(text("{}/{}", fd_path(entries_.get()), name), 0444, name);
  check(::fchmod(draft.fd(), 0444), "set the mode of a cache entry");
  auto digest = std::async(content.size() < kWorthAThread ? std::launch::deferred : std::launch::async,
                           [&] { return sha256(content); });
  copy_bytes(content.fd(), draft.fd(), content.size());
  label.resize(kLabelSize);
  write_all(draft.fd(), label + trailer_start(name, content.size()) + digest.get(), name);
  note_use(name, draft.fd());
  draft.commit();
}

std::string Store::label_of(const std::string& name) const {
  const Fd file(::openat(entries_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const std::size_t ending_size = kLabelSize + trailer_size(name);
  if (!file || std::cmp_less(stat_of(file.get()).st_size, ending_size)) return "";
  const std::size_t size = stat_of(file.get()).st_size - ending_size;
  const std::string ending = read_at(file.get(), size, ending_size);
  return ending.find(trailer_start(name, size)) == kLabelSize
             ? ending.substr(0, std::min(ending.find('\0'), kLabelSize))
             : "";
}

void Store::remove(const std::string& name) const {
  if (::unlinkat(entries_.get(), name.c_str(), 0) != 0 && errno != ENOENT) fail_errno("remove {}", name);
  ::unlink(text("{}/{}", vouchers_, name).c_str());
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
