#include "options/option_values.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include "sys/fail.h"

namespace wherry {
namespace {

template <typename T>
using Names = std::initializer_list<std::pair<std::string_view, T>>;

template <typename T>
T parse_name(std::string_view value, Names<T> names) {
  std::vector<std::string> known;
  for (const auto& [name, meaning] : names) {
    if (name == value) return meaning;
    known.emplace_back(name);
  }
  fail(Code::InvalidArgument, "{} is not one of {}", quote(value), join(known, ", "));
}

std::optional<std::uint64_t> parse_quantity(std::string_view value, Names<std::uint64_t> units, std::uint64_t largest) {
  const auto digits = value.substr(0, value.find_first_not_of("0123456789."));
  const auto unit = std::ranges::find(units, trim(value.substr(digits.size())), [](const auto& u) { return u.first; });
  const auto number = parse_real(digits);
  if (!number || unit == units.end()) return std::nullopt;
  const double quantity = *number * static_cast<double>(unit->second);
  if (quantity > static_cast<double>(largest)) return std::nullopt;
  return static_cast<std::uint64_t>(quantity);
}

}  // namespace

ByteSize parse_size(std::string_view value) {
  constexpr std::uint64_t k = 1000;
  constexpr std::uint64_t ki = 1024;
  const auto bytes = parse_quantity(value,
                                    {{"", 1},
                                     {"B", 1},
                                     {"kB", k},
                                     {"KB", k},
                                     {"MB", k * k},
                                     {"GB", k * k * k},
                                     {"Ki", ki},
                                     {"KiB", ki},
                                     {"Mi", ki * ki},
                                     {"MiB", ki * ki},
                                     {"Gi", ki * ki * ki},
                                     {"GiB", ki * ki * ki},
                                     {"TiB", ki * ki * ki * ki}},
                                    std::uint64_t{1} << 60);
  if (!bytes) fail(Code::InvalidArgument, "{} is not a size such as \"512MiB\" or \"4GiB\"", quote(value));
  return {*bytes};
}

std::chrono::milliseconds parse_duration(std::string_view value) {
  constexpr std::uint64_t hour = 3'600'000;
  const auto count = parse_quantity(value, {{"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", hour}}, hour * 24 * 365);
  if (!count || *count == 0) {
    fail(Code::InvalidArgument, "{} is not a time such as \"500ms\", \"30s\" or \"10m\"", quote(value));
  }
  return std::chrono::milliseconds(*count);
}

std::string parse_absolute_path(std::string_view value) {
  if (!value.starts_with('/') || value.find('\0') != std::string_view::npos) {
    fail(Code::InvalidArgument, "{} is not an absolute path", quote(value));
  }
  std::string path = std::filesystem::path(value).lexically_normal();
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

Preopen parse_preopen(std::string_view value) {
  const auto colon = value.rfind(':');
  if (colon == std::string_view::npos) return {parse_absolute_path(value), false};
  return {parse_absolute_path(value.substr(0, colon)),
          parse_name<bool>(value.substr(colon + 1), {{"ro", true}, {"rw", false}})};
}

Proposal parse_proposal(std::string_view value) {
  using enum Proposal;
  return parse_name<Proposal>(value, {{"simd", Simd},
                                      {"relaxed-simd", RelaxedSimd},
                                      {"threads", Threads},
                                      {"gc", Gc},
                                      {"function-references", FunctionReferences},
                                      {"exceptions", Exceptions},
                                      {"tail-call", TailCall},
                                      {"memory64", Memory64},
                                      {"multi-memory", MultiMemory},
                                      {"wide-arithmetic", WideArithmetic}});
}

LogLevel parse_log_level(std::string_view value) {
  return parse_name<LogLevel>(
      value,
      {{"debug", LogLevel::Debug}, {"info", LogLevel::Info}, {"warn", LogLevel::Warn}, {"error", LogLevel::Error}});
}

// A folder beneath `wide` does not count: a link in the image could lead from it to anywhere in the container.
bool covers(const Preopen& wide, const Preopen& narrow) {
  return (wide.path == "/" || wide.path == narrow.path) && (narrow.read_only || !wide.read_only);
}

bool exposes(const Preopen& outer, const Preopen& inner) {
  return inner.read_only && !outer.read_only && (outer.path == "/" || (inner.path + "/").starts_with(outer.path + "/"));
}

}  // namespace wherry
