#include "cache/locks.h"

#include <algorithm>

#include "sys/fail.h"
#include "sys/files.h"

namespace wherry {
namespace {

// A blocking lock could not be cancelled. The pause grows with the wait, so it adds a small share at most.
template <typename Attempt>
void retry(Attempt attempt, Deadline deadline, const Cancellation* cancellation) {
  using std::chrono::milliseconds;
  for (const auto start = Clock::now(); !attempt();) {
    if (Clock::now() >= deadline) fail(Code::DeadlineExceeded, "the node's compilers stayed busy for too long");
    const auto pause = std::clamp<Clock::duration>((Clock::now() - start) / 20, milliseconds(1), milliseconds(50));
    wait_for({}, after(pause), cancellation);
  }
}

}  // namespace

CompileLocks::CompileLocks() {
  make_dirs(kRunFolder, 0700);
  file_ = open_file(text("{}/compile.lock", kRunFolder), O_RDWR | O_CREAT, 0600);
}

bool CompileLocks::try_lock(std::uint64_t byte) {
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>(byte);
  range.l_len = 1;
  if (::fcntl(file_.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail_errno("take a compile lock");
  return false;
}

// Slots are the first bytes. An entry's byte comes from the end of its name, which is a digest.
bool CompileLocks::try_lock_entry(const std::string& name) {
  return try_lock((std::uint64_t{1} << 60) | std::stoull(name.substr(name.size() - 15), nullptr, 16));
}

void CompileLocks::lock_entry(const std::string& name, const Cancellation* cancellation) {
  retry([&] { return try_lock_entry(name); }, kNever, cancellation);
}

void CompileLocks::take_slot(std::uint32_t slots, Deadline deadline, const Cancellation* cancellation) {
  const auto take_any = [&] {
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      if (try_lock(slot)) return true;
    }
    return false;
  };
  retry(take_any, deadline, cancellation);
}

}  // namespace wherry
