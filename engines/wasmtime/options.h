// The Wasmtime shim's own options, which are those of its HTTP server. docs/options.md describes them.
#pragma once

#include <wherry/options.h>

namespace wherry::http {

// Zero leaves these two to the server.
inline constexpr Option<std::uint32_t> kRequestsPerInstance{"http_requests_per_instance", 0, PodMay::Lower};
inline constexpr Option<std::uint32_t> kMaxConcurrency{"http_max_concurrency", 0, PodMay::Lower};

inline constexpr Option<std::uint32_t> kQueueLength{"http_queue_length", 1024, PodMay::Set};

using Time = Option<std::chrono::milliseconds>;
inline constexpr Time kQueueTimeout{"http_queue_timeout", std::chrono::seconds(10), PodMay::Set};
inline constexpr Time kHeaderTimeout{"http_header_timeout", std::chrono::seconds(30), PodMay::Set};
inline constexpr Time kIdleTimeout{"http_idle_timeout", std::chrono::seconds(120), PodMay::Set};
inline constexpr Time kRequestTimeout{"http_request_timeout", std::chrono::minutes(5), PodMay::Set};
inline constexpr Time kDrainTimeout{"http_drain_timeout", std::chrono::seconds(20), PodMay::Set};

inline constexpr Option<bool> kAccessLog{"http_access_log", false, PodMay::Set};
inline constexpr Option<bool> kAllowMetrics{"allow_metrics", true};
inline const Option<std::string> kMetricsAddress{"metrics_address", "", PodMay::Set};  // Empty is off.

inline std::vector<AnyOption> options() {
  return {kRequestsPerInstance, kMaxConcurrency, kQueueLength, kQueueTimeout, kHeaderTimeout, kIdleTimeout,
          kRequestTimeout,      kDrainTimeout,   kAccessLog,   kAllowMetrics, kMetricsAddress};
}

}  // namespace wherry::http
