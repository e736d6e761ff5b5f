#include "access_log.h"

#include "wherry/host_patterns.h"
#include "wherry/otlp.h"

namespace wherry {
namespace {

std::string json_string(std::string_view raw) {
  std::string text = "\"";
  for (const char& byte : raw) {
    if (byte == '"' || byte == '\\') {
      text += {'\\', byte};
    } else if (byte >= ' ' && byte <= '~') {
      text += byte;
    } else {
      text += "\\u00" + id_in_hex({&byte, 1});
    }
  }
  return text + "\"";
}

// The point and three digits, for a count of thousandths.
std::string fraction(std::int64_t thousandths) { return "." + std::to_string(1000 + (thousandths % 1000)).substr(1); }

std::string utc_text(std::chrono::system_clock::time_point time) {
  const auto since_epoch = std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch());
  const std::chrono::sys_days day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  const auto two = [](auto number) { return std::to_string(100 + number).substr(1); };
  // gmtime would read the container's time zone file.
  return std::to_string(int{date.year()}) + "-" + two(unsigned{date.month()}) + "-" + two(unsigned{date.day()}) + "T" +
         two(clock.hours().count()) + ":" + two(clock.minutes().count()) + ":" + two(clock.seconds().count()) +
         fraction(since_epoch.count()) + "Z";
}

}  // namespace

std::string access_log_line(const HttpRecord& record, std::string_view trace_id) {
  std::string line = "{\"time\":" + json_string(utc_text(record.start));
  const auto add = [&](std::string_view key, const std::string& json) {
    line.append(",\"").append(key).append("\":").append(json);
  };
  const auto add_text = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) add(key, json_string(value));
  };
  const std::int64_t microseconds = std::chrono::floor<std::chrono::microseconds>(record.duration).count();
  add("request", std::to_string(record.number));
  add_text("client", address_text(record.client));
  add_text("method", record.method);
  add_text("host", record.authority);
  add_text("path", record.path);
  add_text("version", record.version);
  if (record.status != 0) add("status", std::to_string(record.status));
  add("bytes", std::to_string(record.body_bytes));
  add("duration_ms", std::to_string(microseconds / 1000) + fraction(microseconds));
  add_text("error", record.error);
  add_text("user_agent", record.user_agent);
  add_text("trace_id", id_in_hex(trace_id));
  return line + "}";
}

}  // namespace wherry
