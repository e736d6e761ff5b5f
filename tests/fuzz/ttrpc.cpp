#include "rpc/ttrpc.h"

#include <sys/socket.h>

#include <array>
#include <csignal>

#include "fuzz.h"
#include "rpc/messages.h"
#include "sys/files.h"
#include "task.pb.h"

namespace wherry {
namespace {

Async<std::string> echo_id(const pb::Request& request) { co_return decode<pb::CreateRequest>(request.payload()).id(); }

}  // namespace

void fuzz(std::string_view input) {
  (void)std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "create a socket pair");
  write_all(Fd(ends[0]).get(), input.substr(0, 32 << 10), "the input");
  Loop loop(1);
  TtrpcServer server(loop, echo_id);
  detach(loop, server.serve(Fd(ends[1])));
  loop.run();
}

}  // namespace wherry
