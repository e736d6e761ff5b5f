#include "sys/logger.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <ctime>

#include "sys/files.h"
#include "sys/text.h"

namespace wherry {
namespace {

int output_fd = -1;
std::atomic<LogLevel> threshold{LogLevel::Info};
std::string pod_id;
thread_local std::string subject;

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  // Not gmtime, which would read the time zone file of whatever root the process has by now.
  const std::chrono::sys_seconds time{std::chrono::seconds(now.tv_sec)};
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  return text("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}Z", static_cast<int>(date.year()),
              static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
              clock.minutes().count(), clock.seconds().count(), now.tv_nsec);
}

std::string field(std::string_view name, std::string_view value) {
  if (value.empty()) return {};
  const bool plain =
      std::ranges::all_of(value, [](unsigned char c) { return std::isalnum(c) || c == '-' || c == '_'; });
  return text(" {}={}", name, plain ? std::string(value) : quote(value));
}

}  // namespace

void open_log(Fd output, LogLevel level, std::string pod) {
  const Fd previous(std::exchange(output_fd, output.release()));
  threshold = level;
  pod_id = std::move(pod);
}

void set_log_level(LogLevel level) { threshold = level; }
LogLevel log_level() { return threshold; }
const std::string& log_pod() { return pod_id; }

Fd share_log() { return Fd(::open(fd_path(output_fd).c_str(), O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC)); }

void log_about(std::string_view container, LogLevel level, std::string_view message) {
  if (output_fd < 0 || level < threshold) return;
  constexpr std::array names{"debug", "info", "warning", "error"};
  std::string line;
  // Only a write of at most PIPE_BUF bytes goes in whole or not at all.
  for (std::size_t kept = message.size(); line.empty() || (line.size() > PIPE_BUF && kept > 0); kept /= 2) {
    line = text("time=\"{}\" level={} msg={}{}{}\n", timestamp(), names.at(static_cast<std::size_t>(level)),
                quote(message.substr(0, kept)), field("container", container), field("pod", pod_id));
  }
  [[maybe_unused]] const auto written = ::write(output_fd, line.data(), line.size());
}

void set_log_subject(std::string container) { subject = std::move(container); }
const std::string& log_subject() { return subject; }

void log(LogLevel level, std::string_view message) { log_about(subject, level, message); }

}  // namespace wherry
