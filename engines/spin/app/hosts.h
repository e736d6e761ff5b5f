// What reading an app needs to know of the hosts that a component may reach. The shim's OutboundHosts enforces them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "field.h"

namespace wherry::spin {

// The entries of `allowed_outbound_hosts` that stand for a list of the older `allowed_http_hosts`.
std::vector<std::string> outbound_hosts_for(const Field& http_hosts);

// The ID of an entry `SCHEME://ID.spin.internal`, which may be `*`. Unset for any other, and for a template.
std::optional<std::string> chained_component(std::string_view outbound_host);

}  // namespace wherry::spin
