#include "wherry/otlp.h"

#include <endian.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "otlp.pb.h"
#include "rpc/frame.h"
#include "sys/fail.h"

namespace wherry {
namespace {

constexpr int kMaxAttempts = 5;
constexpr std::chrono::seconds kLongestPause{60};

std::optional<std::string> setting_in(const Variables& variables, const std::string& name) {
  auto value = variables(name);
  return value == "" ? std::nullopt : value;
}

bool is_true(const std::optional<std::string>& setting) {
  return ::strcasecmp(setting.value_or("").c_str(), "true") == 0;
}

std::map<std::string, std::string> parse_pairs(const std::optional<std::string>& setting) {
  std::map<std::string, std::string> pairs;
  const std::string list = setting.value_or("");
  for (const auto pair : split(list, ',')) {
    const auto equals = pair.find('=');
    if (equals != std::string_view::npos)
      pairs[std::string(trim(pair.substr(0, equals)))] = percent_decode(trim(pair.substr(equals + 1)));
  }
  return pairs;
}

void set_value(pb::TraceExport::Attribute::Value& to, const std::string& value) {
  to.set_string_value(printable(value));
}
void set_value(pb::TraceExport::Attribute::Value& to, std::int64_t value) { to.set_int_value(value); }

void add_attributes(const auto& pairs, auto& message) {
  for (const auto& [key, value] : pairs) {
    auto& attribute = *message.add_attributes();
    attribute.set_key(printable(key));
    set_value(*attribute.mutable_value(), value);
  }
}

template <typename T>
bool is_one_of(T value, std::initializer_list<T> values) {
  return std::ranges::find(values, value) != values.end();
}

// Empty unless it is all hexadecimal.
std::string from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0) return "";
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    unsigned char byte = 0;
    if (std::from_chars(&hex[i], &hex[i] + 2, byte, 16).ptr != &hex[i] + 2) return "";
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

bool is_id(const std::string& id, std::size_t size) {
  return id.size() == size && id.find_first_not_of('\0') != std::string::npos;
}

}  // namespace

std::optional<TraceParent> parse_traceparent(std::string_view header) {
  const auto parts = split(header, '-');
  if (parts.size() < 4) return std::nullopt;
  const std::string flags = from_hex(parts[3]);
  TraceParent parent{from_hex(parts[1]), from_hex(parts[2])};
  if (!is_id(parent.trace_id, 16) || !is_id(parent.span_id, 8) || flags.size() != 1) return std::nullopt;
  parent.sampled = (flags[0] & 1) != 0;
  return parent;
}

std::string format_traceparent(const TraceParent& parent) {
  return text("00-{}-{}-0{:d}", id_in_hex(parent.trace_id), id_in_hex(parent.span_id), parent.sampled);
}

std::string id_in_hex(std::string_view id) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const std::uint8_t byte : as_bytes(id)) hex += {digits[byte >> 4], digits[byte & 15]};
  return hex;
}

Sampler::Sampler(const Variables& variables) {
  const std::string name = setting_in(variables, "OTEL_TRACES_SAMPLER").value_or("parentbased_always_on");
  follows_parent_ = name.starts_with("parentbased_");
  if (name.ends_with("always_off")) ratio_ = 0;
  if (name.ends_with("traceidratio"))
    ratio_ = parse_real(variables("OTEL_TRACES_SAMPLER_ARG").value_or("")).value_or(1);
}

bool Sampler::keeps(const std::optional<TraceParent>& parent) const {
  if (parent && follows_parent_) return parent->sampled;
  if (ratio_ >= 1) return true;
  std::uint64_t draw = 0;
  if (parent) {
    std::memcpy(&draw, &parent->trace_id[8], sizeof draw);
  } else {
    ::arc4random_buf(&draw, sizeof draw);
  }
  return static_cast<double>(be64toh(draw)) < ratio_ * 0x1p64;
}

// It doubles, and is spread so that a node's senders do not all come back at once.
std::optional<std::chrono::milliseconds> pause_before_retry(int attempt, const ExportFailure& failure) {
  if (!failure.is_transient || attempt >= kMaxAttempts) return std::nullopt;
  const std::chrono::milliseconds backoff((250 + ::arc4random_uniform(250)) << (attempt - 1));
  return std::max<std::chrono::milliseconds>(backoff, std::min(failure.requested_pause, kLongestPause));
}

std::optional<Collector> Collector::named_by(const Variables& variables, const std::string& default_service) {
  const auto setting = [&](const std::string& name) { return setting_in(variables, name); };
  // A variable for traces overrides the one for all signals.
  const auto exporter_setting = [&](const std::string& name) {
    auto specific = setting("OTEL_EXPORTER_OTLP_TRACES_" + name);
    return specific ? specific : setting("OTEL_EXPORTER_OTLP_" + name);
  };
  // Spans and the headers' credentials go in plain text only where that is asked for.
  const auto with_scheme = [&](const std::string& address) {
    if (address.find("://") != std::string::npos) return address;
    return (is_true(exporter_setting("INSECURE")) ? "http://" : "https://") + address;
  };

  const auto endpoint = exporter_setting("ENDPOINT");
  if (!endpoint || is_true(setting("OTEL_SDK_DISABLED")) || setting("OTEL_TRACES_EXPORTER") == "none") {
    return std::nullopt;
  }
  Collector collector;
  const std::string protocol = exporter_setting("PROTOCOL").value_or("http/protobuf");
  collector.grpc = protocol == "grpc";
  // A collector that takes http/json takes protobuf at the same address.
  if (!collector.grpc && protocol != "http/protobuf" && protocol != "http/json") {
    fail(Code::InvalidArgument, "OTEL_EXPORTER_OTLP_PROTOCOL is {}, not grpc or http/protobuf", quote(protocol));
  }
  const std::string base = with_scheme(endpoint->substr(0, endpoint->find_last_not_of('/') + 1));
  if (collector.grpc) {
    collector.url = base + "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    collector.headers = {{"content-type", "application/grpc"}, {"te", "trailers"}};
  } else {
    collector.url = with_scheme(setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").value_or(base + "/v1/traces"));
    collector.headers = {{"content-type", "application/x-protobuf"}};
  }
  for (const auto& [name, value] : parse_pairs(exporter_setting("HEADERS"))) {
    if ((name + value).find_first_of("\r\n") != std::string::npos) {
      fail(Code::InvalidArgument, "OTEL_EXPORTER_OTLP_HEADERS has a line break in {}", quote(name));
    }
    collector.headers.emplace_back(name, value);
  }
  collector.timeout =
      std::chrono::milliseconds(parse_number<std::uint32_t>(exporter_setting("TIMEOUT").value_or("")).value_or(10'000));
  collector.authority = exporter_setting("CERTIFICATE");
  collector.client_certificate = exporter_setting("CLIENT_CERTIFICATE");
  collector.client_key = exporter_setting("CLIENT_KEY");

  collector.resource = parse_pairs(setting("OTEL_RESOURCE_ATTRIBUTES"));
  if (const auto name = setting("OTEL_SERVICE_NAME")) collector.resource["service.name"] = *name;
  collector.resource.emplace("service.name", default_service);
  return collector;
}

std::string Collector::encode(const std::vector<SpanRecord>& spans) const {
  constexpr int status_error = 2;
  pb::TraceExport request;
  add_attributes(resource, *request.mutable_resource_spans()->mutable_resource());
  for (const auto& record : spans) {
    auto& span = *request.mutable_resource_spans()->mutable_scope_spans()->add_spans();
    span.set_trace_id(record.trace_id);
    span.set_span_id(record.span_id);
    span.set_parent_span_id(record.parent_id);
    span.set_name(printable(record.name));
    span.set_kind(static_cast<std::uint32_t>(record.kind));
    span.set_start_time_unix_nano(std::chrono::nanoseconds(record.start.time_since_epoch()).count());
    span.set_end_time_unix_nano(std::chrono::nanoseconds(record.end.time_since_epoch()).count());
    if (record.failed) span.mutable_status()->set_code(status_error);
    add_attributes(record.attributes, span);
    add_attributes(record.numbers, span);
  }
  std::string body;
  if (grpc) {
    body += '\0';
    append_u32(body, request.ByteSizeLong());
  }
  return body + request.SerializeAsString();
}

std::optional<ExportFailure> Collector::failure_in(const CollectorAnswer& answer) const {
  if (answer.status / 100 != 2) {
    return ExportFailure{text("HTTP status {}", answer.status), is_one_of(answer.status, {429L, 502L, 503L, 504L}),
                         answer.retry_after};
  }
  if (!grpc) return std::nullopt;
  // gRPC answers 200 whatever happens.
  const auto status = parse_number<int>(answer.grpc_status);
  if (!status) return ExportFailure{"its answer has no grpc-status"};
  if (status == 0) return std::nullopt;
  // Cancelled, DeadlineExceeded, Aborted, OutOfRange, Unavailable and DataLoss.
  return ExportFailure{text("gRPC status {}, {}", *status, quote(percent_decode(answer.grpc_message))),
                       is_one_of(*status, {1, 4, 10, 11, 14, 15})};
}

}  // namespace wherry
