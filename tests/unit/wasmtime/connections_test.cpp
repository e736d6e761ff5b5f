// What the server decides about connections, probes and its log.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <map>
#include <random>
#include <variant>
#include <vector>

#include "wasmtime/connection_clock.h"
#include "wasmtime/lend.h"
#include "wasmtime/output_buffer.h"
#include "wasmtime/probes.h"
#include "wasmtime/request_log.h"

namespace wherry {
namespace {

using namespace std::chrono_literals;
using enum bridge::ConnectionEvent;
using testing::ElementsAre;
using testing::EndsWith;
using testing::StartsWith;

Time now;
Time fake_time() { return now; }

constexpr ConnectionTimeouts kTimeouts{.header = 30s, .idle = 120s, .linger = 1s};
ConnectionRules rules{kTimeouts, ReadAhead(0, [] { return false; })};
constexpr const char* kPreface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

std::string frame(char type, char flags, std::size_t size) {
  return std::string{0, static_cast<char>(size / 256), static_cast<char>(size % 256), type, flags, 0, 0, 0, 1} +
         std::string(size, '\1');
}

// Each step is an event, or bytes from the client.
using Step = std::variant<bridge::ConnectionEvent, std::string>;

std::optional<Duration> patience_after(std::initializer_list<Step> steps, bool closing = false) {
  ConnectionClock clock(rules, fake_time);
  for (const Step& step : steps) {
    if (const auto* bytes = std::get_if<std::string>(&step)) {
      clock.receive(*bytes);
    } else {
      clock.note(std::get<bridge::ConnectionEvent>(step));
    }
  }
  for (const Time start = now; now - start < 10min; now += 1s) {
    if (clock.check(closing).expired) return now - start;
  }
  return std::nullopt;
}

TEST(ConnectionClock, WaitsAsLongAsTheStageAllows) {
  EXPECT_EQ(patience_after({}), 30s);
  EXPECT_EQ(patience_after({"G", Http1Request, RequestEnded}), 120s);
  EXPECT_EQ(patience_after({"G", Http1Request, RequestEnded, "G"}), 30s);
  EXPECT_EQ(patience_after({kPreface, frame(6, 0, 8)}), 120s);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled}), 120s);
  EXPECT_EQ(patience_after({Http2Request, WriteBlocked}), 120s);
}

TEST(ConnectionClock, NeverHoldsAGuestsTimeAgainstTheClient) {
  EXPECT_EQ(patience_after({Http1Request, "body"}), std::nullopt);
  EXPECT_EQ(patience_after({Http1Request, BodyStalled, BodyResumed, WriteBlocked, Written}, true), std::nullopt);
}

TEST(ConnectionClock, LingersWhileClosingUnlessAHeadHasBegun) {
  EXPECT_EQ(patience_after({Http1Request, RequestEnded}, true), 1s);
  EXPECT_EQ(patience_after({"G"}, true), 30s);
}

TEST(ConnectionClock, ADrippingHeadEarnsNoTime) {
  ConnectionClock clock(rules, fake_time);
  clock.receive("G");
  now += 29s;
  clock.receive("E");
  EXPECT_EQ(clock.check(false).wait, 1000);
}

TEST(ConnectionClock, ADiscardedBodyBeginsNoHead) {
  EXPECT_EQ(patience_after({Http1Request, RequestEnded, "bo", Discarding, "dy", RequestEnded}), 120s);
}

TEST(ConnectionClock, AnUnfinishedHeadOfHttp2HasTheHeaderTimeout) {
  EXPECT_EQ(patience_after({kPreface, frame(1, 4, 9), Http2Request, frame(1, 0, 9)}), 30s);
  EXPECT_EQ(patience_after({kPreface, frame(1, 0, 9), frame(9, 4, 9), Http2Request}), std::nullopt);
}

TEST(ConnectionClock, ReadsAheadOnlyWhileAGuestLeavesItsBodyUnread) {
  ConnectionClock clock(rules, fake_time);
  const auto reads_ahead_after = [&](Duration time) {
    now += time;
    return clock.check(false).reads_ahead;
  };
  clock.note(Http1Request);
  EXPECT_FALSE(reads_ahead_after(5s));
  clock.note(UploadAdmitted);
  EXPECT_FALSE(reads_ahead_after(999ms));
  EXPECT_TRUE(reads_ahead_after(1ms));
  clock.receive("body");
  EXPECT_FALSE(reads_ahead_after(999ms));
  clock.note(UploadAnswered);
  EXPECT_FALSE(reads_ahead_after(1h));
}

TEST(ConnectionClock, AllShareTheRoomForReadingAhead) {
  bool has_spare_memory = true;
  ConnectionRules shared{kTimeouts, ReadAhead(10 << 20, [&] { return has_spare_memory; })};
  ConnectionClock second(shared, fake_time);
  {
    ConnectionClock first(shared, fake_time);
    EXPECT_FALSE(first.hold_ahead(9 << 20));
    EXPECT_TRUE(first.hold_ahead(8 << 20));
    EXPECT_FALSE(second.hold_ahead(3 << 20));
    EXPECT_TRUE(first.hold_ahead(7 << 20));
    EXPECT_TRUE(second.hold_ahead(3 << 20));
  }
  EXPECT_TRUE(second.hold_ahead(7 << 20));
  has_spare_memory = false;
  EXPECT_FALSE(second.hold_ahead(8 << 20));
  EXPECT_TRUE(second.hold_ahead(1 << 20));
}

TEST(Http2Frames, FindsHeadsHoweverTheBytesAreCut) {
  const std::string before = kPreface + frame(4, 0, 0) + frame(0, 4, 300);
  const std::string head = frame(1, 0, 20) + frame(9, 4, 0);
  const std::string bytes = before + head + frame(0, 1, 20);
  const std::size_t end = before.size() + head.size();
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    Http2Frames frames;
    for (std::size_t from = 0, to = 0; from < bytes.size(); from = to) {
      to = std::min<std::size_t>(from + 1 + (random() % 40), bytes.size());
      ASSERT_EQ(frames.scan(bytes.substr(from, to - from)), from < end && to >= end) << seed;
      ASSERT_EQ(frames.in_head(), to >= before.size() + 9 && to < end) << seed;
    }
  }
}

using Headers = std::map<std::string_view, std::string_view>;

bool judge(std::string_view method, bool has_body, Headers headers) {
  const auto find = [](bridge::Object object, bridge::Text name, bridge::Text* value) {
    const Headers& all = *static_cast<Headers*>(object);
    if (all.contains(name)) *value = bridge::lend_text(all.at(name));
    return all.contains(name);
  };
  return is_probe({bridge::lend_text(method), has_body, &headers, find});
}

TEST(Probes, AreBareGetsFromKubeletItself) {
  const Headers::value_type agent{"user-agent", "kube-probe/1.34"};
  EXPECT_TRUE(judge("GET", false, {agent}));
  EXPECT_FALSE(judge("POST", false, {agent}));
  EXPECT_FALSE(judge("GET", true, {agent}));
  EXPECT_FALSE(judge("GET", false, {}));
  EXPECT_FALSE(judge("GET", false, {{"user-agent", "not kube-probe/1.34"}}));
  for (const char* name : {"forwarded", "x-forwarded-for", "via"})
    EXPECT_FALSE(judge("GET", false, {agent, {name, ""}}));
}

TEST(RequestLog, KeepsAFailureOnOneLine) {
  const auto text = [](std::string_view view) { return bridge::Text{view.data(), view.size()}; };
  EXPECT_EQ(describe_failure({7, text("GET"), text("/a"), text("caf\u00e9\r\n\x1b[2J\u0085x"), text("at\n   0: f\n")}),
            "request 7 (GET /a) failed: caf\u00e9 [2J x; at 0: f");
}

TEST(RequestLog, LimitsEachTroublesLinesAndCountsTheRest) {
  std::vector<std::string> lines;
  RequestLog log([&](const std::string& line) { lines.push_back(line); }, fake_time);
  for (int each = 0; each < 5; ++each) log.trouble(bridge::Trouble::QueueFull, "GET", "/a\nb");
  log.trouble(bridge::Trouble::RequestTimeout, "PUT", "/");
  now += RequestLog::kInterval;
  log.trouble(bridge::Trouble::QueueFull, "GET", "/");
  EXPECT_THAT(lines, ElementsAre(StartsWith("a request (GET /a b) was shed: the queue is full."),
                                 StartsWith("a request (PUT /) timed out"), EndsWith(" 4 more.")));
}

TEST(OutputBuffer, KeepsWhatTheReaderHasNotTakenAndCountsWhatItCannotKeep) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe2(ends.data(), O_NONBLOCK), 0);
  OutputBuffer buffer(ends[1], 1000);
  std::string written;
  for (int number = 0; buffer.has_room(); ++number) {
    const std::string line = std::to_string(number) + "\n";
    ASSERT_EQ(buffer.write(line), 0);
    written += line;
  }
  const std::string own(600, 'x');
  for (int each = 0; each < 3; ++each) buffer.write_line(own);
  EXPECT_FALSE(buffer.flush());

  std::string read;
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(ends[0], piece.data(), piece.size())) > 0; buffer.flush()) {
    read.append(piece.data(), static_cast<std::size_t>(size));
  }
  EXPECT_TRUE(buffer.flush());
  EXPECT_EQ(read, written + own + "\n2 of the server's lines were lost: the log was not read\n");
  for (const int end : ends) ::close(end);
}

}  // namespace
}  // namespace wherry
