#include "config_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "named_files.h"
#include "wherry/error.h"

namespace wherry {
namespace {

constexpr std::size_t kLargestFolder = 4 << 20;
constexpr std::size_t kEntrySize = 128;  // What a name costs, about.

// Editors add a byte-order mark and a last line break. A value of several lines, such as a certificate, keeps its own.
std::string as_meant(std::string_view contents) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (contents.starts_with(kByteOrderMark)) contents.remove_prefix(kByteOrderMark.size());
  if (contents.ends_with('\n') && contents.find('\n') == contents.size() - 1) {
    contents.remove_suffix(contents.ends_with("\r\n") ? 2 : 1);
  }
  return std::string(contents);
}

// kubelet changes all of a volume's files at once, by pointing this link elsewhere. Other folders have none.
std::string version_of(int folder) {
  std::array<char, NAME_MAX> target{};
  const ssize_t size = ::readlinkat(folder, "..data", target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

[[noreturn]] void fail(const std::string& cause) { throw Error(Code::Unavailable, "read " + cause); }

}  // namespace

ConfigStore::ConfigStore(const Environment& environment, std::vector<std::string> folders, const GuestFiles* files,
                         TimeSource clock)
    : folders_(std::move(folders)), files_(files), clock_(clock), read_at_(clock()) {
  for (const auto& [name, value] : environment) {
    // A guest that shows its configuration should not show a store's password.
    if (!name.starts_with(kOwnVariables)) variables_.emplace(name, Value{value});
  }
  values_ = read_all();
}

std::optional<std::int64_t> ConfigStore::perform(const bridge::StoreRequest& request, bool may_wait,
                                                 const StoreItems& items) {
  const std::shared_ptr<const Values> all = values(may_wait);
  if (!all) return std::nullopt;

  std::vector<std::optional<std::string_view>> reply;
  std::uint64_t size = 0;
  const auto add = [&](const Value& value) {
    if (!value.fault.empty()) fail(value.fault);
    reply.emplace_back(value.text);
    size += value.text.size();
  };
  if (request.operation == bridge::StoreOperation::All) {
    for (const auto& [name, value] : *all) {
      reply.emplace_back(name);
      add(value);
    }
  }
  for (const std::string_view key : keys_of(request)) {
    if (const auto found = all->find(key); found != all->end()) {
      add(found->second);
    } else {
      reply.emplace_back();
    }
  }
  if (size > request.room) return size;
  for (const auto& item : reply) items(item);
  return 0;
}

// Null if the folders are due to be read, and that may not be waited for.
std::shared_ptr<const ConfigStore::Values> ConfigStore::values(bool may_wait) {
  const Time now = clock_();
  std::unique_lock lock(mutex_);
  if (folders_.empty() || now - read_at_ < kFreshFor) return values_;
  if (!may_wait) return nullptr;
  lock.unlock();
  std::shared_ptr<const Values> fresh = read_all();
  lock.lock();
  read_at_ = now;
  return values_ = std::move(fresh);
}

// The first to have a name keeps it.
std::shared_ptr<const ConfigStore::Values> ConfigStore::read_all() const {
  auto all = std::make_shared<Values>();
  for (const std::string& folder : folders_) all->merge(read_folder(folder));
  all->insert(variables_.begin(), variables_.end());
  return all;
}

ConfigStore::Values ConfigStore::read_folder(const std::string& folder) const {
  GuestFiles::Opened opened = open_named(*files_, folder, O_RDONLY | O_DIRECTORY);
  if (opened.error != 0) fail(describe_failure(folder, opened.error));
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::fdopendir(opened.fd.get()), ::closedir);
  if (!listing) fail(describe_failure(folder, errno));
  const int fd = opened.fd.release();

  for (;; ::rewinddir(listing.get())) {
    const std::string version = version_of(fd);
    Values found;
    std::size_t size = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the listing is this thread's own.
    while (const dirent* entry = ::readdir(listing.get())) {
      const std::string name = entry->d_name;
      if (name.starts_with("..")) continue;
      const GuestFiles::Opened file = files_->open({fd}, name, O_RDONLY | O_NONBLOCK);
      // The link of a key that was just removed leads nowhere, and a socket cannot be opened.
      if (file.error == 0 ? file.type != S_IFREG : file.error == ENOENT || file.error == ENXIO) continue;
      std::string contents;
      const int error = file.error != 0 ? file.error : read_small_file(file.fd.get(), contents);
      const Value& value = found[name] =
          error == 0 ? Value{as_meant(contents)}
                     : Value{"", describe_failure(std::string(folder).append("/").append(name), error)};
      size += kEntrySize + value.text.size();
      if (size > kLargestFolder) fail(folder + ": it holds more than 4 MiB");
    }
    if (version_of(fd) == version) return found;
  }
}

}  // namespace wherry
