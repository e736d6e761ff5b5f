// The connections' clocks, driven as the bridge drives them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "wasmtime/connection_clock.h"
#include "wasmtime/request_log.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using enum bridge::ConnectionEvent;

Time now;
Time fake_time() { return now; }

// How long a connection may stay quiet after `events`, or nothing if for ever.
std::optional<Duration> patience_after(std::initializer_list<bridge::ConnectionEvent> events, bool closing = false) {
  ConnectionClock clock({.header = 30s, .idle = 120s, .linger = 1s}, fake_time);
  for (const auto event : events) clock.note(event);
  for (const Time start = now; now - start < 10min; now += 1s) {
    if (clock.check(closing).expired) return now - start;
  }
  return std::nullopt;
}

TEST(ConnectionClock, WaitsAsLongAsTheStageAllows) {
  EXPECT_EQ(patience_after({}), 30s);
  EXPECT_EQ(patience_after({Read, Http1Request, RequestEnded}), 120s);
  EXPECT_EQ(patience_after({Read, Http1Request, RequestEnded, Read}), 30s);
  EXPECT_EQ(patience_after({Http2Preface, Read}), 120s);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled}), 120s);
  EXPECT_EQ(patience_after({Http2Request, WriteBlocked}), 120s);
}

TEST(ConnectionClock, NeverHoldsAGuestsTimeAgainstTheClient) {
  EXPECT_EQ(patience_after({Http1Request, Read}), std::nullopt);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled, BodyResumed, WriteBlocked, Written}, true), std::nullopt);
}

TEST(ConnectionClock, LingersWhileClosingUnlessAHeadHasBegun) {
  EXPECT_EQ(patience_after({Http1Request, RequestEnded}, true), 1s);
  EXPECT_EQ(patience_after({Read}, true), 30s);
}

TEST(ConnectionClock, ADrippingHeadEarnsNoTime) {
  ConnectionClock clock({.header = 30s, .idle = 120s, .linger = 1s}, fake_time);
  clock.note(Read);
  now += 29s;
  clock.note(Read);
  EXPECT_EQ(clock.check(false).wait, 1000);
}

TEST(RequestLog, KeepsAFailureOnOneLine) {
  const auto text = [](std::string_view view) { return bridge::Text{view.data(), view.size()}; };
  EXPECT_EQ(describe_failure({7, text("GET"), text("/a"), text("caf\u00e9\r\n\x1b[2J\u0085x"), text("at\n   0: f\n")}),
            "request 7 (GET /a) failed: caf\u00e9 [2J x; at 0: f");
}

}  // namespace
}  // namespace wherry
