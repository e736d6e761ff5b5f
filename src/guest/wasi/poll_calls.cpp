// Waiting for descriptors and clocks.
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <limits>
#include <map>

#include "guest/wasi/call.h"
#include "guest/wasi/clocks.h"

namespace wherry::wasi {
namespace {

enum Kind : std::uint8_t { kClock, kReadable, kWritable };

constexpr u64 kNever = std::numeric_limits<u64>::max();
constexpr u32 kMostSubscriptions = 1 << 20;

struct Event {
  u64 user_data;
  std::uint16_t error;
  std::uint16_t kind;
  u32 padding;
  u64 bytes;
  u64 flags;
};

struct Subscription {
  u64 user_data = 0;
  std::uint8_t kind = kClock;
  Errno error = 0;
  u64 deadline = kNever;  // On the monotonic clock.
  std::size_t watch = 0;  // Its place among the pollfds.

  short awaited() const { return kind == kReadable ? POLLIN : POLLOUT; }
};

class Poll {
 public:
  explicit Poll(Call& call) : call_(call) {}

  void subscribe(u32 list_at, u32 index) {
    // Each is the user's data, a kind, and at 16 its details. In wasi_unstable a clock's start with an unused word.
    const u32 size = call_.is_unstable ? 56 : 48;
    const Memory fields(call_.memory.bytes(list_at + (u64{index} * size), size));
    Subscription added{.user_data = fields.slot<u64>(0).get(), .kind = fields.slot<std::uint8_t>(8).get()};
    if (added.kind > kWritable) throw Refusal{EINVAL};
    if (added.kind == kClock) {
      set_deadline(added, Memory(fields.bytes(size - 32, 32)));
    } else {
      watch(added, fields.slot<u32>(16).get());
    }
    earliest_ = std::min(earliest_, added.error != 0 ? 0 : added.deadline);
    subscriptions_.push_back(added);
  }

  // A signal, or the thaw after a pause, must not cut a guest's sleep short.
  Errno wait() {
    for (;;) {
      const timespec left = timespec_of(earliest_ - std::min(earliest_, now(CLOCK_MONOTONIC)));
      const int ready = ::ppoll(watched_.data(), watched_.size(), earliest_ == kNever ? nullptr : &left, nullptr);
      if (ready < 0 && errno != EINTR) return errno;
      if (ready > 0 || (ready == 0 && now(CLOCK_MONOTONIC) >= earliest_)) return 0;
    }
  }

  u32 report(u32 events_at) const {
    const u64 time = now(CLOCK_MONOTONIC);
    u32 count = 0;
    for (const Subscription& each : subscriptions_) {
      Event event{each.user_data, for_guest(each.error), each.kind, 0, 0, 0};
      const bool happened = each.error != 0 || (each.kind == kClock ? time >= each.deadline : describe(each, event));
      if (happened) call_.memory.slot<Event>(events_at, count++).set(event);
    }
    return count;
  }

 private:
  void set_deadline(Subscription& subscription, const Memory& fields) const {
    constexpr std::uint16_t kIsAbsolute = 1;
    const clockid_t clock = clock_of(fields.slot<u32>(0).get());
    u64 duration = fields.slot<u64>(8).get();
    u64 from = start_;
    if ((fields.slot<std::uint16_t>(24).get() & kIsAbsolute) != 0) {
      duration -= std::min(duration, now(clock));
      from = now(CLOCK_MONOTONIC);
    }
    subscription.deadline = from + std::min(duration, kNever - from);
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC) subscription.error = ENOTSUP;
  }

  // One pollfd for each descriptor, since the kernel takes no more of them than a process may have open.
  void watch(Subscription& subscription, u32 fd) {
    const OpenFile* file = call_.descriptors.find(fd);
    if (file == nullptr) {
      subscription.error = EBADF;
      return;
    }
    const auto [place, is_new] = places_.emplace(file->fd, watched_.size());
    if (is_new) watched_.push_back({file->fd, 0, 0});
    subscription.watch = place->second;
    watched_[place->second].events |= subscription.awaited();
  }

  // After an error or a hang-up, the guest's next read or write tells it the rest.
  bool describe(const Subscription& subscription, Event& event) const {
    constexpr u64 kHungUp = 1;
    const pollfd& result = watched_[subscription.watch];
    if ((result.revents & (subscription.awaited() | POLLHUP | POLLERR | POLLNVAL)) == 0) return false;
    int waiting = 1;
    if (subscription.kind == kReadable) ::ioctl(result.fd, FIONREAD, &waiting);
    event.bytes = std::max(waiting, 0);
    event.flags = (result.revents & POLLHUP) != 0 ? kHungUp : 0;
    return true;
  }

  Call& call_;
  u64 start_ = now(CLOCK_MONOTONIC);
  u64 earliest_ = kNever;
  std::vector<Subscription> subscriptions_;
  std::vector<pollfd> watched_;
  std::map<int, std::size_t> places_;
};

Errno poll_oneoff(Call& call, u32 subscriptions_at, u32 events_at, u32 count, u32 result_at) {
  if (count == 0 || count > kMostSubscriptions) return EINVAL;
  Poll poll(call);
  for (u32 index = 0; index < count; ++index) poll.subscribe(subscriptions_at, index);
  if (const Errno error = poll.wait()) return error;
  call.memory.slot<u32>(result_at).set(poll.report(events_at));
  return 0;
}

constexpr std::array kRows{row<poll_oneoff>("poll_oneoff")};

}  // namespace

std::span<const Row> poll_calls() { return kRows; }

}  // namespace wherry::wasi
