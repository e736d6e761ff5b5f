#include "settings.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "../trimmed.h"
#include "wherry/error.h"

namespace wherry {
namespace {

constexpr std::uint16_t kRedisPort = 6379;

[[noreturn]] void refuse(std::string_view variable, const std::string& cause) {
  throw Error(Code::InvalidArgument, std::string(variable) + ": " + cause);
}

// A Secret that was made from a file or by `echo` ends in a line break.
std::string without_last(std::string_view value, std::string_view characters) {
  return std::string(value.substr(0, value.find_last_not_of(characters) + 1));
}

std::string absolute_path(std::string_view variable, std::string path) {
  if (!path.starts_with('/')) refuse(variable, "the path \"" + path + "\" does not start with a slash");
  return path;
}

StorePlace place_of(std::string_view variable, const std::string& value) {
  if (value == "memory") return InMemory{};
  for (const std::string_view scheme : {"sqlite://", "sqlite:"}) {
    if (value.starts_with(scheme)) return SqliteFile{absolute_path(variable, value.substr(scheme.size()))};
  }
  const std::optional<ServerUrl> url = parse_server_url(value);
  if (url && (url->scheme == "redis" || url->scheme == "rediss")) return redis_address(variable, *url);
  refuse(variable, "expected sqlite:/PATH, redis://HOST[:PORT][/DATABASE], the same with rediss://, or memory");
}

}  // namespace

Environment environment_of(const std::vector<std::string>& entries) {
  Environment environment;
  for (const std::string& entry : entries) {
    const std::size_t end = std::min(entry.find('='), entry.size());
    environment[entry.substr(0, end)] = entry.substr(std::min(end + 1, entry.size()));
  }
  return environment;
}

std::string store_label(std::string_view name) {
  std::string label(name.empty() ? kDefaultStore : name);  // wasmCloud's guests open "".
  for (char& each : label) {
    if (each >= 'a' && each <= 'z') each = static_cast<char>(each - 'a' + 'A');
    if ((each < 'A' || each > 'Z') && (each < '0' || each > '9')) each = '_';
  }
  return label;
}

RedisAddress redis_address(std::string_view subject, const ServerUrl& url) {
  RedisAddress address{url.host, url.port.value_or(kRedisPort), url.scheme == "rediss"};
  if (url.credentials) {
    address.user = url.credentials->user;
    address.password = url.credentials->password;
  }
  const char* const end = url.path.data() + url.path.size();
  const auto [parsed, error] = std::from_chars(url.path.data(), end, address.database);
  if (!url.path.empty() && (error != std::errc() || parsed != end)) {
    refuse(subject, "only the number of a database may follow the host, as in redis://cache:6379/2");
  }
  return address;
}

std::vector<std::string> config_folders(const Environment& environment) {
  const auto found = environment.find(kConfigFolders);
  std::istringstream list(found == environment.end() ? "" : found->second);
  std::vector<std::string> folders;
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!trimmed(folder).empty()) folders.push_back(absolute_path(kConfigFolders, std::string(trimmed(folder))));
  }
  return folders;
}

std::map<std::string, StorePlace> store_places(const Environment& environment) {
  std::map<std::string, StorePlace> places;
  for (const auto& [variable, value] : environment) {
    if (!variable.starts_with(kStorePrefix)) continue;
    const std::string label = store_label(variable.substr(kStorePrefix.size()));
    if (!places.emplace(label, place_of(variable, std::string(trimmed(value)))).second) {
      refuse(variable, "another variable names the store " + label + " too");
    }
  }
  places.emplace(kDefaultStore, InMemory{});

  for (const auto& [variable, value] : environment) {
    if (!variable.starts_with(kPasswordPrefix)) continue;
    const std::string label = store_label(variable.substr(kPasswordPrefix.size()));
    auto* const redis = places.contains(label) ? std::get_if<RedisAddress>(&places[label]) : nullptr;
    if (redis == nullptr) refuse(variable, std::string(kStorePrefix) + label + " names no Redis");
    redis->password = without_last(value, "\r\n");
  }

  // Clients differ on what `redis://WORD@HOST` means.
  for (const auto& [label, place] : places) {
    const auto* const redis = std::get_if<RedisAddress>(&place);
    if (redis != nullptr && !redis->user.empty() && redis->password.empty()) {
      refuse(std::string(kStorePrefix) + label,
             "it has a user and no password; a password alone is written as in redis://:PASSWORD@HOST");
    }
  }
  return places;
}

}  // namespace wherry
