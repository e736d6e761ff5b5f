// The node's options, narrowed by the pod's annotations. docs/options.md describes each key.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wherry/log.h"

namespace wherry {

struct ByteSize {
  std::uint64_t bytes = 0;

  auto operator<=>(const ByteSize&) const = default;
};

// Absolute paths on the node.
struct Paths {
  std::vector<std::string> items;

  auto operator<=>(const Paths&) const = default;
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

using IpAddress = std::array<std::uint8_t, 16>;  // IPv4 is mapped into IPv6.

struct AddressRange {
  IpAddress base{};
  unsigned bits = 128;
};

// `host` is a lower-case name, `*.` and a suffix, an IP address, or a CIDR range. No port means any port.
struct HostPattern {
  std::string host;
  std::optional<std::uint16_t> port;
  std::optional<AddressRange> range{};  // What `host` says, unless it is a name.
};

// What a pod's annotation may do to an engine's option.
enum class PodMay : std::uint8_t {
  Nothing,
  Set,
  Lower,    // Up to the node's value. Zero means that nobody has chosen, so it bounds nothing.
  TurnOff,  // For a switch.
};

using OptionValue = std::variant<bool, std::uint32_t, ByteSize, std::chrono::milliseconds, std::string, Paths>;

// An option of an engine's own. `Value` is one of OptionValue's types.
template <typename Value>
struct Option {
  std::string_view name;
  Value fallback{};
  PodMay pod = PodMay::Nothing;
};

// Any Option, as EngineInfo lists it.
struct AnyOption : Option<OptionValue> {
  template <typename Value>
  AnyOption(const Option<Value>& option) : Option{option.name, option.fallback, option.pod} {}
};

struct Options {
  // What a guest may do.
  std::vector<Preopen> preopens{{"/", false}};
  bool network = true;
  std::optional<std::vector<HostPattern>> allowed_hosts;  // Unset allows every host.
  std::vector<std::string> listen;                        // IP addresses with ports.
  std::vector<Proposal> disabled_proposals;
  ByteSize stack_size{std::uint64_t{8} << 20};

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

  bool systemd_cgroup = false;
  std::optional<LogLevel> log_level;  // Unset follows containerd.

  // Those of the engine's own options that were set. Read them with get().
  std::map<std::string, OptionValue, std::less<>> own;

  bool enabled(Proposal proposal) const;

  template <typename Value>
  Value get(const Option<Value>& option) const {
    const auto found = own.find(option.name);
    return found == own.end() ? option.fallback : std::get<Value>(found->second);
  }
};

}  // namespace wherry
