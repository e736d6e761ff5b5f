#include "http_trigger.h"

#include <strings.h>

#include <algorithm>

namespace wherry::spin {
namespace {

bool is_token(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("!#$%&'*+-.^_`|~").find(c) != std::string_view::npos;
  });
}

bool has_control(std::string_view value) {
  return std::ranges::any_of(value, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

StaticResponse read_static_response(const Field& table) {
  StaticResponse response;
  if (const Field status = table["status_code"]) response.status = static_cast<std::uint16_t>(status.integer(200, 999));
  response.body = table["body"].optional_text().value_or("");
  for (const Field& header : table["headers"].entries()) {
    if (!is_token(header.key())) header.refuse("is not the name of an HTTP header");
    if (has_control(header.text())) header.refuse("holds a control character, which an HTTP header cannot");
    const std::string length = std::to_string(response.body.size());
    if (::strcasecmp(header.key().c_str(), "content-length") == 0 && header.text() != length) {
      header.refuse("is not the length of the body, which is " + length + "; leave it out");
    }
    response.headers.emplace_back(header.key(), header.text());
  }
  return response;
}

std::optional<std::string> read_route(const Field& route) {
  if (route.required().json().is_string()) return route.text();
  if (route.json() != Json{{"private", true}}) route.refuse("must be a string, or { private = true }");
  return std::nullopt;
}

}  // namespace

bool uses_wagi(const Field& settings) {
  if (!settings["executor"]) return false;
  const Field type = settings["executor"]["type"];
  if (type.text() != "http" && type.text() != "spin" && type.text() != "wagi") type.refuse("must be http or wagi");
  return type.text() == "wagi";
}

HttpTrigger read_http_trigger(const Field& settings) {
  HttpTrigger trigger{read_route(settings["route"]), ""};
  const Field response = settings["static_response"];
  if (static_cast<bool>(response) == static_cast<bool>(settings["component"])) {
    settings.refuse("must have either a component or a static_response");
  }
  if (response) trigger.target = read_static_response(response);
  return trigger;
}

}  // namespace wherry::spin
