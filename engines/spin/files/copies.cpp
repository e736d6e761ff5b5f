#include "copies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace wherry::spin {
namespace {

Fd sealed_copy(Bytes content, timespec modified) {
  Fd copy(::memfd_create("app-file", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!copy) return {};
  while (!content.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(::write(copy.get(), content.data(), content.size()));
    if (written < 0) return {};
    content = content.subspan(written);
  }
  const std::array times{modified, modified};
  if (::futimens(copy.get(), times.data()) != 0) return {};
  if (::fcntl(copy.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) != 0) return {};
  return copy;
}

}  // namespace

Fd Copies::open(Bytes content, timespec modified) {
  if (content.size() < kLeastShared) return sealed_copy(content, modified);
  const std::scoped_lock lock(mutex_);
  auto kept = std::ranges::find_if(kept_, [&](const Kept& each) {
    return each.content.data() == content.data() && each.content.size() == content.size();
  });
  if (kept == kept_.end()) {
    make_room(content.size());
    Fd copy = sealed_copy(content, modified);
    if (!copy) return {};
    kept = kept_.insert(kept_.end(), {content, std::move(copy)});
  }
  return Fd(::fcntl(kept->copy.get(), F_DUPFD_CLOEXEC, 0));
}

void Copies::make_room(std::size_t size) {
  for (const Kept& each : kept_) size += each.content.size();
  for (; size > kMostKept && !kept_.empty(); kept_.pop_front()) size -= kept_.front().content.size();
}

}  // namespace wherry::spin
