#include "http2_frames.h"

#include <algorithm>
#include <utility>

namespace wherry {
namespace {

constexpr std::uint8_t kHeaders = 1;
constexpr std::uint8_t kContinuation = 9;
constexpr std::uint8_t kEndHeaders = 4;

}  // namespace

bool Http2Frames::scan(std::string_view bytes) {
  bool ended = false;
  while (!bytes.empty()) {
    if (payload_left_ > 0) {
      const std::size_t skipped = std::min(payload_left_, bytes.size());
      bytes.remove_prefix(skipped);
      payload_left_ -= skipped;
    } else {
      header_[header_size_++] = static_cast<std::uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      if (header_size_ < header_.size()) continue;
      header_size_ = 0;
      payload_left_ = (std::size_t{header_[0]} << 16U) | (std::size_t{header_[1]} << 8U) | header_[2];
      const bool of_head = header_[3] == kHeaders || header_[3] == kContinuation;
      in_head_ = in_head_ || of_head;
      ends_head_ = of_head && (header_[4] & kEndHeaders) != 0;
    }
    if (payload_left_ == 0 && std::exchange(ends_head_, false)) {
      in_head_ = false;
      ended = true;
    }
  }
  return ended;
}

}  // namespace wherry
