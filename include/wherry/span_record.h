// A finished span of a trace. otlp.h encodes it for a collector.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace wherry {

// The values are OTLP's.
enum class SpanKind : std::uint8_t { Unspecified = 0, Server = 2, Client = 3 };

// Ids are raw bytes, 16 for a trace and 8 for a span.
struct SpanRecord {
  std::string name;
  SpanKind kind = SpanKind::Unspecified;
  std::string trace_id;
  std::string span_id;
  std::string parent_id;
  std::chrono::system_clock::time_point start;
  std::chrono::system_clock::time_point end;
  std::vector<std::pair<std::string, std::string>> attributes;
  std::vector<std::pair<std::string, std::int64_t>> numbers;  // Attributes too.
  bool failed = false;
};

std::string new_trace_id();
std::string new_span_id();

}  // namespace wherry
