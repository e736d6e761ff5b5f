// Decides how one outgoing request travels: by which route and protocol, on which connection, and whether again.
#pragma once

#include "bridge.h"
#include "connection_pool.h"
#include "wherry/network_policy.h"
#include "wherry/proxies.h"

namespace wherry {

// For each that the guest does not set. The wait for a head ends before `http_request_timeout` does by default, so that
// a handler can still answer.
inline constexpr bridge::CallTimeouts kCallTimeouts{.connect = 30'000, .head = 240'000, .between_bytes = 300'000};

class OutgoingCall {
 public:
  // `policy` is the caller's. It and `proxies` must outlive this.
  OutgoingCall(const bridge::CallSpec& spec, const NetworkPolicy& policy, const Proxies& proxies);

  // Its texts live as long as the proxies.
  const bridge::CallPlan& plan() const { return plan_; }

  // An open connection that the caller's policy would let it make now. A second attempt always gets a new one.
  std::optional<ConnectionPool::Id> take_from(ConnectionPool& pool);

  ConnectionPool::Id add_to(ConnectionPool& pool, const IpAddress& peer, bool multiplexed);

  // After a connection has failed without a response. `sent` is whether any of the request may have left.
  bool may_try_again(bool sent);

 private:
  const NetworkPolicy& policy_;
  PoolKey key_;
  const Proxy* proxy_;
  bridge::CallPlan plan_{};
  bool resendable_ = false;
  bool connected_ = false;
  bool tried_ = false;
};

}  // namespace wherry
