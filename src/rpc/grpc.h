// A blocking gRPC client over one connected socket, in cleartext.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "sys/deadline.h"

struct nghttp2_session;

namespace wherry {

class GrpcClient {
 public:
  using Headers = std::map<std::string, std::string>;
  using Receiver = std::function<void(std::string_view message)>;

  // `socket` must be non-blocking. `peer` names the server in errors. The headers go with every call.
  GrpcClient(Fd socket, std::string peer, Headers headers, const Cancellation* cancellation = nullptr);

  // Passes each message of the reply to `receive`. A status other than OK is thrown with its code, and a broken or
  // silent connection as Code::Unavailable.
  void call(const std::string& method, std::string_view request, const Receiver& receive);

 private:
  struct Call;
  void exchange();

  Fd socket_;
  std::string peer_;
  Headers headers_;
  const Cancellation* cancellation_;
  std::string unsent_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> session_;
};

}  // namespace wherry
