// The text forms of the options' values. Each parser throws an Error that says what it expects.
#pragma once

#include <chrono>
#include <string_view>

#include "wherry/options.h"

namespace wherry {

ByteSize parse_size(std::string_view value);
std::chrono::milliseconds parse_duration(std::string_view value);
Preopen parse_preopen(std::string_view value);
Proposal parse_proposal(std::string_view value);
LogLevel parse_log_level(std::string_view value);
std::string parse_absolute_path(std::string_view value);

// Whether everything that `narrow` allows is allowed by `wide`.
bool covers(const Preopen& wide, const Preopen& narrow);

// Whether a guest could write to the read-only `inner` by way of `outer`.
bool exposes(const Preopen& outer, const Preopen& inner);

}  // namespace wherry
