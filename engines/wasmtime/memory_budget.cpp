#include "memory_budget.h"

#include <algorithm>
#include <limits>

namespace wherry {

MemoryBudget::MemoryBudget(const MemoryLimits& limits)
    : total_(limits.total.value_or(std::numeric_limits<std::uint64_t>::max())),
      overhead_(limits.request_overhead),
      estimate_(limits.initial_instance) {}

bool MemoryBudget::reserve(std::uint64_t bytes) {
  if (bytes > total_ - reserved_) return false;
  reserved_ += bytes;
  return true;
}

std::optional<MemoryBudget::Share> MemoryBudget::reserve_request_and_instance() {
  const std::uint64_t instance = std::min(estimate_, total_ - overhead_);
  return reserve(instance + overhead_) ? std::optional(Share{.reserved = instance}) : std::nullopt;
}

MemoryBudget::Growth MemoryBudget::grow(Share& share, std::uint64_t bytes) {
  if (bytes > total_ - overhead_ - share.used) return Growth::TooLarge;
  const std::uint64_t used = share.used + bytes;
  if (used > share.reserved) {
    estimate_ = std::max(estimate_, used);
    if (!reserve(used - share.reserved)) return Growth::NoRoomNow;
    share.reserved = used;
  }
  share.used = used;
  return Growth::Granted;
}

void MemoryBudget::release(const Share& share) {
  reserved_ -= share.reserved;
  if (share.used > 0) estimate_ = std::max(share.used, estimate_ - (estimate_ / 16));
}

}  // namespace wherry
