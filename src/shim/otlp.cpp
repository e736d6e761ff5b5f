#include "shim/otlp.h"

#include <curl/curl.h>
#include <strings.h>

#include <algorithm>
#include <memory>

#include "otlp.pb.h"
#include "rpc/frame.h"
#include "sys/fail.h"
#include "sys/process.h"
#include "sys/shared_library.h"

#define CURL_FUNCTION(name) curl.function<decltype(curl_##name)>("curl_" #name)

namespace wherry {
namespace {

// A variable for traces overrides the one for all signals.
std::optional<std::string> exporter_setting(std::string_view name) {
  auto specific = environment_value(text("OTEL_EXPORTER_OTLP_TRACES_{}", name).c_str());
  return specific ? specific : environment_value(text("OTEL_EXPORTER_OTLP_{}", name).c_str());
}

bool is_true(const std::optional<std::string>& setting) {
  return ::strcasecmp(setting.value_or("").c_str(), "true") == 0;
}

// Spans and the headers' credentials go in plain text only where that is asked for.
std::string with_scheme(const std::string& endpoint) {
  if (endpoint.find("://") != std::string::npos) return endpoint;
  return (is_true(exporter_setting("INSECURE")) ? "http://" : "https://") + endpoint;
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

void add_attributes(const auto& pairs, auto& message) {
  for (const auto& [key, value] : pairs) {
    auto& attribute = *message.add_attributes();
    attribute.set_key(printable(key));
    attribute.mutable_value()->set_string_value(printable(value));
  }
}

std::size_t discard(const char* /*data*/, std::size_t size, std::size_t count, void* /*user*/) { return size * count; }

// Trailers come this way too.
std::size_t keep_header(const char* data, std::size_t size, std::size_t count, void* lines) {
  static_cast<std::string*>(lines)->append(data, size * count);
  return size * count;
}

template <typename T>
bool is_one_of(T value, std::initializer_list<T> values) {
  return std::ranges::find(values, value) != values.end();
}

ExportFailure transport_failure(CURLcode result, const char* description) {
  return {description, is_one_of(result, {CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
                                          CURLE_SEND_ERROR, CURLE_RECV_ERROR, CURLE_GOT_NOTHING, CURLE_HTTP2_STREAM})};
}

// gRPC answers 200 whatever happens. `headers` are the lines of the headers and trailers.
std::optional<ExportFailure> grpc_failure(const std::string& headers) {
  const auto status = parse_number<int>(status_field(headers, "grpc-status"));
  if (!status) return ExportFailure{"its answer has no grpc-status"};
  if (status == 0) return std::nullopt;
  const std::string message = percent_decode(status_field(headers, "grpc-message"));
  // Cancelled, DeadlineExceeded, Aborted, OutOfRange, Unavailable and DataLoss.
  return ExportFailure{text("gRPC status {}, {}", *status, quote(message)), is_one_of(*status, {1, 4, 10, 11, 14, 15})};
}

}  // namespace

std::optional<OtlpExporter> OtlpExporter::from_environment(const std::string& engine, const std::string& pod) {
  const auto endpoint = exporter_setting("ENDPOINT");
  if (!endpoint || is_true(environment_value("OTEL_SDK_DISABLED")) ||
      environment_value("OTEL_TRACES_EXPORTER") == "none") {
    return std::nullopt;
  }
  OtlpExporter exporter;
  const std::string protocol = exporter_setting("PROTOCOL").value_or("http/protobuf");
  exporter.grpc_ = protocol == "grpc";
  // A collector that takes http/json takes protobuf at the same address.
  if (!exporter.grpc_ && protocol != "http/protobuf" && protocol != "http/json") {
    fail(Code::InvalidArgument, "OTEL_EXPORTER_OTLP_PROTOCOL is {}, not grpc or http/protobuf", quote(protocol));
  }
  const std::string base = with_scheme(endpoint->substr(0, endpoint->find_last_not_of('/') + 1));
  exporter.url_ = with_scheme(environment_value("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").value_or(base + "/v1/traces"));
  exporter.headers_ = {"content-type: application/x-protobuf", "expect:"};
  if (exporter.grpc_) {
    exporter.url_ = base + "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
    exporter.headers_ = {"content-type: application/grpc", "te: trailers"};
  }
  for (const auto& [name, value] : parse_pairs(exporter_setting("HEADERS"))) {
    exporter.headers_.push_back(text("{}: {}", name, value));
    if (exporter.headers_.back().find_first_of("\r\n") != std::string::npos) {
      fail(Code::InvalidArgument, "OTEL_EXPORTER_OTLP_HEADERS has a line break in {}", quote(name));
    }
  }

  exporter.resource_ = parse_pairs(environment_value("OTEL_RESOURCE_ATTRIBUTES"));
  if (const auto name = environment_value("OTEL_SERVICE_NAME")) exporter.resource_["service.name"] = *name;
  exporter.resource_.emplace("service.name", text("containerd-shim-{}-v1", engine));
  if (!pod.empty()) exporter.resource_["pod.sandbox.id"] = pod;
  return exporter;
}

std::string OtlpExporter::encode(const std::vector<SpanRecord>& spans) const {
  constexpr int status_error = 2;
  pb::TraceExport request;
  add_attributes(resource_, *request.mutable_resource_spans()->mutable_resource());
  for (const auto& record : spans) {
    auto& span = *request.mutable_resource_spans()->mutable_scope_spans()->add_spans();
    span.set_trace_id(record.trace_id);
    span.set_span_id(record.span_id);
    span.set_parent_span_id(record.parent_id);
    span.set_name(printable(record.name));
    span.set_start_time_unix_nano(std::chrono::nanoseconds(record.start.time_since_epoch()).count());
    span.set_end_time_unix_nano(std::chrono::nanoseconds(record.end.time_since_epoch()).count());
    if (record.failed) span.mutable_status()->set_code(status_error);
    add_attributes(record.attributes, span);
  }
  std::string body;
  if (grpc_) {
    body += '\0';
    append_u32(body, request.ByteSizeLong());
  }
  return body + request.SerializeAsString();
}

std::optional<ExportFailure> OtlpExporter::send(const std::vector<SpanRecord>& spans) const {
  static const SharedLibrary curl("libcurl.so.4");
  const std::unique_ptr<CURL, void (*)(CURL*)> transfer(CURL_FUNCTION(easy_init)(), CURL_FUNCTION(easy_cleanup));
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, CURL_FUNCTION(slist_free_all));
  for (const auto& header : headers_) headers.reset(CURL_FUNCTION(slist_append)(headers.release(), header.c_str()));

  const std::string body = encode(spans);
  const auto set = [&](CURLoption option, auto value) { CURL_FUNCTION(easy_setopt)(transfer.get(), option, value); };
  set(CURLOPT_URL, url_.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_WRITEFUNCTION, discard);
  std::string answer;
  set(CURLOPT_HEADERFUNCTION, keep_header);
  set(CURLOPT_HEADERDATA, &answer);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, parse_number<long>(exporter_setting("TIMEOUT").value_or("")).value_or(10'000));
  if (grpc_) set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
  for (const auto& [name, option] :
       {std::pair{"CERTIFICATE", CURLOPT_CAINFO}, std::pair{"CLIENT_CERTIFICATE", CURLOPT_SSLCERT},
        std::pair{"CLIENT_KEY", CURLOPT_SSLKEY}}) {
    if (const auto path = exporter_setting(name)) set(option, path->c_str());
  }
  if (const CURLcode result = CURL_FUNCTION(easy_perform)(transfer.get()); result != CURLE_OK) {
    return transport_failure(result, CURL_FUNCTION(easy_strerror)(result));
  }
  long status = 0;
  CURL_FUNCTION(easy_getinfo)(transfer.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return grpc_ ? grpc_failure(answer) : std::nullopt;
  curl_off_t pause = 0;
  CURL_FUNCTION(easy_getinfo)(transfer.get(), CURLINFO_RETRY_AFTER, &pause);
  return ExportFailure{text("HTTP status {}", status), is_one_of(status, {429L, 502L, 503L, 504L}),
                       std::chrono::seconds(pause)};
}

}  // namespace wherry
