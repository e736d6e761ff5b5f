// The proxies that a container's environment names: `http_proxy`, `https_proxy` and `no_proxy`, or else the same in
// capitals. An image can set them, so a proxy and the host behind it must each pass the NetworkPolicy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wherry/runtime_context.h"

namespace wherry {

struct HttpOrigin {
  bool secure = false;
  std::string host;  // A name, or an address without brackets.
  std::uint16_t port = 0;

  bool operator==(const HttpOrigin&) const = default;
};

struct Proxy {
  std::optional<HttpOrigin> origin;  // Unset if the variable's value is no proxy's URL. A request must then fail.
  std::string credentials{};         // `USER:PASSWORD`, or empty.
};

class Proxies {
 public:
  explicit Proxies(const RuntimeContext& context);

  // Null if a request goes directly, as it always does to `localhost` and to loopback addresses.
  const Proxy* proxy_for(const HttpOrigin& target) const;

  // A line for each variable that is wrong. None repeats a proxy's URL, which may hold a password.
  const std::vector<std::string>& problems() const { return problems_; }

 private:
  std::optional<Proxy> read_proxy(const RuntimeContext& context, const char* lower, const char* upper);
  void exempt(std::string_view entry);

  std::optional<Proxy> plain_;
  std::optional<Proxy> secure_;
  std::vector<HostPattern> exempt_;
  std::vector<std::string> problems_;
};

}  // namespace wherry
