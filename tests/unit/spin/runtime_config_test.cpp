#include "spin/stores/runtime_config.h"

#include <sys/stat.h>

#include "library/expect.h"
#include "spin/stores/settings_file.h"

namespace wherry::spin {
namespace {

RuntimeConfig config_of(std::string_view toml) { return read_runtime_config(toml, "/app"); }

const DatabaseFile& store_file(const RuntimeConfig& config, const std::string& label) {
  return std::get<DatabaseFile>(config.key_value_stores.at(label));
}

TEST(RuntimeConfig, PutsTheDefaultsInTheStateFolder) {
  const RuntimeConfig usual = config_of("");
  EXPECT_EQ(store_file(usual, "default").path, "/.spin/sqlite_key_value.db");
  EXPECT_EQ(usual.databases.at("default").path, "/.spin/sqlite_db.db");
  EXPECT_TRUE(usual.databases.at("default").is_default);

  const RuntimeConfig moved = config_of("state_dir = 'state'");
  EXPECT_EQ(store_file(moved, "default").path, "/app/state/sqlite_key_value.db");
  EXPECT_FALSE(store_file(moved, "default").is_default);
  EXPECT_EQ(config_of("state_dir = ''").databases.at("default").path, std::nullopt);
}

TEST(RuntimeConfig, HasSpinsRulesForPaths) {
  const RuntimeConfig config = config_of(
      "\xEF\xBB\xBFmax_instance_memory = 7\r\n[llm_compute]\r\n"
      "[key_value_store]\r\na = {type = 'spin', path = 'a.db'}\r\ndefault = {type = 'spin'}\r\n"
      "r = {type = 'redis', url = \"rediss://me:p%40@cache/3\\n\"}\r\n"
      "[sqlite_database]\r\na = {type = 'spin', path = 'a.db'}\r\nb = {type = 'spin', path = '/b.db'}\r\n");
  EXPECT_EQ(store_file(config, "a").path, "/a.db");
  EXPECT_EQ(store_file(config, "default").path, std::nullopt);
  EXPECT_EQ(config.databases.at("a").path, "/app/a.db");
  EXPECT_EQ(config.databases.at("b").path, "/b.db");
  EXPECT_EQ(config.max_instance_memory, 7);
  const auto& redis = std::get<RedisAddress>(config.key_value_stores.at("r"));
  EXPECT_EQ(std::tie(redis.secure, redis.user, redis.password, redis.host, redis.port, redis.database),
            std::tuple(true, "me", "p@", "cache", 6379, 3));
}

TEST(RuntimeConfig, NamesWhatItRefusesAndNeverASecret) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"key_value_store.a = {type = 'azure_cosmos', key = 'secret'}", "key_value_store.a.type is \"azure_cosmos\""},
      {"key_value_store.a = {type = 'aws_dynamo'}", "aws_dynamo"},
      {"key_value_store.a = {path = 'secret'}", "key_value_store.a.type"},
      {"key_value_store.a = {type = 'spin', pth = 'secret'}", "pth"},
      {"key_value_store.a = {type = 'spin', path = ''}", "path is not a path"},
      {"key_value_store.a = {type = 'redis'}", "key_value_store.a.url"},
      {"key_value_store.a = {type = 'redis', url = 'http://:secret@a'}", "url must be redis://"},
      {"key_value_store.a = {type = 'redis', url = 'redis://a/?pass=secret'}", "url must be redis://"},
      {"key_value_store = 'secret'", "key_value_store"},
      {"sqlite_database.a = {type = 'libsql', token = 'secret'}", "libsql"},
      {"sqlite_database.a = {type = 'spin', allow_attach_file = true}", "allow_attach_file is not supported"},
      {"variables_provider = [{type = 'vault', token = 'secret'}]", "vault"},
      {"config_provider = [{type = 'azure_key_vault'}]", "azure_key_vault"},
      {"config_provider = [{type = 'static', values = {a = ['secret']}}]", "values.a"},
      {"config_provider = []\nvariables_provider = []", "only one of them"},
      {"llm_compute = {auth_token = 'secret'}", "llm_compute is not supported"},
      {"client_tls = [{hosts = ['a']}]", "client_tls is not supported"},
      {"outbound_networking.block_networks = ['private']", "outbound_networking is not supported"},
      {"\n[key_value_stores.a]", "line 2: key_value_stores is not a setting"},
      {"max_instance_memory = -1", "max_instance_memory"},
      {"a = secret", "/runtime-config.toml"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { config_of(each.first); }, testing::ThrowsMessage<Error>(AllOf(testing::HasSubstr(each.second),
                                                                                    Not(testing::HasSubstr("secret")))))
        << each.first;
  }
}

TEST(SettingsFile, MayBeMissingButNotOdd) {
  const TempFolder folder;
  folder.write("full", std::string(1 << 20, '#'));
  folder.write("over", std::string((1 << 20) + 1, '#'));
  ASSERT_EQ(::mkfifo((folder.path + "/fifo").c_str(), 0600), 0);
  EXPECT_EQ(read_settings_file(folder.path + "/missing"), std::nullopt);
  EXPECT_EQ(read_settings_file(folder.path + "/full")->size(), 1 << 20);
  EXPECT_REFUSED(read_settings_file(folder.path + "/over"), "limit of 1 MiB");
  EXPECT_REFUSED(read_settings_file(folder.path + "/fifo"), "not a regular file");
  EXPECT_REFUSED(read_settings_file(folder.path), "not a regular file");
}

}  // namespace
}  // namespace wherry::spin
