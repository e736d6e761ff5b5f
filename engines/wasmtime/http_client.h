// What all of a guest's outgoing requests share, and the table through which the bridge reaches it.
#pragma once

#include "bridge.h"
#include "certificates.h"
#include "connection_pool.h"
#include "wherry/network_policy.h"
#include "wherry/proxies.h"

namespace wherry {

class HttpClient {
 public:
  // Warns of what is wrong in the environment.
  HttpClient(const RuntimeContext& context, const NetworkPolicy& policy);

  // This must then live until the process ends.
  bridge::ClientSpec table();

 private:
  bridge::CallTable call_table();

  const NetworkPolicy& policy_;
  const Proxies proxies_;
  ConnectionPool pool_;
  Certificates authorities_;
  ClientCertificate identity_;
};

}  // namespace wherry
