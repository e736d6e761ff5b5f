#include "sys/span.h"

#include <cstdlib>
#include <exception>

namespace wherry {
namespace {

thread_local TraceContext thread_context;

std::string random_id(std::size_t size) {
  std::string id(size, '\0');
  ::arc4random_buf(id.data(), size);
  return id;
}

}  // namespace

std::string new_trace_id() { return random_id(16); }
std::string new_span_id() { return random_id(8); }

Span::Span(std::string_view name, const TraceContext& parent) : sink_(parent.sink) {
  if (sink_ == nullptr) return;
  exceptions_at_start_ = std::uncaught_exceptions();
  record_.name = name;
  record_.trace_id = parent.trace_id.empty() ? new_trace_id() : parent.trace_id;
  record_.span_id = new_span_id();
  record_.parent_id = parent.span_id;
  record_.start = std::chrono::system_clock::now();
}

Span::Span(std::string_view name) : Span(name, thread_context) {}

Span::~Span() {
  if (sink_ == nullptr) return;
  record_.end = std::chrono::system_clock::now();
  record_.failed = std::uncaught_exceptions() > exceptions_at_start_;
  (*sink_)(std::move(record_));
}

void Span::set(std::string_view key, std::string_view value) {
  if (sink_ != nullptr) record_.attributes.emplace_back(key, value);
}

void set_trace_context(TraceContext context) { thread_context = std::move(context); }

}  // namespace wherry
