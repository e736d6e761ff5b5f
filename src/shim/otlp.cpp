#include "shim/otlp.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>

#include "jail/process_setup.h"
#include "sys/shared_library.h"
#include "sys/text.h"

#define CURL_FUNCTION(name) LIBRARY_FUNCTION("libcurl.so.4", curl_##name)

namespace wherry {
namespace {

std::size_t discard(const char* /*data*/, std::size_t size, std::size_t count, void* /*user*/) { return size * count; }

// Trailers come this way too.
std::size_t keep_header(const char* data, std::size_t size, std::size_t count, void* lines) {
  static_cast<std::string*>(lines)->append(data, size * count);
  return size * count;
}

// Distributions disagree on the place, and a libcurl that is linked in belongs to none of them.
const char* nodes_authorities() {
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/ca-bundle.pem",
                           "/etc/ssl/cert.pem", "/etc/ssl/certs/ca-certificates"}) {
    if (::access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

ExportFailure transport_failure(CURLcode result, const char* description) {
  constexpr std::array transient{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
                                 CURLE_SEND_ERROR,           CURLE_RECV_ERROR,      CURLE_GOT_NOTHING,
                                 CURLE_HTTP2_STREAM};
  return {description, std::ranges::count(transient, result) > 0};
}

}  // namespace

std::optional<ExportFailure> send_spans(const Collector& collector, const std::vector<SpanRecord>& spans) {
  // The node's nsswitch.conf may name modules, which a static program cannot load.
  static std::once_flag pinned;
  std::call_once(pinned, pin_name_lookup);

  const std::unique_ptr<CURL, void (*)(CURL*)> transfer(CURL_FUNCTION(easy_init)(), CURL_FUNCTION(easy_cleanup));
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(nullptr, CURL_FUNCTION(slist_free_all));
  const auto add_header = [&](const std::string& line) {
    headers.reset(CURL_FUNCTION(slist_append)(headers.release(), line.c_str()));
  };
  add_header("expect:");
  for (const auto& [name, value] : collector.headers) add_header(text("{}: {}", name, value));

  const std::string body = collector.encode(spans);
  const auto set = [&](CURLoption option, auto value) { CURL_FUNCTION(easy_setopt)(transfer.get(), option, value); };
  set(CURLOPT_URL, collector.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_WRITEFUNCTION, discard);
  std::string answer;
  set(CURLOPT_HEADERFUNCTION, keep_header);
  set(CURLOPT_HEADERDATA, &answer);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(collector.timeout.count()));
  if (collector.grpc) set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE));
  if (const char* authorities = collector.authority ? collector.authority->c_str() : nodes_authorities()) {
    set(CURLOPT_CAINFO, authorities);
  }
  if (collector.client_certificate) set(CURLOPT_SSLCERT, collector.client_certificate->c_str());
  if (collector.client_key) set(CURLOPT_SSLKEY, collector.client_key->c_str());
  if (const CURLcode result = CURL_FUNCTION(easy_perform)(transfer.get()); result != CURLE_OK) {
    return transport_failure(result, CURL_FUNCTION(easy_strerror)(result));
  }
  long status = 0;
  CURL_FUNCTION(easy_getinfo)(transfer.get(), CURLINFO_RESPONSE_CODE, &status);
  curl_off_t pause = 0;
  CURL_FUNCTION(easy_getinfo)(transfer.get(), CURLINFO_RETRY_AFTER, &pause);
  return collector.failure_in({.status = status,
                               .grpc_status = status_field(answer, "grpc-status"),
                               .grpc_message = status_field(answer, "grpc-message"),
                               .retry_after = std::chrono::seconds(pause)});
}

}  // namespace wherry
