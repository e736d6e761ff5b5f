#include "probes.h"

#include <optional>
#include <string_view>

#include "lend.h"

namespace wherry {

bool is_probe(const bridge::RequestHead& head) {
  const auto header = [&](std::string_view name) -> std::optional<std::string_view> {
    bridge::Text value{};
    if (!head.find(head.headers, bridge::lend_text(name), &value)) return std::nullopt;
    return std::string_view(value);
  };
  return std::string_view(head.method) == "GET" && !head.has_body &&
         header("user-agent").value_or("").starts_with("kube-probe/") && !header("forwarded") &&
         !header("x-forwarded-for") && !header("via");
}

}  // namespace wherry
