#include "databases.h"

#include <algorithm>
#include <array>
#include <list>

#include "../../wasmtime/lend.h"
#include "../../wasmtime/stores/served_store.h"
#include "../../wasmtime/stores/settings.h"
#include "redis_residue.h"
#include "session_pool.h"
#include "wherry/error.h"
#include "wherry/server_url.h"

namespace wherry::spin {
namespace {

using bridge::DatabaseInterface;
using bridge::Object;
using bridge::Text;
using Orders = bridge::Sink<bridge::SessionOrder>;

struct Row {
  DatabaseInterface interface;
  std::string_view name;
};

constexpr std::array<Row, 7> kRows{{
    {DatabaseInterface::Redis2, "fermyon:spin/redis@2.0.0"},
    {DatabaseInterface::Redis3, "spin:redis/redis@3.0.0"},
    {DatabaseInterface::Postgres2, "fermyon:spin/postgres@2.0.0"},
    {DatabaseInterface::Postgres3, "spin:postgres/postgres@3.0.0"},
    {DatabaseInterface::Postgres4, "spin:postgres/postgres@4.0.0"},
    {DatabaseInterface::Postgres4, "spin:postgres/postgres@4.1.0"},
    {DatabaseInterface::Postgres4, "spin:postgres/postgres@4.2.0"},
}};

constexpr std::size_t kPostgresSessions = 64;  // As in Spin.
constexpr std::size_t kRedisSessions = 128;

constexpr bridge::DatabaseLimits kLimits{
    .wait = 10'000,
    .connect = 10'000,
    .upkeep = 2'000,
    .allowance = 128 << 10,
    .largest = 128 << 20,  // As in Spin.
};

SessionPool& pool_at(Object object) { return *static_cast<SessionPool*>(object); }

bridge::SessionPoolTable table_of(SessionPool& sessions) {
  const auto ask = [](Object pool, std::uint64_t asker, Object owner, Text address, Text authorities,
                      Orders orders) noexcept {
    SessionKey key{reinterpret_cast<std::uintptr_t>(owner), std::string(address), std::string(authorities)};
    pool_at(pool).ask(asker, std::move(key), orders);
  };
  return {
      .object = &sessions,
      .ask = ask,
      .withdraw = [](Object pool, std::uint64_t asker) noexcept { pool_at(pool).withdraw(asker); },
      .keep = [](Object pool, std::uint64_t id, std::size_t buffers,
                 Orders orders) noexcept { pool_at(pool).keep(id, buffers, orders); },
      .forget = [](Object pool, std::uint64_t id, Orders orders) noexcept { pool_at(pool).forget(id, orders); },
      .expire = [](Object pool,
                   Orders orders) noexcept { return count_of(pool_at(pool).expire(orders).value_or(Duration{})); },
  };
}

struct Importer {
  const OutboundHosts* hosts;
  bridge::DatabaseTable table{};
};

bool allows(Object importer, std::string_view scheme, std::string_view host, std::uint16_t port) {
  const OutboundHosts& hosts = *static_cast<const Importer*>(importer)->hosts;
  if (hosts.allows(scheme, host, port)) return true;
  hosts.report_refusal(scheme, host, port);
  return false;
}

void find_redis(Object importer, Text address, bridge::Sink<bridge::RedisServer> found) noexcept {
  const std::optional<ServerUrl> url = parse_server_url(address);
  if (!url || (url->scheme != "redis" && url->scheme != "rediss")) return;
  try {
    const RedisAddress server = redis_address("the address", *url);
    if (allows(importer, url->scheme, server.host, server.port)) found(lend_server(server));
  } catch (const Error&) {
    // The interface's error has no text.
  }
}

}  // namespace

struct Databases::State {
  explicit State(const Limits& limits)
      : redis(session_limits_for(limits, kRedisSessions)), postgres(session_limits_for(limits, kPostgresSessions)) {}

  const bridge::DatabaseTable& table_for(const OutboundHosts& hosts) {
    Importer& importer = importers.emplace_back(Importer{&hosts});
    importer.table = {
        .component = &importer,
        .limits = kLimits,
        .redis_pool = table_of(redis),
        .postgres_pool = table_of(postgres),
        .find_redis = find_redis,
        .redis_residue = [](Text command) noexcept { return redis_residue(command); },
        .allows_postgres = [](Object object, Text host,
                              std::uint16_t port) noexcept { return allows(object, "postgres", host, port); },
    };
    return importer.table;
  }

  SessionPool redis;
  SessionPool postgres;
  std::list<Importer> importers;
};

Databases::Databases(const RuntimeContext& context) : state_(std::make_unique<State>(context.limits())) {}

Databases::~Databases() = default;

std::vector<std::string> Databases::provided() {
  std::vector<std::string> names{"fermyon:spin/rdbms-types@2.0.0"};  // It has only types, so there is nothing to link.
  for (const Row& row : kRows) names.emplace_back(row.name);
  return names;
}

std::vector<const bridge::Extension*> Databases::extensions_for(const OutboundHosts& hosts,
                                                                const std::vector<std::string>& imports) {
  std::vector<const bridge::Extension*> extensions;
  const bridge::DatabaseTable* table = nullptr;
  for (const Row& row : kRows) {
    if (std::ranges::find(imports, row.name) == imports.end()) continue;
    if (table == nullptr) table = &state_->table_for(hosts);
    extensions.push_back(bridge::wherry_spin_database(row.interface, bridge::lend_text(row.name), table));
  }
  return extensions;
}

}  // namespace wherry::spin
