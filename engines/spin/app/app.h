// A Spin app, as it is served: the same whether it came from a locked app, a spin.toml or a lone component.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace wherry::spin {

struct Inline {
  std::string bytes;
};

// A layer, or a file in an archive layer.
struct ByDigest {
  std::string digest;  // With `sha256:`.
};

// A file in the container, by its absolute path.
struct ByPath {
  std::string path;
};

using Content = std::variant<Inline, ByDigest, ByPath>;

struct AppFile {
  std::string path;  // Where the component finds it: relative to its `/`, and without `.` or `..`.
  Content content;
};

struct Component {
  std::string id;
  Content source;  // It is never inline.
  std::map<std::string, std::string> environment{};
  std::vector<AppFile> files{};

  // These two may hold `{{ variable }}` templates.
  std::map<std::string, std::string> variables{};
  std::vector<std::string> allowed_outbound_hosts{};

  std::vector<std::string> key_value_stores{};
  std::vector<std::string> databases{};
};

struct StaticResponse {
  std::uint16_t status = 200;
  std::vector<std::pair<std::string, std::string>> headers{};
  std::string body{};
};

struct HttpTrigger {
  std::optional<std::string> route;                  // Unset is private.
  std::variant<std::string, StaticResponse> target;  // The id of one of the app's components, or what to answer.
};

struct App {
  std::string name;
  std::optional<std::string> version;
  std::map<std::string, std::optional<std::string>> variables;  // With their defaults.
  std::vector<HttpTrigger> triggers;                            // In the manifest's order.
  std::vector<Component> components;                            // Each is some trigger's target.
};

// The ids of the only components to serve, between commas. What the others need is not refused, such as other triggers.
inline constexpr const char* kRetainedVariable = "SPIN_COMPONENTS_TO_RETAIN";
using Retained = std::optional<std::string>;

}  // namespace wherry::spin
