#include "guest/resolver.h"

#include <netdb.h>

#include <algorithm>
#include <bit>
#include <memory>

namespace wherry {
namespace {

std::function<void(const std::function<void()>&)> route;

IpAddress address_of(const addrinfo& result) {
  if (result.ai_family == AF_INET6) {
    return std::to_array(reinterpret_cast<const sockaddr_in6*>(result.ai_addr)->sin6_addr.s6_addr);
  }
  const in_addr address = reinterpret_cast<const sockaddr_in*>(result.ai_addr)->sin_addr;
  return mapped_ipv4(std::bit_cast<std::array<std::uint8_t, 4>>(address));
}

Lookup resolve_here(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* results = nullptr;
  switch (::getaddrinfo(name.c_str(), nullptr, &hints, &results)) {
    case 0:
      break;
    case EAI_NONAME:
    case EAI_NODATA:
      return {Lookup::Status::NoSuchName};
    case EAI_AGAIN:
      return {Lookup::Status::TryAgain};
    default:
      return {Lookup::Status::Failed};
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(results, ::freeaddrinfo);
  Lookup found;
  for (const addrinfo* result = results; result != nullptr; result = result->ai_next) {
    const IpAddress address = address_of(*result);
    if (std::ranges::count(found.addresses, address) == 0) found.addresses.push_back(address);
  }
  return found;
}

}  // namespace

Lookup resolve(const std::string& name) {
  if (!route) return resolve_here(name);
  Lookup result{Lookup::Status::TryAgain};
  route([&] { result = resolve_here(name); });
  return result;
}

void route_lookups(std::function<void(const std::function<void()>&)> run) { route = std::move(run); }

}  // namespace wherry
