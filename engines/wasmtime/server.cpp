#include "server.h"

#include <unistd.h>

#include <algorithm>

#include "change_over.h"
#include "errors.h"
#include "lend.h"
#include "output_buffer.h"
#include "probes.h"
#include "process_memory.h"
#include "request_log.h"
#include "tables.h"
#include "telemetry_setup.h"
#include "wherry/system.h"

namespace wherry {
namespace {

// The server's own threads are planned for three quarters of the pids limit, and a few more.
bool leaves_thread_unplanned(const Limits& limits) { return limits.threads.value_or(UINT64_MAX) >= 32; }

ChangeOver* new_change_over(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& handlers,
                            Admission& admission, const CodeChanges& code,
                            std::function<void(const std::string&)> write_line) {
  const std::optional<LaterCode>& later = context.later_code();
  if (!later || code.awaited.empty()) return nullptr;
  ChangeOver::Server server{
      .adopt =
          [&admission, adopt = code.adopt](const LaterCode::Part& part) {
            adopt(part);
            admission.drop_idle_instances();
          },
      .release_old_code =
          [handlers] {
            // Each is asked, whatever the others say.
            return std::ranges::count(handlers, false, bridge::wherry_release_replaced_code) == 0;
          },
      .write_line = std::move(write_line),
  };
  return new ChangeOver(*later, code.awaited, std::move(server), leaves_thread_unplanned(context.limits()));
}

}  // namespace

void serve_http(const RuntimeContext& context, const std::vector<const bridge::LinkedComponent*>& handlers,
                const Capacity& capacity, const Front& front, const CodeChanges& code) {
  // The server's threads outlive this call, so what they use is never freed.
  static auto* const admission = new Admission(capacity.admission, *new ProcessMemory(capacity.pool, code.unload));
  static auto* const rules = new ConnectionRules{
      capacity.timeouts, ReadAhead(capacity.read_ahead, [] { return admission->has_spare_memory(); })};
  static auto* const output = new OutputBuffer(STDOUT_FILENO);
  static auto* const errors = new OutputBuffer(STDERR_FILENO);
  const auto write_line = [](const std::string& line) { errors->write_line(line); };
  static auto* const log = new RequestLog(write_line);
  static auto* const change_over = new_change_over(context, handlers, *admission, code, write_line);
  const bridge::ServerSpec spec{
      .settings = capacity.server,
      .router = front.router,
      .client = front.client,
      .admission = table_of(*admission),
      .code = code.table,
      .change_over = table_of(change_over),
      .clocks = table_of(*rules),
      .log = table_of(*log),
      .output = table_of(*output),
      .errors = table_of(*errors),
      .is_probe = [](const bridge::RequestHead* head) noexcept { return is_probe(*head); },
  };

  const int termination = defer_termination();
  const Listener listener = front.listen(context);
  start_telemetry(context, *admission, write_line);
  write_line("Serving HTTP on http://" + listener.address + "/");
  throw_if(bridge::wherry_serve(bridge::lend(handlers), &spec, listener.fd, termination), Code::Internal, "serve HTTP");
}

}  // namespace wherry
