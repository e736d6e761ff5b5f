#include "metrics.h"

#include <algorithm>

namespace wherry {
namespace {

using namespace std::chrono_literals;
using bridge::Mishap;

struct Bound {
  std::chrono::nanoseconds most;
  std::string_view label;
};

// OpenTelemetry's for HTTP.
constexpr std::array<Bound, 15> kBounds{{{5ms, "0.005"},
                                         {10ms, "0.01"},
                                         {25ms, "0.025"},
                                         {50ms, "0.05"},
                                         {75ms, "0.075"},
                                         {100ms, "0.1"},
                                         {250ms, "0.25"},
                                         {500ms, "0.5"},
                                         {750ms, "0.75"},
                                         {1s, "1"},
                                         {2500ms, "2.5"},
                                         {5s, "5"},
                                         {7500ms, "7.5"},
                                         {10s, "10"},
                                         {std::chrono::nanoseconds::max(), "+Inf"}}};

std::string heading(const std::string& name, std::string_view type, std::string_view help) {
  return "# HELP " + name + " " + std::string(help) + "\n# TYPE " + name + " " + std::string(type) + "\n";
}

std::string label(std::string_view name, std::string_view value) {
  return std::string(name) + "=\"" + std::string(value) + "\"";
}

std::string sample(const std::string& name, const std::string& labels, auto value) {
  return name + (labels.empty() ? "" : "{" + labels + "}") + " " + std::to_string(value) + "\n";
}

std::string gauge(const std::string& name, std::string_view help, std::uint64_t value) {
  return heading(name, "gauge", help) + sample(name, "", value);
}

}  // namespace

const char* name_of(Mishap mishap) {
  switch (mishap) {
    case Mishap::QueueFull:
      return "queue_full";
    case Mishap::QueueTimeout:
      return "queue_timeout";
    case Mishap::Memory:
      return "memory";
    case Mishap::RequestTimeout:
      return "request_timeout";
    case Mishap::Drain:
      return "drain_timeout";
    case Mishap::Abandoned:
      return "abandoned";
    case Mishap::SlowProbe:
      return "slow_probe";
    case Mishap::Trap:
      return "trap";
    case Mishap::HandlerError:
      break;
  }
  return "handler_error";
}

std::string DurationHistogram::Labels::render() const {
  if (method.empty()) return label("otel_metric_overflow", "true");
  std::string text = label("http_request_method", method);
  if (status != 0) text += "," + label("http_response_status_code", std::to_string(status));
  if (!error.empty()) text += "," + label("error_type", error);
  return text;
}

void DurationHistogram::add(const HttpRecord& record) {
  const auto bucket = std::ranges::lower_bound(kBounds, record.duration, {}, &Bound::most) - kBounds.begin();
  const Labels labels{record.status, standard_method(record.method), record.error};
  const std::scoped_lock lock(mutex_);
  Series& series = series_.size() < kMaxSeries || series_.contains(labels) ? series_[labels] : series_[Labels()];
  ++series.buckets.at(static_cast<std::size_t>(bucket));
  series.sum += record.duration;
}

std::string DurationHistogram::render(const std::string& name, std::string_view help) const {
  // Requests wait for the copy, and not for the text.
  std::unique_lock lock(mutex_);
  const std::map<Labels, Series> snapshot = series_;
  lock.unlock();

  std::string text = heading(name, "histogram", help);
  for (const auto& [key, series] : snapshot) {
    const std::string labels = key.render();
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < kBounds.size(); ++i) {
      count += series.buckets.at(i);
      text += sample(name + "_bucket", labels + "," + label("le", kBounds.at(i).label), count);
    }
    text += sample(name + "_sum", labels, series.sum.count()) + sample(name + "_count", labels, count);
  }
  return text;
}

void Metrics::begin(const HttpRecord& record) { ++(record.outgoing ? active_calls_ : active_requests_); }

void Metrics::end(const HttpRecord& record) {
  (record.outgoing ? calls_ : requests_).add(record);
  --(record.outgoing ? active_calls_ : active_requests_);
}

void Metrics::count(Mishap mishap) { ++mishaps_.at(static_cast<std::size_t>(mishap)); }

std::string Metrics::render(const Occupancy& occupancy) const {
  const auto by_cause = [this](const std::string& name, std::string_view help, std::initializer_list<Mishap> causes) {
    std::string lines = heading(name, "counter", help);
    for (const Mishap cause : causes) {
      lines += sample(name, label("cause", name_of(cause)), mishaps_.at(static_cast<std::size_t>(cause)).load());
    }
    return lines;
  };
  std::string text =
      gauge("http_server_active_requests", "Requests in flight, queued ones included.", active_requests_);
  text += requests_.render("http_server_request_duration_seconds", "From a request's head to its response's end.");
  text += gauge("http_client_active_requests", "Outgoing calls that wait for a response.", active_calls_);
  text += calls_.render("http_client_request_duration_seconds", "From an outgoing call to its response's head.");
  text += gauge("wherry_queued_requests", "Requests that wait for their turn.", occupancy.queued);
  text += gauge("wherry_running_requests", "Requests that have their turn.", occupancy.running);
  text += by_cause("wherry_shed_requests_total", "Requests that the server refused or ended.",
                   {Mishap::QueueFull, Mishap::QueueTimeout, Mishap::Memory, Mishap::RequestTimeout, Mishap::Drain,
                    Mishap::Abandoned, Mishap::SlowProbe});
  text += by_cause("wherry_guest_failures_total", "Requests whose guest trapped or gave no valid response.",
                   {Mishap::Trap, Mishap::HandlerError});
  text += gauge("wherry_instances", "Instances of the guest, idle ones included.", occupancy.instances);
  text += gauge("wherry_memory_used_bytes", "Memory that the kernel cannot reclaim.", occupancy.memory_used);
  if (occupancy.memory_limit) {
    text += gauge("wherry_memory_limit_bytes", "The container's memory limit.", *occupancy.memory_limit);
  }
  return text;
}

}  // namespace wherry
