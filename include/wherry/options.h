// The node's options, narrowed by the pod's annotations. docs/options.md describes each key.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wherry/log.h"

namespace wherry {

struct ByteSize {
  std::uint64_t bytes = 0;
};

struct Preopen {
  std::string path;
  bool read_only = false;

  bool operator==(const Preopen&) const = default;
};

enum class Proposal : std::uint8_t {
  Simd,
  RelaxedSimd,
  Threads,
  Gc,
  FunctionReferences,
  Exceptions,
  TailCall,
  Memory64,
  MultiMemory,
  WideArithmetic,
};

// `host` is a lower-case name, `*.` and a suffix, an IP address, or a CIDR range. No port means any port.
struct HostPattern {
  std::string host;
  std::optional<std::uint16_t> port;
};

struct Options {
  // What a guest may do.
  std::vector<Preopen> preopens{{"/", false}};
  bool network = true;
  std::optional<std::vector<HostPattern>> allowed_hosts;  // Unset allows every host.
  std::vector<Proposal> disabled_proposals;

  // Serving HTTP. Zero leaves a count to the engine.
  std::uint32_t http_requests_per_instance = 0;
  std::uint32_t http_max_concurrency = 0;
  std::uint32_t http_queue_length = 1024;
  std::chrono::milliseconds http_queue_timeout = std::chrono::seconds(10);
  std::chrono::milliseconds http_header_timeout = std::chrono::seconds(30);
  std::chrono::milliseconds http_idle_timeout = std::chrono::seconds(120);

  // Compiling. The jobs and the memory are caps for the whole node.
  std::string cache_dir = "/var/cache/wherry";
  ByteSize cache_size{std::uint64_t{4} << 30};
  std::uint32_t compile_jobs = 2;
  ByteSize compile_memory{std::uint64_t{8} << 30};
  std::chrono::milliseconds compile_timeout = std::chrono::minutes(10);
  bool wait_for_compile = false;

  // Native code.
  bool allow_native = true;
  std::string oci_runtime;
  std::vector<std::string> plugin_dirs;

  bool systemd_cgroup = false;
  std::optional<LogLevel> log_level;  // Unset follows containerd.

  bool enabled(Proposal proposal) const;
};

}  // namespace wherry
