#include "server.h"

#include <malloc.h>

#include "errors.h"
#include "listener.h"
#include "process_memory.h"
#include "request_log.h"
#include "tables.h"
#include "wherry/system.h"

namespace wherry {

void serve_http(const RuntimeContext& context, const bridge::LinkedComponent* handler, const Capacity& capacity) {
  // Bodies come and go by the megabyte. By default glibc would give each one's pages back, and fault them in again.
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);

  // The server's threads outlive this call, so what they use is never freed.
  static auto* const admission = new Admission(capacity.admission, *new ProcessMemory(handler, capacity.pool));
  static ConnectionTimeouts timeouts = capacity.timeouts;
  const bridge::ServerSpec spec{
      .settings = capacity.server,
      .admission = table_of(*admission),
      .clocks = table_of(timeouts),
      .report = [](const bridge::Failure* failure) noexcept { tell_user(describe_failure(*failure)); },
  };

  const int termination = defer_termination();
  const Listener listener = listen_for_http(context);
  tell_user("Serving HTTP on http://" + listener.address + "/");
  throw_if(bridge::wherry_serve(handler, &spec, listener.fd, termination), Code::Internal, "serve HTTP");
}

}  // namespace wherry
