#include "request_log.h"

namespace wherry {
namespace {

// The bytes of the blank or control character that `text` starts with, in UTF-8, or zero.
std::size_t blank_size(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  if (byte(0) <= ' ' || byte(0) == 0x7F) return 1;
  return text.size() > 1 && byte(0) == 0xC2 && byte(1) < 0xA0 ? 2 : 0;
}

std::string with_single_spaces(std::string_view text) {
  std::string line;
  for (bool after_blank = false; !text.empty();) {
    const std::size_t blank = blank_size(text);
    if (blank == 0) line.append(after_blank ? " " : "").push_back(text.front());
    after_blank = blank != 0;
    text.remove_prefix(after_blank ? blank : 1);
  }
  return line;
}

std::string_view explain(bridge::Trouble trouble) {
  using enum bridge::Trouble;
  switch (trouble) {
    case QueueFull:
      return "shed: the queue is full. Add replicas, or raise the memory limit, http_max_concurrency or "
             "http_queue_length";
    case QueueTimeout:
      return "shed: it found no room within http_queue_timeout. Add replicas, or raise the memory limit or "
             "http_max_concurrency";
    case Memory:
      return "shed: memory ran short. Raise the memory limit, or lower http_max_concurrency";
    case Abandoned:
      return "shed: its client had left, and others needed its room. Add replicas, or raise the memory limit or "
             "http_max_concurrency";
    case SlowProbe:
      return "shed: it held a probe's place for too long. Point probes at a path that answers at once";
    case RequestTimeout:
      return "timed out: it had no response within http_request_timeout. Raise that if the handler needs longer";
    case DrainTimeout:
      break;
  }
  return "shutdown timed out: what was unfinished at http_drain_timeout is cut off. Raise that, and the pod's grace "
         "period, to wait longer";
}

}  // namespace

void RequestLog::trouble(bridge::Trouble trouble, std::string_view method, std::string_view path) {
  constexpr std::size_t kLongestPart = 200;
  const std::scoped_lock lock(mutex_);
  Record& record = records_[trouble];
  if (clock_() < record.next_line) {
    ++record.untold;
    return;
  }
  std::string line;
  if (!method.empty()) {
    line.append("a request (").append(method.substr(0, kLongestPart)).append(" ");
    line.append(path.substr(0, kLongestPart)).append(trouble == bridge::Trouble::RequestTimeout ? ") " : ") was ");
  }
  line.append(explain(trouble)).append(".");
  if (record.untold > 0) line += " Since the last such line: " + std::to_string(record.untold) + " more.";
  record = {.next_line = clock_() + kInterval, .untold = 0};
  write_(with_single_spaces(line));
}

std::string describe_failure(const bridge::Failure& failure) {
  std::string entry = "request " + std::to_string(failure.request) + " (";
  entry.append(failure.method).append(" ").append(failure.path).append(") failed: ").append(failure.cause);
  if (failure.backtrace.size > 0) entry.append("; ").append(failure.backtrace);
  return with_single_spaces(entry);
}

}  // namespace wherry
