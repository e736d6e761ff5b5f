// What a container's environment says of its configuration and its stores. docs/interfaces.md describes the variables.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "wherry/server_url.h"

namespace wherry {

inline constexpr std::string_view kOwnVariables = "WHERRY_";
inline constexpr std::string_view kConfigFolders = "WHERRY_CONFIG_DIRS";
inline constexpr std::string_view kStorePrefix = "WHERRY_KEYVALUE_";
inline constexpr std::string_view kPasswordPrefix = "WHERRY_REDIS_PASSWORD_";
inline constexpr std::string_view kDefaultStore = "DEFAULT";

using Environment = std::map<std::string, std::string, std::less<>>;

// From `NAME=value` entries.
Environment environment_of(const std::vector<std::string>& entries);

struct InMemory {};

struct SqliteFile {
  std::string path;
};

struct RedisAddress {
  std::string host;
  std::uint16_t port = 0;
  bool secure = false;
  std::string user{};
  std::string password{};
  std::uint32_t database = 0;
};

using StorePlace = std::variant<InMemory, SqliteFile, RedisAddress>;

// A store's name as its variable spells it: in capitals, with `_` for all but letters and digits.
std::string store_label(std::string_view name);

// The URL's scheme is `redis` or `rediss`. Throws Code::InvalidArgument, starting with `subject`.
RedisAddress redis_address(std::string_view subject, const ServerUrl& url);

// These two throw Code::InvalidArgument, and never repeat a URL, which may hold a password.
std::vector<std::string> config_folders(const Environment& environment);
std::map<std::string, StorePlace> store_places(const Environment& environment);  // By label. The default is among them.

}  // namespace wherry
