#include "wherry/proxies.h"

#include <algorithm>

#include "sys/text.h"
#include "wherry/error.h"
#include "wherry/host_patterns.h"
#include "wherry/server_url.h"

namespace wherry {
namespace {

struct Variable {
  const char* name;
  std::string value;
};

std::optional<Variable> either(const RuntimeContext& context, const char* lower, const char* upper) {
  for (const char* name : {lower, upper}) {
    const std::string value(trim(context.env(name).value_or("")));
    if (!value.empty()) return Variable{name, value};
  }
  return std::nullopt;
}

std::optional<HostPattern> try_pattern(std::string_view written) {
  try {
    return parse_host_pattern(written);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// [http:// | https://][USER[:PASSWORD]@]HOST[:PORT][/]
Proxy parse_proxy(std::string_view written) {
  const auto url = parse_server_url(written);
  if (!url || !url->path.empty()) return {};
  const bool secure = url->scheme == "https";
  if (!secure && !url->scheme.empty() && url->scheme != "http") return {};
  return {HttpOrigin{secure, url->host, url->port.value_or(secure ? 443 : 80)},
          url->credentials ? url->credentials->user + ":" + url->credentials->password : ""};
}

}  // namespace

Proxies::Proxies(const RuntimeContext& context) {
  auto exceptions = either(context, "no_proxy", "NO_PROXY").value_or(Variable{}).value;
  std::ranges::replace(exceptions, ' ', ',');
  const std::vector<std::string_view> entries = split(exceptions, ',');
  if (std::ranges::find(entries, "*") != entries.end()) return;

  plain_ = read_proxy(context, "http_proxy", "HTTP_PROXY");
  secure_ = read_proxy(context, "https_proxy", "HTTPS_PROXY");
  if (!plain_ && !secure_) return;
  for (const char* local : {"localhost", "127.0.0.0/8", "::1"}) exempt(local);
  for (const std::string_view entry : entries) exempt(entry);
}

std::optional<Proxy> Proxies::read_proxy(const RuntimeContext& context, const char* lower, const char* upper) {
  const auto variable = either(context, lower, upper);
  if (!variable) return std::nullopt;
  Proxy proxy = parse_proxy(variable->value);
  if (!proxy.origin) {
    problems_.push_back(
        text("{} is not a URL such as http://proxy.example.com:3128, so the requests that it is for will fail",
             variable->name));
  }
  return proxy;
}

// A name stands for itself and all below it, with or without a leading `.` or `*.`.
void Proxies::exempt(std::string_view entry) {
  const std::size_t prefix = entry.starts_with("*.") ? 2 : std::size_t{entry.starts_with('.')};
  const auto pattern = try_pattern(entry.substr(prefix));
  if (!pattern) {
    problems_.push_back(text("ignoring {} in NO_PROXY, which is not a name, an address or a range", quote(entry)));
    return;
  }
  exempt_.push_back(*pattern);
  if (!pattern->range) exempt_.push_back({"*." + pattern->host, pattern->port});
}

const Proxy* Proxies::proxy_for(const HttpOrigin& target) const {
  const std::optional<Proxy>& proxy = target.secure ? secure_ : plain_;
  if (!proxy) return nullptr;
  HostPattern host{normal_host_name(target.host).value_or(""), target.port};
  if (const auto address = parse_address(target.host)) host.range = AddressRange{*address};
  return std::ranges::any_of(exempt_, [&](const HostPattern& each) { return covers(each, host); }) ? nullptr : &*proxy;
}

}  // namespace wherry
