#include "listener.h"

#include <sys/socket.h>

#include <charconv>

#include "wherry/error.h"

namespace wherry {
namespace {

constexpr const char* kAddressVariable = "WASMTIME_HTTP_PROXY_SOCKET_ADDR";

int backlog_of(const RuntimeContext& context) {
  int backlog = SOMAXCONN;
  // runwasi documents the second name and reads the first.
  for (const char* variable : {"WASMTIME_HTTP_BACKLOG", "WASMTIME_HTTP_PROXY_BACKLOG"}) {
    const auto value = context.env(variable);
    if (!value) continue;
    const auto parsed = std::from_chars(value->data(), value->data() + value->size(), backlog);
    if (parsed.ec != std::errc() || parsed.ptr != value->data() + value->size() || backlog <= 0) {
      throw Error(Code::InvalidArgument, std::string(variable) + "=\"" + *value + "\" is not a positive number");
    }
  }
  return backlog;
}

}  // namespace

Listener listen_for_http(const RuntimeContext& context) {
  return listen_for_clients(context, kAddressVariable, context.env(kAddressVariable).value_or("0.0.0.0:8080"),
                            backlog_of(context));
}

}  // namespace wherry
