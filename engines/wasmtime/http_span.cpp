#include "http_span.h"

#include <charconv>

#include "wherry/host_patterns.h"

namespace wherry {
namespace {

void describe_server(const HttpRecord& record, SpanRecord& span) {
  std::string_view host = record.authority;
  std::uint16_t port = record.scheme == "https" ? 443 : 80;
  if (const std::size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    std::from_chars(host.begin() + colon + 1, host.end(), port);
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (host.empty()) return;
  span.attributes.emplace_back("server.address", host);
  span.numbers.emplace_back("server.port", port);
}

}  // namespace

SpanRecord span_of(const HttpRecord& record, const TraceParent& self, const std::string& parent_id) {
  const std::string_view method = standard_method(record.method);
  SpanRecord span;
  span.name = method == kOtherMethod ? "HTTP" : method;
  span.kind = record.outgoing ? SpanKind::Client : SpanKind::Server;
  span.trace_id = self.trace_id;
  span.span_id = self.span_id;
  span.parent_id = parent_id;
  span.start = record.start;
  span.end = record.start + record.duration;
  // A 4xx is the client's fault.
  span.failed = !record.error.empty() || record.status >= (record.outgoing ? 400 : 500);

  const auto add = [&](const char* key, std::string_view value) {
    if (!value.empty()) span.attributes.emplace_back(key, value);
  };
  add("http.request.method", method);
  if (method == kOtherMethod) add("http.request.method_original", record.method);
  describe_server(record, span);
  if (record.outgoing) {
    add("url.full", record.scheme + "://" + record.authority + record.path);
  } else {
    add("url.scheme", "http");
    add("url.path", record.path);
    add("client.address", address_text(record.client));
    add("network.protocol.version", record.version);
    add("user_agent.original", record.user_agent);
  }
  if (record.status != 0) span.numbers.emplace_back("http.response.status_code", record.status);
  if (span.failed) add("error.type", record.error.empty() ? std::to_string(record.status) : record.error);
  return span;
}

}  // namespace wherry
