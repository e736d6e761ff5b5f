// WasmEdge's getaddrinfo. The guest brings a linked list of results for it to fill.
#include <netdb.h>

#include "guest/wasi/call.h"
#include "guest/wasi/socket_address.h"
#include "sys/text.h"
#include "wherry/host_patterns.h"

namespace wherry::wasi {
namespace {

constexpr std::uint16_t kPassive = 1;
constexpr std::uint16_t kWantsCanonicalName = 2;
constexpr std::uint16_t kNumericHost = 4;
constexpr std::uint16_t kNumericService = 8;
constexpr std::uint16_t kEveryFlag = 0x7f;
constexpr std::uint8_t kAny = 0;
constexpr std::uint8_t kTcp = 1;
constexpr std::uint8_t kUdp = 2;

struct AddressInfo {
  std::uint16_t flags;
  std::uint8_t family;
  std::uint8_t type;
  u32 protocol;  // One byte, and its padding.
  u32 address_size;
  u32 address_at;
  u32 name_at;
  u32 name_size;
  u32 next_at;
};

// Its data is a sockaddr after the family.
struct AddressData {
  u32 family;  // One byte, and its padding.
  u32 size;
  u32 at;
};

// Some guests count the NUL at the end.
std::string c_string(Call& call, u32 at, u32 size) {
  const std::string_view given = call.memory.text(at, std::min<u32>(size, NI_MAXHOST));
  return std::string(given.substr(0, given.find('\0')));
}

std::uint16_t port_of(const std::string& service, const AddressInfo& hints) {
  if (const auto number = parse_number<std::uint16_t>(service); number || service.empty()) return number.value_or(0);
  if ((hints.flags & kNumericService) != 0) throw Refusal{kLookupNoName};
  const servent* known = ::getservbyname(service.c_str(), hints.type == kDatagram ? "udp" : "tcp");
  if (known == nullptr) throw Refusal{kLookupBadService};
  return ntohs(known->s_port);
}

std::vector<IpAddress> addresses_of(Call& call, const std::string& host, const AddressInfo& hints) {
  if (host.empty() && (hints.flags & kPassive) != 0) return {mapped_ipv4({}), IpAddress{}};
  if (host.empty()) return {mapped_ipv4({127, 0, 0, 1}), std::to_array(in6addr_loopback.s6_addr)};
  if ((hints.flags & kNumericHost) != 0 && !parse_address(host)) throw Refusal{kLookupNoName};
  Lookup found = call.network.look_up(host);
  if (found.status == Lookup::Status::TryAgain) throw Refusal{kLookupAgain};
  if (found.status == Lookup::Status::Failed) throw Refusal{kLookupFailed};
  return std::move(found.addresses);
}

// Returns where the next result is.
u32 write_result(Call& call, u32 at, SocketAddress address, std::uint8_t type, std::string_view name) {
  constexpr u32 kFamilySize = sizeof(sa_family_t);
  const Slot<AddressInfo> result = call.memory.slot<AddressInfo>(at);
  AddressInfo info = result.get();
  info.family = address.is_ipv6() ? kInet6 : kInet4;
  info.type = type;
  info.protocol = type == kStream ? kTcp : kUdp;
  info.address_size = address.size();
  info.name_size = name.size() < info.name_size ? name.size() : 0;
  if (info.name_size > 0) {
    std::memcpy(call.memory.bytes(info.name_at, name.size() + 1).data(), name.data(), name.size() + 1);
  }
  result.set(info);

  // Guests state 14 bytes of room for either family, and WasmEdge has always written the whole address.
  const Slot<AddressData> data = call.memory.slot<AddressData>(info.address_at);
  const AddressData written{info.family, address.size() - kFamilySize, data.get().at};
  std::memcpy(call.memory.bytes(written.at, written.size).data(),
              reinterpret_cast<const char*>(address.get()) + kFamilySize, written.size);
  data.set(written);
  return info.next_at;
}

Errno sock_getaddrinfo(Call& call, u32 host_at, u32 host_size, u32 service_at, u32 service_size, u32 hints_at,
                       u32 list_at, u32 room, u32 count_at) {
  const std::string host = c_string(call, host_at, host_size);
  const std::string service = c_string(call, service_at, service_size);
  const AddressInfo hints = call.memory.slot<AddressInfo>(hints_at).get();
  if (host.empty() && service.empty()) return kLookupNoName;
  if (room == 0) return kLookupNoRoom;
  if ((hints.flags & ~kEveryFlag) != 0) return kLookupBadFlag;
  if (hints.family > kInet6) return kLookupBadFamily;
  if (hints.type > kStream) return kLookupBadType;

  const std::uint16_t port = port_of(service, hints);
  const auto protocol = static_cast<std::uint8_t>(hints.protocol);
  u32 next = call.memory.slot<u32>(list_at).get();
  u32 count = 0;
  for (const IpAddress& address : addresses_of(call, host, hints)) {
    if (hints.family == (is_ipv4(address) ? kInet6 : kInet4)) continue;
    for (const auto& [type, its_protocol] : {std::pair(kStream, kTcp), std::pair(kDatagram, kUdp)}) {
      const bool is_wanted =
          hints.type == type || (hints.type == kAny && (protocol == kAny || protocol == its_protocol));
      if (!is_wanted || count == room) continue;
      const bool is_named = count++ == 0 && (hints.flags & kWantsCanonicalName) != 0;
      next = write_result(call, next, {address, port, !is_ipv4(address)}, type, is_named ? host : std::string_view());
    }
  }
  call.memory.slot<u32>(count_at).set(count);
  return count == 0 ? kLookupNoName : 0;
}

constexpr std::array kRows{row<sock_getaddrinfo>("sock_getaddrinfo")};

}  // namespace

std::span<const Row> lookup_calls() { return kRows; }

}  // namespace wherry::wasi
