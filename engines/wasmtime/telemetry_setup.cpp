#include "telemetry_setup.h"

#include <sys/socket.h>

#include "metrics_endpoint.h"
#include "options.h"
#include "telemetry.h"
#include "wherry/error.h"
#include "wherry/listener.h"

namespace wherry {
namespace {

using bridge::Object;

const Telemetry& telemetry_at(Object object) { return *static_cast<const Telemetry*>(object); }
Watched& watched_at(Object object) { return *static_cast<Watched*>(object); }

bridge::TelemetryTable table_of(Telemetry& telemetry) {
  return {
      .object = &telemetry,
      .begin = [](Object self, const bridge::WatchedHead* head, bridge::Sink<bridge::HeaderField> headers) noexcept
          -> Object { return telemetry_at(self).begin(*head, headers).release(); },
      .note = [](Object self, Object watched,
                 bridge::Mishap mishap) noexcept { telemetry_at(self).note(watched_at(watched), mishap); },
      .end = [](Object self, Object watched,
                const bridge::WatchedEnd* end) noexcept { return telemetry_at(self).end(watched_at(watched), *end); },
      .release = [](Object watched) noexcept { delete &watched_at(watched); },
      .traces = telemetry.tracing != nullptr,
      .next_batch =
          [](Object self, bridge::Sink<bridge::SpanBatch> sink) noexcept {
            return telemetry_at(self).tracing->queue.next(sink);
          },
      .batch_sent =
          [](Object self, const bridge::SpanReceipt* receipt) noexcept {
            telemetry_at(self).tracing->queue.sent(*receipt);
          },
      .hurry = [](Object self) noexcept { return count_of(telemetry_at(self).tracing->queue.hurry()); },
  };
}

Occupancy occupancy_of(Admission& admission) {
  const AdmissionStatistics now = admission.statistics();
  return {.queued = now.queued,
          .running = now.in_flight,
          .instances = now.instances,
          .memory_used = now.memory_used,
          .memory_limit = now.memory_limit};
}

std::unique_ptr<Metrics> start_metrics(const RuntimeContext& context, Admission& admission,
                                       const WriteLine& write_line) {
  const std::string address = context.options().get(http::kMetricsAddress);
  if (address.empty()) return nullptr;
  if (!context.options().get(http::kAllowMetrics)) {
    throw Error(Code::PermissionDenied, "metrics_address is set, and the node has allow_metrics = false");
  }
  auto metrics = std::make_unique<Metrics>();
  const Listener listener = listen_at(context, std::string(http::kMetricsAddress.name), address, SOMAXCONN);
  serve_metrics(Fd(listener.fd), [&counts = *metrics, &admission] { return counts.render(occupancy_of(admission)); });
  write_line("Serving metrics on http://" + listener.address + "/metrics");
  return metrics;
}

// The variables may be meant for the guest alone, so a bad one does not end the container.
std::unique_ptr<Tracing> start_tracing(const RuntimeContext& context, const WriteLine& write_line) {
  const Variables variables = [&](const std::string& name) { return context.env(name); };
  try {
    auto collector = Collector::named_by(variables, "unknown_service:" + context.entrypoint().name.value_or("wasm"));
    return collector ? std::make_unique<Tracing>(variables, std::move(*collector), write_line) : nullptr;
  } catch (const Error& error) {
    write_line(std::string("warning: tracing is off: ") + error.what());
    return nullptr;
  }
}

}  // namespace

void start_telemetry(const RuntimeContext& context, Admission& admission, const WriteLine& write_line) {
  // The server's threads outlive every call, so it is never freed.
  static auto* const telemetry = new Telemetry();
  telemetry->metrics = start_metrics(context, admission, write_line);
  if (context.options().get(http::kAccessLog)) telemetry->access_log = write_line;
  telemetry->tracing = start_tracing(context, write_line);
  if (!telemetry->metrics && !telemetry->access_log && !telemetry->tracing) return;
  const bridge::TelemetryTable table = table_of(*telemetry);
  bridge::wherry_install_telemetry(&table);
}

}  // namespace wherry
