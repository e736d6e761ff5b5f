#include "memory_budget.h"

#include <algorithm>
#include <limits>

namespace wherry {
namespace {

constexpr std::uint64_t kMiB = 1 << 20;
constexpr std::uint64_t kUnlimited = std::numeric_limits<std::uint64_t>::max() / 4;

constexpr std::uint64_t kTouchedInASlice = 16 * kMiB;  // About the most, by one thread.

// The header's table.
constexpr unsigned kForSmallGuests = 6;
constexpr unsigned kBeforeShedding = 8;
constexpr unsigned kForProbes = 9;

constexpr std::uint64_t kUsualFirstSlice = 4 * kMiB;
constexpr std::uint64_t kBodyBuffer = kMiB;
constexpr std::uint64_t kAlwaysKept = 4 * kMiB;
constexpr std::uint64_t kScarceRoom = 128 * kMiB;  // It holds only a few dozen instances of an interpreter.

constexpr Duration kLimitedReadings{20};
constexpr Duration kUnlimitedReadings{1000};
constexpr Duration kBetweenTrims{50};
constexpr Duration kEstimateHalfLife{500};

std::uint64_t less(std::uint64_t value, std::uint64_t taken) { return value - std::min(value, taken); }

// Takes up to `bytes` from a share's `part` and from the `total` of such parts, and returns how much that was.
std::uint64_t take(std::uint64_t& part, std::uint64_t& total, std::uint64_t bytes) {
  const std::uint64_t taken = std::min(part, bytes);
  part -= taken;
  total -= taken;
  return taken;
}

}  // namespace

MemoryBudget::MemoryBudget(const MemoryLimits& limits, MemoryGauge& gauge, TimeSource clock)
    : gauge_(gauge),
      clock_(clock),
      initial_memory_(limits.initial_memory),
      threads_(limits.threads),
      limit_(limits.total),
      is_metered_(limits.total.has_value()) {}

void MemoryBudget::measure() {
  if (const Time now = clock_(); now >= next_container_reading_) {
    if (const std::optional<ContainerMemory> container = gauge_.container()) {
      limit_ = container->limit;
      besides_ = container->besides;
    }
    if (limit_) is_metered_ = true;
    next_container_reading_ = now + (limit_ ? kLimitedReadings : kUnlimitedReadings);
  }
  resident_ = gauge_.resident();
  kept_ = std::min<std::uint64_t>(gauge_.kept(), resident_);
  least_kept_ = std::min(least_kept_, kept_);
  if (const bool frugal = committed() > ceiling() / (is_frugal_ ? 4 : 2); frugal != is_frugal_) {
    is_frugal_ = frugal;
    gauge_.keep_spare_heap(!frugal);
  }
}

MemoryBudget::Room MemoryBudget::room_to_start(bool alone) {
  const std::uint64_t needed = alone ? 0 : std::max(first_slice(), estimate());
  const std::uint64_t line = ceiling(is_small(needed) ? kForSmallGuests : 0);
  const auto is_short = [&] { return committed() + needed > line; };
  if (is_short()) measure();
  if (is_short()) trim_heap();
  if (is_short()) return Room::Short;
  return committed() + needed + expected_ > line ? Room::AfterOthersStart : Room::Enough;
}

bool MemoryBudget::has_room_for_probe() const { return committed() <= shedding_line(false); }

void MemoryBudget::start(Share& share) {
  if (!limit_) return;
  share.expected = std::max(first_slice(), estimate()) + kBodyBuffer;
  expected_ += share.expected;
}

void MemoryBudget::prepare_slot(bool requests_stay) {
  if (!limit_ || committed() + kScarceRoom < ceiling()) return;
  const std::uint64_t leave = requests_stay ? 0 : first_slice();
  // Releasing is costly, so small slots are worth it only once memory is filling up.
  const std::uint64_t worthwhile = first_slice() / 4 * (is_frugal_ ? 1 : 3);
  if (gauge_.kept() < leave + worthwhile) return;
  gauge_.release_kept(leave);
  trim_heap();
  measure();
}

MemoryBudget::Growth MemoryBudget::grow(Share& share, std::uint64_t bytes, bool is_probe) {
  if (bytes > less(ceiling(), share.granted)) return Growth::TooLarge;
  const unsigned if_small = is_probe ? kForProbes : kForSmallGuests;
  if (!make_room(promised_ + bytes, ceiling(is_small(share.size() + bytes) ? if_small : 0))) return Growth::NoRoomNow;
  take(share.expected, expected_, bytes);
  share.granted += bytes;
  share.promised += bytes;
  promised_ += bytes;
  return Growth::Granted;
}

bool MemoryBudget::charge_touches(Share& share, Mark& mark) {
  measure();
  const Mark now = this->mark();
  // Neither figure would do alone: other threads move the second, and reading a page that takes no memory the first.
  const std::uint64_t touched = std::min(now.touched - mark.touched, less(now.resident, mark.resident));
  mark = now;
  const std::uint64_t unasked = touched - take(share.promised, promised_, touched);
  take(share.expected, expected_, unasked);
  share.unasked = std::min(share.unasked + unasked, now.resident);
  return unasked > 0;
}

void MemoryBudget::note_wait(Share& share) { take(share.expected, expected_, less(share.expected, kBodyBuffer)); }

void MemoryBudget::settle(Share& share) { take(share.expected, expected_, share.expected); }

void MemoryBudget::learn(std::uint64_t bytes) {
  if (estimate() == 0 && bytes > 0) estimated_at_ = clock_();
  estimate_ = ((3 * estimate_) + bytes) / 4;
}

void MemoryBudget::release(Share& share, bool for_room) {
  settle(share);
  take(share.promised, promised_, share.promised);
  if (for_room && share.unasked > kMiB) gauge_.trim_heap();
  if (for_room || share.size() > kMiB) measure();
}

std::uint64_t MemoryBudget::shedding_line(bool during_probe) const {
  return ceiling(during_probe ? kForProbes : kBeforeShedding);
}

std::uint64_t MemoryBudget::shedding_line_for(const Share& share, bool during_probe) const {
  return is_small(share.unasked) ? shedding_line(during_probe) : ceiling();
}

std::uint64_t MemoryBudget::room_for_a_step() const {
  return std::max(less(shedding_line(false), used() + promised_), safe_step());
}

std::uint64_t MemoryBudget::safe_step() const { return limit_ ? std::max(headroom() / 4, kMiB) : kUnlimited; }

bool MemoryBudget::is_burden(const Share& share) const {
  return share.size() > ceiling() / 8 && committed() > ceiling() / 4 * 3;
}

bool MemoryBudget::is_tight() const {
  return limit_ && used() + promised_ + (2 * kTouchedInASlice * threads_) > *limit_;
}

void MemoryBudget::tidy() {
  measure();
  if (least_kept_ > 2 * kAlwaysKept) gauge_.release_kept(kept_ - least_kept_ + kAlwaysKept);
  trim_heap();
  least_kept_ = kept_;
}

// The next measurement lets the heap keep spare pages again.
void MemoryBudget::rest() {
  is_frugal_ = true;
  gauge_.keep_spare_heap(false);
  gauge_.unload_code();
  gauge_.trim_heap();
}

std::uint64_t MemoryBudget::headroom() const { return std::min(limit_.value_or(0) / 8, kTouchedInASlice * threads_); }

std::uint64_t MemoryBudget::ceiling(unsigned sixteenths_of_headroom) const {
  return limit_.value_or(kUnlimited) - headroom() + (headroom() / 16 * sixteenths_of_headroom);
}

std::uint64_t MemoryBudget::first_slice() const { return std::min(limit_.value_or(0) / 32, kUsualFirstSlice); }

// It fades with time, since while it keeps requests out, none ends to correct it.
std::uint64_t MemoryBudget::estimate() {
  if (estimate_ == 0) return 0;
  const auto halvings = (clock_() - estimated_at_) / kEstimateHalfLife;
  estimated_at_ += halvings * kEstimateHalfLife;
  estimate_ = halvings < 64 ? estimate_ >> halvings : 0;
  return estimate_;
}

void MemoryBudget::trim_heap() {
  if (clock_() < next_trim_) return;
  gauge_.trim_heap();
  next_trim_ = clock_() + kBetweenTrims;
  measure();
}

// Each step costs more than the one before.
bool MemoryBudget::make_room(std::uint64_t bytes, std::uint64_t line) {
  const auto lacking = [&] { return less(used() + bytes, line); };
  if (lacking() > 0) measure();
  if (lacking() > 0) trim_heap();
  if (lacking() > 0 && kept_ > 0) {
    gauge_.release_kept(less(kept_, lacking() + first_slice()));
    measure();
  }
  return lacking() == 0;
}

}  // namespace wherry
