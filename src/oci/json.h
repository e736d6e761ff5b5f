// Reading JSON that came from an image or a client.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "sys/fail.h"

namespace wherry {

using Json = nlohmann::json;

inline constexpr int kMaxJsonDepth = 64;

// `name` says what the document is, for messages.
Json parse_json(std::string_view document, std::string_view name);

// Null when the key is missing, so that look-ups chain.
const Json& member(const Json& object, const char* key);

// Leaves `value` alone when the key is missing or null, as Go's encoders mean it.
template <typename T>
void read_member(const Json& object, const char* key, T& value) {
  const Json& found = member(object, key);
  if (found.is_null()) return;
  try {
    found.get_to(value);
  } catch (const Json::exception& error) {
    fail(Code::InvalidArgument, "the field {} has the wrong type: {}", key, error.what());
  }
}

template <typename T>
void read_member(const Json& object, const char* key, std::optional<T>& value) {
  if (!member(object, key).is_null()) read_member(object, key, value.emplace());
}

template <typename T>
T member_as(const Json& object, const char* key) {
  T value{};
  read_member(object, key, value);
  return value;
}

}  // namespace wherry
