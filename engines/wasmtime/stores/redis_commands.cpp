#include "redis_commands.h"

#include <string>

namespace wherry {
namespace {

// Unlike MGET, it sends nothing that there is no room for.
constexpr std::string_view kGet =
    "local size, values = 0, {} "
    "for _, key in ipairs(KEYS) do size = size + redis.call('STRLEN', key) end "
    "if size > tonumber(ARGV[1]) then return size end "
    "for index, key in ipairs(KEYS) do values[index] = redis.call('GET', key) end "
    "return values";

// WATCH would take a connection for each guest. A missing key reads as false.
constexpr std::string_view kSwap =
    "if redis.call('GET', KEYS[1]) ~= (ARGV[2] or false) then return 0 end "
    "redis.call('SET', KEYS[1], ARGV[1]) "
    "return 1";

}  // namespace

void write_redis_command(const bridge::StoreRequest& request, const std::function<void(std::string_view)>& word) {
  using bridge::StoreOperation;
  const auto keys = keys_of(request);
  const auto values = values_of(request);
  const auto words = [&](std::initializer_list<std::string_view> first, std::span<const bridge::Text> rest = {}) {
    for (const std::string_view each : first) word(each);
    for (const std::string_view each : rest) word(each);
  };
  if (keys.empty() && request.operation != StoreOperation::List) return;

  switch (request.operation) {
    case StoreOperation::Get:
      words({"EVAL", kGet, std::to_string(keys.size())}, keys);
      word(std::to_string(request.room));
      break;
    case StoreOperation::Exists:
      words({"EXISTS"}, keys);
      break;
    case StoreOperation::List:
      words({"SCAN", std::to_string(static_cast<std::uint64_t>(request.number)), "COUNT", "1000"});
      break;
    case StoreOperation::Set:
      word("MSET");
      for (std::size_t index = 0; index < keys.size(); ++index) words({keys[index], values[index]});
      break;
    case StoreOperation::Delete:
      words({"DEL"}, keys);
      break;
    case StoreOperation::Increment:
      words({"INCRBY", keys.front(), std::to_string(request.number)});
      break;
    case StoreOperation::Swap:
      words({"EVAL", kSwap, "1", keys.front()}, values);
      break;
    case StoreOperation::All:
      break;
  }
}

}  // namespace wherry
