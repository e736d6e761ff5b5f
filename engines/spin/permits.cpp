#include "permits.h"

#include <algorithm>
#include <bit>

#include "wherry/host_patterns.h"

namespace wherry::spin {

using bridge::Way;

std::optional<std::string> chained_id(std::string_view host) {
  std::optional<std::string> name = normal_host_name(host);
  if (!name || !name->ends_with(kChainingDomain)) return std::nullopt;
  name->resize(name->size() - kChainingDomain.size());
  return name;
}

bridge::Permit Permits::for_call(bool secure, std::string_view host, std::uint16_t port) const {
  const std::string_view scheme = secure ? "https" : "http";
  const bool is_own_app = host.empty() || host == "self.alt";
  if (is_own_app ? !hosts_.allows_own_app() : !hosts_.allows(scheme, host, port)) {
    hosts_.report_refusal(scheme, is_own_app ? "self" : host, port);
    return {Way::Denied, 0};
  }
  if (is_own_app) return {Way::OwnRoutes, 0};
  const std::optional<std::string> id = chained_id(host);
  if (!id) return {Way::Network, 0};
  const auto handler = std::ranges::find(handlers_, *id);
  if (handler == handlers_.end()) return {Way::Denied, 0};
  return {Way::Handler, static_cast<std::uint32_t>(handler - handlers_.begin())};
}

bool Permits::allows_socket(bridge::SocketUse use, const IpAddress& address, std::uint16_t port) const {
  if (use == bridge::SocketUse::TcpListen) return false;
  const std::string_view scheme = use == bridge::SocketUse::TcpConnect ? "tcp" : "udp";
  if (hosts_.allows(scheme, address, port)) return true;
  hosts_.report_refusal(scheme, address_text(address), port);
  return false;
}

bridge::PermitTable Permits::table() {
  return {
      .object = this,
      .call = [](bridge::Object self, bool secure, bridge::Text host,
                 std::uint16_t port) noexcept { return static_cast<Permits*>(self)->for_call(secure, host, port); },
      .socket =
          [](bridge::Object self, bridge::SocketUse use, bridge::Address address, std::uint16_t port) noexcept {
            return static_cast<Permits*>(self)->allows_socket(use, std::bit_cast<IpAddress>(address), port);
          },
  };
}

}  // namespace wherry::spin
