// The patterns of `allowed_hosts`. One matcher serves both a pod that narrows them and a guest that connects.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "wherry/options.h"

namespace wherry {

// Throws Code::InvalidArgument if it is none.
HostPattern parse_host_pattern(std::string_view value);

std::optional<IpAddress> parse_address(const std::string& address);
std::string address_text(const IpAddress& address);

// Lower-case and without a final dot, or unset if it cannot be a host's name.
std::optional<std::string> normal_host_name(std::string_view name);

// Whether everything that `narrow` allows is allowed by `wide`.
bool covers(const HostPattern& wide, const HostPattern& narrow);

}  // namespace wherry
