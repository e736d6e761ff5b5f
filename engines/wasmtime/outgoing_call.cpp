#include "outgoing_call.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lend.h"

namespace wherry {
namespace {

using bridge::Route;

// Not gRPC-Web, which is made for HTTP/1.
bool is_grpc(std::string_view content_type) {
  const std::string type(content_type.substr(0, content_type.find_first_of("+; ")));
  return ::strcasecmp(type.c_str(), "application/grpc") == 0;
}

bool is_idempotent(std::string_view method) {
  constexpr std::array<std::string_view, 6> kMethods{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"};
  return std::ranges::find(kMethods, method) != kMethods.end();
}

// Toolchains open a body for every request, so one of GET or HEAD counts only if its length is stated.
bool has_body(const bridge::CallSpec& spec) {
  const std::string_view method = spec.method;
  const std::string_view length = spec.content_length;
  if (spec.body_has_ended || length == "0") return false;
  return (method != "GET" && method != "HEAD") || !length.empty();
}

Route route_by(const Proxy* proxy, const PoolKey& key, const NetworkPolicy& policy) {
  if (proxy == nullptr) return Route::Direct;
  if (!policy.may_ask_proxy_for(key.target.host, key.target.port)) return Route::Denied;
  if (!proxy->origin) return Route::BadProxy;
  return key.target.secure || key.clear_http2 ? Route::Tunnel : Route::Forward;
}

}  // namespace

OutgoingCall::OutgoingCall(const bridge::CallSpec& spec, const NetworkPolicy& policy, const Proxies& proxies)
    : policy_(policy),
      key_{{spec.secure, std::string(spec.host), spec.port}, !spec.secure && is_grpc(spec.content_type)},
      proxy_(proxies.proxy_for(key_.target)) {
  plan_.route = route_by(proxy_, key_, policy);
  plan_.clear_http2 = key_.clear_http2;
  plan_.asks_for_trailers = is_grpc(spec.content_type);
  plan_.has_body = has_body(spec);
  // A body streams from the guest, and no copy of it is kept.
  resendable_ = is_idempotent(spec.method) && !plan_.has_body;
  if (proxy_ != nullptr && proxy_->origin) {
    const HttpOrigin& origin = *proxy_->origin;
    plan_.proxy = {origin.secure, bridge::lend_text(origin.host), origin.port, bridge::lend_text(proxy_->credentials)};
  }
}

std::optional<ConnectionPool::Id> OutgoingCall::take_from(ConnectionPool& pool) {
  if (tried_ || plan_.route == Route::Denied || plan_.route == Route::BadProxy) return std::nullopt;
  return pool.take(key_, resendable_, [this](const IpAddress& peer) {
    return proxy_ != nullptr ? policy_.may_connect(plan_.proxy.host, peer, plan_.proxy.port)
                             : policy_.may_connect(key_.target.host, peer, key_.target.port);
  });
}

ConnectionPool::Id OutgoingCall::add_to(ConnectionPool& pool, const IpAddress& peer, bool multiplexed) {
  connected_ = true;
  return pool.add(key_, peer, multiplexed);
}

// Only a pooled connection may have gone stale. A new one's failure is the server's answer.
bool OutgoingCall::may_try_again(bool sent) {
  const bool first = !std::exchange(tried_, true);
  return first && !connected_ && (!sent || resendable_);
}

}  // namespace wherry
