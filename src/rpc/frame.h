// ttrpc's framing: a ten-byte header, then a protobuf message.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace wherry {

inline constexpr std::size_t kFrameHeaderSize = 10;
inline constexpr std::size_t kMaxFrameSize = std::size_t{4} << 20;

enum class FrameType : std::uint8_t { Request = 1, Response = 2, Data = 3 };

struct FrameHeader {
  std::uint32_t length = 0;
  std::uint32_t stream = 0;
  FrameType type = FrameType::Request;
};

FrameHeader decode_frame_header(const std::array<char, kFrameHeaderSize>& bytes);
std::string encode_frame(std::uint32_t stream, FrameType type, std::string_view payload);

// The big-endian lengths and ids of ttrpc and gRPC.
std::uint32_t read_u32(const char* bytes);
void append_u32(std::string& output, std::uint32_t value);

}  // namespace wherry
