#include "rpc/frame.h"

#include <endian.h>

#include <cstring>

namespace wherry {

std::uint32_t read_u32(const char* bytes) {
  std::uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return be32toh(value);
}

void append_u32(std::string& output, std::uint32_t value) {
  value = htobe32(value);
  output.append(reinterpret_cast<const char*>(&value), sizeof value);
}

FrameHeader decode_frame_header(const std::array<char, kFrameHeaderSize>& bytes) {
  return {read_u32(bytes.data()), read_u32(&bytes[4]), static_cast<FrameType>(bytes[8])};
}

std::string encode_frame(std::uint32_t stream, FrameType type, std::string_view payload) {
  std::string frame;
  frame.reserve(kFrameHeaderSize + payload.size());
  append_u32(frame, static_cast<std::uint32_t>(payload.size()));
  append_u32(frame, stream);
  frame += static_cast<char>(type);
  frame += '\0';
  frame += payload;
  return frame;
}

}  // namespace wherry
