// What is known of a request or an outgoing call once it has ended. Metrics, the access log and spans are made from it.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "wherry/options.h"

namespace wherry {

struct HttpRecord {
  bool outgoing = false;
  std::uint64_t number = 0;  // The guest's REQUEST_ID.
  IpAddress client{};

  // As the client or the guest wrote them, but of a bounded length.
  std::string method;
  std::string scheme;
  std::string authority;
  std::string path;
  std::string user_agent;

  std::string version;
  std::chrono::system_clock::time_point start;
  std::chrono::nanoseconds duration{};
  std::uint16_t status = 0;  // Zero if there was no response.
  std::uint64_t body_bytes = 0;
  std::string error;  // One of a few words, or empty.
};

inline constexpr std::string_view kOtherMethod = "_OTHER";

// Anyone can make up a method, so OpenTelemetry names only the standard ones. The result is a constant.
inline std::string_view standard_method(std::string_view method) {
  static constexpr std::array<std::string_view, 9> known{"GET",   "POST",    "PUT",     "DELETE", "HEAD",
                                                         "PATCH", "OPTIONS", "CONNECT", "TRACE"};
  const auto* found = std::ranges::find(known, method);
  return found == known.end() ? kOtherMethod : *found;
}

// The bridge's errors start with the name of their kind, as in `Connect(...)`.
inline std::string_view kind_of_error(std::string_view error) { return error.substr(0, error.find_first_of("({ ")); }

}  // namespace wherry
