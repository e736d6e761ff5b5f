#include "redis_residue.h"

#include <algorithm>
#include <array>
#include <string>

namespace wherry::spin {
namespace {

// Sorted. A script's SELECT ends with the script.
// clang-format off
constexpr auto kDataCommands = std::to_array<std::string_view>({
    "append", "bitcount", "bitfield", "bitfield_ro", "bitop", "bitpos", "blmove", "blmpop", "blpop", "brpop",
    "brpoplpush", "bzmpop", "bzpopmax", "bzpopmin", "copy", "dbsize", "decr", "decrby", "del", "discard", "dump",
    "echo", "eval", "eval_ro", "evalsha", "evalsha_ro", "exec", "exists", "expire", "expireat", "expiretime", "fcall",
    "fcall_ro", "flushall", "flushdb", "geoadd", "geodist", "geohash", "geopos", "georadius", "georadiusbymember",
    "geosearch", "geosearchstore", "get", "getbit", "getdel", "getex", "getrange", "getset", "hdel", "hexists",
    "hexpire", "hget", "hgetall", "hgetdel", "hgetex", "hincrby", "hincrbyfloat", "hkeys", "hlen", "hmget", "hmset",
    "hpersist", "hpexpire", "hpttl", "hrandfield", "hscan", "hset", "hsetex", "hsetnx", "hstrlen", "httl", "hvals",
    "incr", "incrby", "incrbyfloat", "info", "keys", "lcs", "lindex", "linsert", "llen", "lmove", "lmpop", "lpop",
    "lpos", "lpush", "lpushx", "lrange", "lrem", "lset", "ltrim", "mget", "move", "mset", "msetnx", "object", "persist",
    "pexpire", "pexpireat", "pexpiretime", "pfadd", "pfcount", "pfmerge", "ping", "psetex", "pttl", "publish", "pubsub",
    "randomkey", "rename", "renamenx", "restore", "rpop", "rpoplpush", "rpush", "rpushx", "sadd", "scan", "scard",
    "sdiff", "sdiffstore", "set", "setbit", "setex", "setnx", "setrange", "sinter", "sintercard", "sinterstore",
    "sismember", "smembers", "smismember", "smove", "sort", "sort_ro", "spop", "spublish", "srandmember", "srem",
    "sscan", "strlen", "substr", "sunion", "sunionstore", "time", "touch", "ttl", "type", "unlink", "unwatch", "wait",
    "xack", "xadd", "xautoclaim", "xclaim", "xdel", "xgroup", "xinfo", "xlen", "xpending", "xrange", "xread",
    "xreadgroup", "xrevrange", "xtrim", "zadd", "zcard", "zcount", "zdiff", "zdiffstore", "zincrby", "zinter",
    "zintercard", "zinterstore", "zlexcount", "zmpop", "zmscore", "zpopmax", "zpopmin", "zrandmember", "zrange",
    "zrangebylex", "zrangebyscore", "zrangestore", "zrank", "zrem", "zremrangebylex", "zremrangebyrank",
    "zremrangebyscore", "zrevrange", "zrevrangebylex", "zrevrangebyscore", "zrevrank", "zscan", "zscore", "zunion",
    "zunionstore",
});
// clang-format on
static_assert(std::ranges::is_sorted(kDataCommands));

// The modules that come with Redis 8.
constexpr auto kDataModules =
    std::to_array<std::string_view>({"bf.", "cf.", "cms.", "ft.", "json.", "tdigest.", "topk.", "ts."});

constexpr std::size_t kLongestName = 32;

}  // namespace

bridge::Residue redis_residue(std::string_view command) {
  std::string name(command.substr(0, kLongestName));
  for (char& each : name) {
    if (each >= 'A' && each <= 'Z') each = static_cast<char>(each - 'A' + 'a');
  }
  if (name == "multi" || name == "watch") return bridge::Residue::Resettable;
  const bool is_known = std::ranges::binary_search(kDataCommands, std::string_view(name)) ||
                        std::ranges::any_of(kDataModules, [&](auto module) { return name.starts_with(module); });
  return is_known ? bridge::Residue::Nothing : bridge::Residue::Lasting;
}

}  // namespace wherry::spin
