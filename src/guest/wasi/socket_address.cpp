#include "guest/wasi/socket_address.h"

#include "wherry/network_policy.h"

namespace wherry::wasi {
namespace {

using Ipv4 = std::array<std::uint8_t, 4>;

constexpr u32 kSizeWithFamily = 128;
constexpr u32 kFamilySize = sizeof(std::uint16_t);
constexpr std::size_t kMappedPrefixSize = sizeof(IpAddress) - sizeof(Ipv4);

}  // namespace

SocketAddress::SocketAddress(const IpAddress& address, std::uint16_t port, bool as_ipv6) {
  if (as_ipv6) {
    storage_.v6.sin6_family = AF_INET6;
    storage_.v6.sin6_port = htons(port);
    std::memcpy(&storage_.v6.sin6_addr, address.data(), address.size());
  } else {
    storage_.v4 = {AF_INET, htons(port), {}, {}};
    std::memcpy(&storage_.v4.sin_addr, address.data() + kMappedPrefixSize, sizeof(Ipv4));
  }
}

SocketAddress SocketAddress::from_guest(const Memory& memory, u32 buffer_at, u32 port) {
  Buffer buffer = memory.slot<Buffer>(buffer_at).get();
  if (buffer.size == kSizeWithFamily) {
    const auto family = memory.slot<std::uint8_t>(buffer.at).get();
    if (family != kInet4 && family != kInet6) throw Refusal{EAFNOSUPPORT};
    buffer = {buffer.at + kFamilySize, static_cast<u32>(family == kInet4 ? sizeof(Ipv4) : sizeof(IpAddress))};
  }
  const auto number = static_cast<std::uint16_t>(port);
  if (buffer.size == sizeof(Ipv4)) return {mapped_ipv4(memory.slot<Ipv4>(buffer.at).get()), number, false};
  if (buffer.size == sizeof(IpAddress)) return {memory.slot<IpAddress>(buffer.at).get(), number, true};
  throw Refusal{EINVAL};
}

void SocketAddress::to_guest(const Memory& memory, u32 buffer_at) const {
  const Buffer buffer = memory.slot<Buffer>(buffer_at).get();
  std::span<std::uint8_t> room = memory.bytes(buffer.at, buffer.size);
  if (buffer.size == kSizeWithFamily) {
    memory.slot<std::uint16_t>(buffer.at).set(is_ipv6() ? kInet6 : kInet4);
    room = room.subspan(kFamilySize);
  }
  const IpAddress whole = address();
  const auto bytes = std::span(whole).subspan(is_ipv6() ? 0 : kMappedPrefixSize);
  if (bytes.size() <= room.size()) std::ranges::copy(bytes, room.begin());
}

IpAddress SocketAddress::address() const {
  return is_ipv6() ? std::to_array(storage_.v6.sin6_addr.s6_addr)
                   : mapped_ipv4(std::bit_cast<Ipv4>(storage_.v4.sin_addr));
}

}  // namespace wherry::wasi
