#include "http_client.h"

#include <bit>
#include <memory>

#include "lend.h"
#include "outgoing_call.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using bridge::Object;
using Id = ConnectionPool::Id;
using Closed = bridge::Sink<Id>;

template <typename Class>
Class& as(Object object) {
  return *static_cast<Class*>(object);
}

bridge::PoolTable table_of(ConnectionPool& connections) {
  return {
      .object = &connections,
      .take =
          [](Object pool, Object call) noexcept {
            return as<OutgoingCall>(call).take_from(as<ConnectionPool>(pool)).value_or(0);
          },
      .add =
          [](Object pool, Object call, bridge::Address peer, bool multiplexed) noexcept {
            return as<OutgoingCall>(call).add_to(as<ConnectionPool>(pool), std::bit_cast<IpAddress>(peer), multiplexed);
          },
      .release = [](Object pool, Id id, bool reusable,
                    Closed closed) noexcept { as<ConnectionPool>(pool).release(id, reusable, closed); },
      .limit_streams = [](Object pool, Id id, std::size_t streams,
                          Closed closed) noexcept { as<ConnectionPool>(pool).limit_streams(id, streams, closed); },
      .expire = [](Object pool, Id id,
                   Closed closed) noexcept { return count_of(as<ConnectionPool>(pool).expire(id, closed)); },
  };
}

void read_authorities(Object authorities, bridge::Sink<bridge::Text> files) noexcept {
  for (const std::string& pem : as<Certificates>(authorities).read()) files(bridge::lend_text(pem));
}

void read_identity(Object identity, bridge::Sink<bridge::Identity> receive) noexcept {
  if (const auto pem = as<ClientCertificate>(identity).read()) {
    receive({bridge::lend_text(pem->chain), bridge::lend_text(pem->key)});
  }
}

void report_identity(Object identity, bridge::Text cause) noexcept {
  as<ClientCertificate>(identity).report_unusable(cause);
}

// An HTTP/2 connection's window is the sum of its streams', so a body that is not read holds up no other.
bridge::ClientBuffers buffers_for(const PoolLimits& limits) {
  constexpr std::uint32_t kStreamWindow = 512 << 10;
  return {.size = 128 << 10,
          .stream_window = kStreamWindow,
          .connection_window = kStreamWindow * static_cast<std::uint32_t>(limits.streams)};
}

}  // namespace

HttpClient::HttpClient(const RuntimeContext& context, const NetworkPolicy& policy)
    : policy_(policy),
      proxies_(context),
      pool_(pool_limits_for(context.limits())),
      authorities_(context),
      identity_(context) {
  for (const std::string& problem : proxies_.problems()) tell_user("warning: " + problem);
}

bridge::CallTable HttpClient::call_table() {
  const auto open = [](Object object, const bridge::CallSpec* spec) noexcept -> bridge::OpenedCall {
    const auto& client = as<HttpClient>(object);
    auto call = std::make_unique<OutgoingCall>(*spec, client.policy_, client.proxies_);
    return {.plan = call->plan(), .call = call.release()};
  };
  return {.object = this,
          .open = open,
          .may_try_again = [](Object call, bool sent) noexcept { return as<OutgoingCall>(call).may_try_again(sent); },
          .close = [](Object call) noexcept { delete &as<OutgoingCall>(call); }};
}

bridge::ClientSpec HttpClient::table() {
  return {.timeouts = kCallTimeouts,
          .buffers = buffers_for(pool_.limits()),
          .calls = call_table(),
          .pool = table_of(pool_),
          .tls = {.authorities = &authorities_,
                  .read_authorities = read_authorities,
                  .identity = &identity_,
                  .read_identity = read_identity,
                  .report_identity = report_identity}};
}

}  // namespace wherry
