#include <random>

#include "library/expect.h"
#include "wasmtime/interfaces.h"
#include "wasmtime/lend.h"
#include "wasmtime/stores/settings.h"
#include "wasmtime/stores/sqlite_store.h"

namespace wherry {
namespace {

using bridge::StoreOperation;
using testing::ElementsAre;
using testing::Optional;
using Words = std::vector<std::string>;

RedisAddress redis_of(const Words& entries) {
  return std::get<RedisAddress>(store_places(environment_of(entries))["A"]);
}

TEST(StoreSettings, ReadARedisUrl) {
  const RedisAddress full = redis_of({"WHERRY_KEYVALUE_a= REDISS://me:p%40:/@x@[::1]:7/12\r\n"});
  EXPECT_EQ(std::tie(full.secure, full.user, full.password, full.host, full.port, full.database),
            std::tuple(true, "me", "p@:/@x", "::1", 7, 12));
  const RedisAddress bare = redis_of({"WHERRY_KEYVALUE_A=redis://cache/", "WHERRY_REDIS_PASSWORD_A= %41 \n"});
  EXPECT_EQ(std::tie(bare.secure, bare.password, bare.port, bare.database), std::tuple(false, " %41 ", 6379, 0));
}

TEST(StoreSettings, NameTheVariableThatIsWrongAndNeverItsPassword) {
  for (const std::string value :
       {"", "/data/a.db", "sqlite:a.db", "http://:secret@a", "redis://:secret@", "redis://secret@a",
        "redis://:secret@a:x", "redis://:secret@a/x", "redis://a/-1", "redis://a/0?password=secret"}) {
    const auto read = [&] { store_places({{"WHERRY_KEYVALUE_A", value}}); };
    EXPECT_THAT(read, testing::ThrowsMessage<Error>(
                          AllOf(testing::StartsWith("WHERRY_KEYVALUE_A: "), Not(testing::HasSubstr("secret")))))
        << value;
  }
  EXPECT_REFUSED(store_places({{"WHERRY_REDIS_PASSWORD_B", "x"}}), "WHERRY_KEYVALUE_B names no Redis");
  EXPECT_REFUSED(store_places({{"WHERRY_KEYVALUE_A_B", "memory"}, {"WHERRY_KEYVALUE_a-b", "memory"}}), "store A_B too");
  EXPECT_REFUSED(config_folders({{"WHERRY_CONFIG_DIRS", "/a:b"}}), "\"b\" does not start with a slash");
}

TEST(Interfaces, BeyondWasiAreLinkedOnlyForAGuestThatImportsThem) {
  std::vector<bridge::Interface> expected = interfaces_for({});
  EXPECT_EQ(interfaces_for({.imports = {"wasi:io/poll@0.2.0", "wasi:config/store@0.2.0"}}), expected);
  expected.insert(expected.end(), {bridge::Interface::Config, bridge::Interface::KeyValueDraft2});
  EXPECT_EQ(interfaces_for({.imports = {"wasi:keyvalue/batch@0.2.0-draft2", "wasi:config/store@0.2.0-rc.1"}}),
            expected);
}

struct Reply {
  std::optional<std::int64_t> number;
  std::vector<std::optional<std::string>> items;
};

Reply ask(SqliteStore& store, bool may_wait, StoreOperation operation, const Words& keys, const Words& values = {},
          std::uint64_t room = UINT64_MAX) {
  const auto lent_keys = bridge::lend_each(keys);
  const auto lent_values = bridge::lend_each(values);
  Reply reply;
  reply.number = store.perform({operation, bridge::lend(lent_keys), bridge::lend(lent_values), 0, room}, may_wait,
                               [&](std::optional<std::string_view> item) { reply.items.emplace_back(item); });
  return reply;
}

class StoreInAFile : public testing::Test {
 protected:
  std::string new_file() const {
    folder_.write("store.db", "");
    return path_;
  }

  TempFolder folder_;
  const std::string path_ = folder_.path + "/store.db";
  SqliteStore store_{new_file(), 64 << 20};
};

TEST_F(StoreInAFile, AnswersWithoutWaitingOnlyFromItsCache) {
  EXPECT_EQ(ask(store_, false, StoreOperation::Set, {"a"}, {"1"}).number, std::nullopt);
  ask(store_, true, StoreOperation::Set, {"a"}, {"1"});
  EXPECT_THAT(ask(store_, false, StoreOperation::Get, {"a"}).items, ElementsAre("1"));

  SqliteStore replica(path_, std::nullopt);
  ask(replica, true, StoreOperation::Set, {"a"}, {"2"});
  EXPECT_EQ(ask(store_, false, StoreOperation::Get, {"a"}).number, std::nullopt);
  EXPECT_THAT(ask(store_, true, StoreOperation::Get, {"a"}).items, ElementsAre("2"));
  EXPECT_THAT(ask(store_, false, StoreOperation::Get, {"a"}).items, ElementsAre("2"));
}

TEST_F(StoreInAFile, GivesTheSizeOfWhatDoesNotFit) {
  ask(store_, true, StoreOperation::Set, {"a", "b"}, {"123", "45"});
  EXPECT_THAT(ask(store_, true, StoreOperation::Get, {"a", "x", "b", "a"}, {}, 4).number, Optional(8));
  EXPECT_THAT(ask(store_, true, StoreOperation::Get, {"a", "x", "b"}, {}, 5).items,
              ElementsAre("123", std::nullopt, "45"));
}

// More is written than the cache holds, by two writers, so that hurried reads fail at every depth.
TEST_F(StoreInAFile, AgreesWithAMapHoweverItIsHurried) {
  SqliteStore replica(path_, std::nullopt);
  std::map<std::string, std::optional<std::string>> model;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must repeat.
  for (int step = 0; step < 2000; ++step) {
    const std::string key = std::string("k\0", 2) + std::to_string(random() % 100);
    SqliteStore& writer = random() % 20 == 0 ? replica : store_;
    if (const auto choice = random() % 10; choice < 3) {
      model[key] = std::string(random() % (1U << (random() % 20)), static_cast<char>(step));
      ask(writer, true, StoreOperation::Set, {key}, {*model[key]});
    } else if (choice == 3) {
      model[key].reset();
      ask(writer, true, StoreOperation::Delete, {key});
    } else {
      Reply reply = ask(store_, false, StoreOperation::Get, {key});
      if (!reply.number) reply = ask(store_, true, StoreOperation::Get, {key});
      ASSERT_TRUE(reply.items == std::vector{model[key]}) << "at step " << step;
    }
  }
  Sqlite database(path_);
  Sqlite::Query check = database.query("PRAGMA integrity_check");
  ASSERT_TRUE(check.step());
  EXPECT_EQ(check.bytes_at(0), "ok");
}

}  // namespace
}  // namespace wherry
