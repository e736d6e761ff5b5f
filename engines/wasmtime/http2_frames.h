// Follows the frames that an HTTP/2 client sends, just far enough to know when a request's head is unfinished. hyper
// shows nothing of a request until its head is whole.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace wherry {

class Http2Frames {
 public:
  // Takes the connection's bytes, from the preface on. Returns whether a head ended among them.
  bool scan(std::string_view bytes);

  bool in_head() const { return in_head_; }

 private:
  static constexpr std::size_t kPrefaceSize = 24;

  std::array<std::uint8_t, 9> header_{};
  std::size_t header_size_ = 0;
  std::size_t payload_left_ = kPrefaceSize;
  bool in_head_ = false;
  bool ends_head_ = false;  // Said of the current frame.
};

}  // namespace wherry
