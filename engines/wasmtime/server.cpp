#include "server.h"

#include <malloc.h>
#include <unistd.h>

#include "errors.h"
#include "listener.h"
#include "output_buffer.h"
#include "probes.h"
#include "process_memory.h"
#include "request_log.h"
#include "tables.h"
#include "telemetry_setup.h"
#include "wherry/system.h"

namespace wherry {

void serve_http(const RuntimeContext& context, const bridge::LinkedComponent* handler, const Capacity& capacity) {
  // Bodies come and go by the megabyte. By default glibc would give each one's pages back, and fault them in again.
  ::mallopt(M_MMAP_THRESHOLD, 2 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 4 << 20);

  // The server's threads outlive this call, so what they use is never freed.
  static auto* const admission = new Admission(capacity.admission, *new ProcessMemory(handler, capacity.pool));
  static ConnectionTimeouts timeouts = capacity.timeouts;
  static auto* const output = new OutputBuffer(STDOUT_FILENO);
  static auto* const errors = new OutputBuffer(STDERR_FILENO);
  const auto write_line = [](const std::string& line) { errors->write_line(line); };
  static auto* const log = new RequestLog(write_line);
  const bridge::ServerSpec spec{
      .settings = capacity.server,
      .admission = table_of(*admission),
      .clocks = table_of(timeouts),
      .log = table_of(*log),
      .output = table_of(*output),
      .errors = table_of(*errors),
      .is_probe = [](const bridge::RequestHead* head) noexcept { return is_probe(*head); },
  };

  const int termination = defer_termination();
  const Listener listener = listen_for_http(context);
  start_telemetry(context, *admission, write_line);
  write_line("Serving HTTP on http://" + listener.address + "/");
  throw_if(bridge::wherry_serve(handler, &spec, listener.fd, termination), Code::Internal, "serve HTTP");
}

}  // namespace wherry
