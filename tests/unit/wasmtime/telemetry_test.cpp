// Metrics, the access log and spans, driven as the bridge drives them.
#include "wasmtime/telemetry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "wasmtime/access_log.h"
#include "wasmtime/http_span.h"
#include "wasmtime/lend.h"
#include "wasmtime/metrics_endpoint.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using bridge::lend_text;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::StartsWith;
using Strings = std::map<std::string, std::string>;

constexpr std::string_view kSampled = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

Time now;
Time fake_time() { return now; }

Variables variables_of(const Strings& values) {
  return [values](const std::string& name) {
    return values.contains(name) ? std::optional(values.at(name)) : std::nullopt;
  };
}

Collector some_collector() {
  return Collector::named_by(variables_of({{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector"}}), "test")
      .value_or(Collector());
}

HttpRecord record_of(const std::string& method, std::uint16_t status, std::chrono::nanoseconds duration = 1ms) {
  HttpRecord record;
  record.method = method;
  record.status = status;
  record.duration = duration;
  return record;
}

TEST(Metrics, ABucketCountsAllDurationsUpToItsBound) {
  DurationHistogram histogram;
  for (const auto duration : {5'000'000ns, 5'000'001ns, 20'000'000'000ns})
    histogram.add(record_of("GET", 200, duration));
  const std::string labels = R"({http_request_method="GET",http_response_status_code="200")";
  EXPECT_THAT(histogram.render("t", "Time."),
              AllOf(HasSubstr("t_bucket" + labels + ",le=\"0.005\"} 1\n"), HasSubstr(labels + ",le=\"10\"} 2\n"),
                    HasSubstr(labels + ",le=\"+Inf\"} 3\n"), HasSubstr("t_sum" + labels + "} 20.010000\n"),
                    EndsWith("t_count" + labels + "} 3\n")));
}

TEST(Metrics, NoClientOrGuestMakesSeriesWithoutEnd) {
  DurationHistogram histogram;
  for (std::uint16_t status = 200; status < 1000; ++status) histogram.add(record_of(std::to_string(status), status));
  histogram.add(record_of("\"", 200));
  EXPECT_THAT(histogram.render("t", "Time."),
              AllOf(HasSubstr("t_count{otel_metric_overflow=\"true\"} 600\n"),
                    HasSubstr(R"(t_count{http_request_method="_OTHER",http_response_status_code="200"} 2)")));
}

TEST(Metrics, OnlyTheirPathIsServed) {
  const auto answer = [](std::string_view head) { return answer_scrape(head, [] { return "up 1\n"; }); };
  EXPECT_THAT(answer("GET /metrics?x=1 HTTP/1.1"), AllOf(StartsWith("HTTP/1.1 200"), EndsWith("\r\n\r\nup 1\n")));
  EXPECT_THAT(answer("HEAD /metrics HTTP/1.1"), AllOf(HasSubstr("Content-Length: 5\r\n"), EndsWith("\r\n\r\n")));
  EXPECT_THAT(answer("GET /metricsx HTTP/1.1"), StartsWith("HTTP/1.1 404"));
  EXPECT_THAT(answer("POST /metrics HTTP/1.1"), StartsWith("HTTP/1.1 405"));
}

TEST(AccessLog, ALineIsJson) {
  HttpRecord record = record_of("GET", 200, 12'034'567ns);
  record.start = std::chrono::system_clock::time_point(1'709'183'045'006ms);
  record.client.back() = 1;
  record.path = "/\"\\\n\x7F\xFF";
  EXPECT_EQ(access_log_line(record, "\x0A\xF7"),
            R"({"time":"2024-02-29T05:04:05.006Z","request":0,"client":"::1","method":"GET",)"
            R"("path":"/\"\\\u000a\u007f\u00ff","status":200,"bytes":0,"duration_ms":12.034,"trace_id":"0af7"})");
}

struct Watching : testing::Test {
  std::unique_ptr<Watched> begin(const bridge::WatchedHead& head) {
    headers.clear();
    const auto put = [](void* map, bridge::HeaderField field) {
      (*static_cast<Strings*>(map))[std::string(field.name)] = field.value;
    };
    return telemetry.begin(head, {&headers, put});
  }

  std::unique_ptr<Watched> begin(std::string_view traceparent, Watched* parent = nullptr) {
    bridge::WatchedHead head{};
    head.outgoing = parent != nullptr;
    head.parent = parent;
    head.traceparent = lend_text(traceparent);
    return begin(head);
  }

  void trace(const Strings& variables = {}) {
    telemetry.tracing = std::make_unique<Tracing>(variables_of(variables), some_collector(), nullptr);
  }

  Telemetry telemetry;
  Strings headers;
};

TEST_F(Watching, AnyHeadMakesOneShortLineOfPrintableAscii) {
  std::string line;
  telemetry.access_log = [&](const std::string& written) { line = written; };
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  for (int round = 0; round < 50; ++round) {
    std::string noise(random() % 8000, '\0');
    for (char& byte : noise) byte = static_cast<char>(random());
    bridge::WatchedHead head{};
    head.method = head.authority = head.path = head.user_agent = lend_text(noise);
    telemetry.end(*begin(head), {});
    EXPECT_THAT(line, EndsWith("}"));
    EXPECT_LT(line.size(), 16U << 10);
    EXPECT_TRUE(std::ranges::all_of(line, [](char byte) { return byte >= ' ' && byte <= '~'; }));
  }
}

TEST_F(Watching, OnlyARequestsFirstMishapCounts) {
  telemetry.metrics = std::make_unique<Metrics>();
  const auto request = begin("");
  telemetry.note(*request, bridge::Mishap::Memory);
  telemetry.note(*request, bridge::Mishap::Trap);
  EXPECT_THAT(telemetry.metrics->render({}), HasSubstr("\nhttp_server_active_requests 1\n"));
  telemetry.end(*request, {.status = 503, .body_bytes = 0, .error = {}});
  EXPECT_THAT(telemetry.metrics->render({}),
              AllOf(HasSubstr("{cause=\"memory\"} 1\n"), HasSubstr("{cause=\"trap\"} 0\n"),
                    HasSubstr("=\"503\",error_type=\"memory\"} 1\n"), HasSubstr("\nhttp_server_active_requests 0\n")));
  EXPECT_THAT(headers, IsEmpty());
}

TEST_F(Watching, ACallGoesBeneathTheGuestsOwnSpanOrElseBeneathItsRequest) {
  trace();
  const auto request = begin(kSampled);
  EXPECT_EQ(id_in_hex(request->parent_id), "b7ad6b7169203331");
  EXPECT_EQ(headers.at("traceparent"), format_traceparent(request->trace));
  const auto call = begin("", request.get());
  EXPECT_EQ(call->parent_id, request->trace.span_id);
  EXPECT_EQ(headers.at("traceparent"), format_traceparent({request->trace.trace_id, call->trace.span_id, true}));
  const TraceParent guests{request->trace.trace_id, new_span_id(), true};
  EXPECT_EQ(begin(format_traceparent(guests), request.get())->parent_id, guests.span_id);
}

TEST_F(Watching, ABadTraceparentStartsANewTrace) {
  trace();
  for (const char* header : {"nonsense", "00-00000000000000000000000000000000-b7ad6b7169203331-01",
                             "00-0af7651916cd43dd8448eb211c80319c0-b7ad6b7169203331-01"}) {
    EXPECT_THAT(begin(header)->parent_id, IsEmpty());
    EXPECT_TRUE(parse_traceparent(headers.at("traceparent")));
  }
}

TEST_F(Watching, ARequestAndItsCallsAreSampledTogether) {
  trace({{"OTEL_TRACES_SAMPLER", "traceidratio"}, {"OTEL_TRACES_SAMPLER_ARG", "0.5"}});
  int sampled = 0;
  for (int round = 0; round < 200; ++round) {
    const auto request = begin("");
    EXPECT_EQ(begin("", request.get())->trace.sampled, request->trace.sampled);
    sampled += request->trace.sampled ? 1 : 0;
  }
  EXPECT_NEAR(sampled, 100, 70);
}

TEST_F(Watching, ACallsSpanHasItsServerAndNoPassword) {
  trace();
  bridge::WatchedHead head{};
  head.outgoing = true;
  head.scheme = lend_text("https");
  head.authority = lend_text("user:password@[::1]:8443");
  head.path = lend_text("/a");
  const auto call = begin(head);
  telemetry.end(*call, {.status = 0, .body_bytes = 0, .error = lend_text("Connect(Os { code: 111 })")});
  const SpanRecord span = span_of(call->record, call->trace, "");
  EXPECT_TRUE(span.failed);
  EXPECT_THAT(span.attributes, AllOf(Contains(Pair("url.full", "https://[::1]:8443/a")),
                                     Contains(Pair("server.address", "::1")), Contains(Pair("error.type", "Connect"))));
  EXPECT_THAT(span.numbers, ElementsAre(Pair("server.port", 8443)));
}

struct Exporting : testing::Test {
  // The body of the batch that is due, if any.
  std::string take() {
    std::string body;
    pause = queue.next({&body, [](void* to, bridge::SpanBatch batch) { *static_cast<std::string*>(to) = batch.body; }});
    return body;
  }

  void answer(std::uint16_t status, std::string_view retry_after = "") {
    bridge::SpanReceipt receipt{};
    receipt.status = status;
    receipt.retry_after = lend_text(retry_after);
    queue.sent(receipt);
  }

  bool add(const std::string& name = "GET") {
    SpanRecord span;
    span.name = name;
    return queue.add(span);
  }

  std::vector<std::string> log;
  SpanQueue queue{some_collector(), [this](const std::string& line) { log.push_back(line); }, fake_time};
  bridge::SpanPause pause{};
};

TEST_F(Exporting, ABatchLeavesAfterAWhileOrWhenFull) {
  EXPECT_FALSE(add("first"));
  EXPECT_THAT(take(), IsEmpty());
  now += Duration(pause.wait);
  EXPECT_THAT(take(), HasSubstr("first"));
  answer(200);
  for (std::size_t i = 1; i < SpanQueue::kBatchSize; ++i) EXPECT_FALSE(add());
  EXPECT_TRUE(add("last"));
  EXPECT_THAT(take(), AllOf(HasSubstr("last"), Not(HasSubstr("first"))));
}

TEST_F(Exporting, ABusyCollectorGetsFiveAttemptsAtItsOwnPace) {
  add();
  now += SpanQueue::kBatchDelay;
  for (int attempt = 0; attempt < 5; ++attempt) {
    EXPECT_THAT(take(), HasSubstr("GET"));
    answer(503, "30");
    now += 29s;
    EXPECT_THAT(take(), IsEmpty());
    now += 1s;
  }
  EXPECT_THAT(take(), IsEmpty());
  EXPECT_THAT(log, ElementsAre("warning: dropped 1 spans: HTTP status 503"));
}

TEST_F(Exporting, DropsAreBoundedInMemoryAndInTheLog) {
  for (std::size_t i = 0; i < SpanQueue::kMaxSpans + 7; ++i) add();
  for (int batch = 0; batch < 4; ++batch) {
    if (batch == 3) now += 1min;
    EXPECT_THAT(take(), Not(IsEmpty()));
    answer(401);
  }
  EXPECT_THAT(log, ElementsAre(HasSubstr("dropped 7 spans: they come faster"), HasSubstr("dropped 2048 spans: HTTP")));
}

TEST_F(Exporting, AtTheEndAllGetsOneAttempt) {
  add();
  queue.hurry();
  EXPECT_THAT(take(), HasSubstr("GET"));
  answer(503);
  EXPECT_THAT(take(), IsEmpty());
  EXPECT_TRUE(pause.finished);
}

}  // namespace
}  // namespace wherry
