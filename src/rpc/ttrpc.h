// ttrpc's unary calls. A connection's calls run side by side, so one that waits holds up no other.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "rpc/async.h"
#include "ttrpc.pb.h"

namespace wherry {

class TtrpcServer {
 public:
  // Returns the reply's payload. An exception becomes the reply's status.
  using Handler = std::function<Async<std::string>(const pb::Request&)>;

  TtrpcServer(Loop& loop, Handler handler) : loop_(loop), handler_(std::move(handler)), answered_(loop) {}

  Async<> accept(Fd listener);
  Async<> serve(Fd socket);

  // Waits until every call so far has its reply.
  Async<bool> drain(Deadline deadline);

 private:
  struct Connection;
  Async<> answer(std::shared_ptr<Connection> connection, std::uint32_t stream, std::optional<std::string> payload);

  Loop& loop_;
  Handler handler_;
  int open_calls_ = 0;
  Condition answered_;
};

// Makes one call at a time, and connects again when the connection has broken.
class TtrpcClient {
 public:
  TtrpcClient(Loop& loop, std::string address) : loop_(loop), address_(std::move(address)) {}

  // Unset when the server could not be reached, or hung up.
  Async<std::optional<pb::Response>> call(const pb::Request& request);

 private:
  Loop& loop_;
  std::string address_;
  std::optional<Stream> socket_;
  std::uint32_t next_stream_ = 1;
};

}  // namespace wherry
