// Where one component's HTTP calls and sockets may go: out, to another component, or nowhere.
#pragma once

#include <string>
#include <vector>

#include "../wasmtime/bridge.h"
#include "outbound_hosts.h"

namespace wherry::spin {

class Permits {
 public:
  // `handlers` are the ids of the app's components, in the server's order. It borrows both.
  Permits(const OutboundHosts& hosts, const std::vector<std::string>& handlers) : hosts_(hosts), handlers_(handlers) {}

  bridge::Permit for_call(bool secure, std::string_view host, std::uint16_t port) const;
  bool allows_socket(bridge::SocketUse use, const IpAddress& address, std::uint16_t port) const;

  // This must then live until the process ends.
  bridge::PermitTable table();

 private:
  const OutboundHosts& hosts_;
  const std::vector<std::string>& handlers_;
};

// The component that `ID.spin.internal` names. Unset for any other host.
std::optional<std::string> chained_id(std::string_view host);

}  // namespace wherry::spin
