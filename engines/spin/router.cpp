#include "router.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <nlohmann/json.hpp>

#include "../wasmtime/lend.h"
#include "permits.h"
#include "wherry/error.h"
#include "wherry/host_patterns.h"

namespace wherry::spin {
namespace {

using bridge::lend_text;
using bridge::Way;

// The first of every router's header names.
enum Header : std::uint8_t { PathInfo, FullUrl, MatchedRoute, BasePath, RawRoute, ComponentRoute, Client, ContentType };
constexpr std::array kHeaderNames{
    "spin-path-info",           "spin-full-url",        "spin-matched-route", "spin-base-path",
    "spin-raw-component-route", "spin-component-route", "spin-client-addr",   "content-type"};

constexpr std::string_view kWellKnown = "/.well-known/spin/";

bridge::Routing answer(std::uint16_t status, std::string_view body = "") { return {status, 0, lend_text(body)}; }

bridge::Routing answer(const StaticResponse& response, std::uint32_t name, Router::Headers headers) {
  for (const auto& header : response.headers) headers({name++, lend_text(header.second)});
  return answer(response.status, response.body);
}

std::string json_of(const nlohmann::ordered_json& value) {
  return value.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string header_of(const std::string& parameter) {
  std::string name = "spin-path-match-" + parameter;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return c == '_' ? '-' : std::tolower(c); });
  return name;
}

std::string url_of(const bridge::RoutedRequest& request) {
  constexpr std::string_view kScheme = "http://";
  std::string url;
  url.reserve(kScheme.size() + request.authority.size + request.path_and_query.size);
  url.append(kScheme).append(request.authority).append(request.path_and_query);
  return url;
}

std::string client_of(const bridge::RoutedRequest& request) {
  const auto address = std::bit_cast<IpAddress>(request.client);
  const std::string host = address_text(address);
  return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(request.client_port);
}

// Components take such an authority as proof that the call came from within the app.
bool poses_as_chained(std::string_view authority) {
  authority.remove_prefix(authority.rfind('@') + 1);
  return chained_id(authority.substr(0, authority.find(':'))).has_value();
}

}  // namespace

Router::Entry::Entry(const std::string& text, std::variant<std::uint32_t, StaticResponse> leads_to)
    : route(text), target(std::move(leads_to)), as_written(text), absolute(text.starts_with('/') ? text : '/' + text) {
  if (absolute.ends_with('/')) absolute.pop_back();
}

Router::Router(const App& app) : header_names_(kHeaderNames.begin(), kHeaderNames.end()) {
  nlohmann::ordered_json info{{"name", app.name}};
  if (app.version) info["version"] = *app.version;
  info_ = json_of(info);

  std::map<std::string_view, std::uint32_t> handlers;
  for (const Component& component : app.components) handlers.emplace(component.id, handlers.size());
  std::map<std::string_view, std::size_t> places;
  for (const auto& [route, target] : app.triggers) {
    if (!route) continue;
    const std::string name = "the route " + json_of(*route);
    const auto* const id = std::get_if<std::string>(&target);
    try {
      Entry entry = id != nullptr ? Entry(*route, handlers.at(*id)) : Entry(*route, std::get<StaticResponse>(target));
      if (entry.absolute.starts_with(kWellKnown)) warnings_.push_back(name + " is the runtime's, and is never reached");
      if (const auto [place, is_new] = places.emplace(*route, entries_.size()); !is_new) {
        warnings_.push_back(name + " is listed again, and only its last trigger is reached");
        entries_[place->second] = std::move(entry);
      } else {
        entries_.push_back(std::move(entry));
      }
    } catch (const Error& error) {
      throw Error(error.code(), name + " is malformed: " + error.what());
    }
  }
  std::ranges::stable_sort(entries_, &Route::is_more_specific_than, &Entry::route);
  for (Entry& entry : entries_) name_headers(entry);
}

void Router::name_headers(Entry& entry) {
  entry.first_header = header_names_.size();
  if (const auto* const response = std::get_if<StaticResponse>(&entry.target)) {
    for (const auto& header : response->headers) header_names_.push_back(header.first);
  } else {
    std::ranges::transform(entry.route.parameters(), std::back_inserter(header_names_), header_of);
  }
}

bridge::Routing Router::route(const bridge::RoutedRequest& request, Headers headers) const {
  const std::string_view target = request.path_and_query;
  const std::string_view path = target.substr(0, target.find('?'));
  if (request.permit.way == Way::Handler) {
    describe(chained_, {.rest = path}, request, headers);
    return {0, request.permit.handler, {}};
  }
  if (poses_as_chained(request.authority)) return answer(400);
  if (path.starts_with(kWellKnown)) return answer_well_known(path.substr(kWellKnown.size()), headers);

  for (const Entry& entry : entries_) {
    const std::optional<Route::Match> match = entry.route.match(path);
    if (!match) continue;
    if (const auto* const response = std::get_if<StaticResponse>(&entry.target))
      return answer(*response, entry.first_header, headers);
    describe(entry, *match, request, headers);
    return {0, std::get<std::uint32_t>(entry.target), {}};
  }
  return answer(404);
}

void Router::describe(const Entry& entry, const Route::Match& match, const bridge::RoutedRequest& request,
                      Headers headers) {
  const auto put = [&](std::uint32_t name, std::string_view value) { headers({name, lend_text(value)}); };
  std::string_view prefix = entry.as_written;
  if (prefix.ends_with("/...")) prefix.remove_suffix(4);
  put(PathInfo, match.rest);
  put(FullUrl, url_of(request));
  put(MatchedRoute, entry.absolute);
  put(BasePath, "/");
  put(RawRoute, entry.as_written);
  put(ComponentRoute, prefix);
  put(Client, client_of(request));
  for (std::size_t i = 0; i < match.values.size(); ++i) put(entry.first_header + i, match.values[i]);
}

bridge::Routing Router::answer_well_known(std::string_view name, Headers headers) const {
  if (name == "health") return answer(200, "OK");
  if (name != "info") return answer(404);
  headers({ContentType, lend_text("application/json")});
  return answer(200, info_);
}

bridge::RouterTable Router::table() {
  lent_names_ = bridge::lend_each(header_names_);
  return {
      .object = this,
      .route = [](bridge::Object self, const bridge::RoutedRequest* request,
                  Headers headers) noexcept { return static_cast<Router*>(self)->route(*request, headers); },
      .header_names =
          [](bridge::Object self) noexcept { return bridge::lend(static_cast<Router*>(self)->lent_names_); },
  };
}

}  // namespace wherry::spin
