#include "stores.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "../lend.h"
#include "config_store.h"
#include "named_files.h"
#include "redis_commands.h"
#include "sqlite_store.h"
#include "wherry/system.h"

namespace wherry {
namespace {

using bridge::lend_text;
using bridge::Object;
using bridge::StoreProgress;

constexpr Duration kTimeout{10'000};
constexpr Duration kBetweenReports{10'000};

// Three copies of the allowance are within what admission expects of any request that waits.
constexpr std::size_t kAllowance = 128 << 10;
constexpr std::size_t kCopies = 3;

std::string variable_of(const std::string& label) { return std::string(kStorePrefix) + label; }

// Names the variable in what `work` throws.
template <typename Work>
void for_variable(std::string_view variable, Work work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error(Code::FailedPrecondition, std::string(variable) + ": " + error.what());
  }
}

bridge::RedisServer server_of(const StorePlace& place) {
  const auto* const redis = std::get_if<RedisAddress>(&place);
  if (redis == nullptr) return {};
  return {lend_text(redis->host),     redis->port,    redis->secure, lend_text(redis->user),
          lend_text(redis->password), redis->database};
}

}  // namespace

Stores::Stores(const RuntimeContext& context, Wanted wanted)
    : wanted_(wanted), memory_limit_(context.limits().memory_bytes) {
  if (wanted.config || wanted.keyvalue) environment_ = environment_of(context.envs());
  if (wanted.config) config_folders_ = config_folders(environment_);
  if (!wanted.keyvalue) return;
  for (auto& [label, place] : store_places(environment_)) {
    Entry& entry = *stores_.emplace_back(std::make_unique<Entry>());
    entry.label = label;
    entry.place = std::move(place);
    specs_.push_back({&entry, server_of(entry.place)});
  }
}

void Stores::open(const RuntimeContext& context) {
  if (wanted_.config) {
    for_variable(kConfigFolders, [&] {
      const GuestFiles* const folders = config_folders_.empty() ? nullptr : &files(context);
      config_.local = std::make_unique<ConfigStore>(environment_, config_folders_, folders, steady_time);
    });
  }
  open_files(context);
}

void Stores::open_files(const RuntimeContext& context) {
  const auto for_each_file = [&](auto work) {
    for (const auto& entry : stores_) {
      const auto* const file = std::get_if<SqliteFile>(&entry->place);
      if (file != nullptr) for_variable(variable_of(entry->label), [&] { work(*entry, file->path); });
    }
  };
  // All are looked at first, since closing a file would give up the locks of a store that has it under another name.
  for_each_file([&](Entry& /*entry*/, const std::string& path) {
    const GuestFiles::Opened file = open_named(files(context), path, O_RDWR | O_CREAT);
    if (file.error != 0) throw Error(Code::FailedPrecondition, "open " + describe_failure(path, file.error));
    if (file.type != S_IFREG) throw Error(Code::FailedPrecondition, "open " + path + ": it is not a regular file");
  });
  for_each_file([&](Entry& entry, const std::string& path) {
    for_variable("open " + path, [&] { entry.local = std::make_unique<SqliteStore>(path, memory_limit_); });
  });
}

const GuestFiles& Stores::files(const RuntimeContext& context) { return files_ ? *files_ : files_.emplace(context); }

bool Stores::find(std::string_view name, std::uint32_t& place) {
  const std::string label = store_label(name);
  const auto found = std::ranges::find(stores_, label, &Entry::label);
  if (found == stores_.end()) return false;
  place = found - stores_.begin();

  Entry& entry = **found;
  if (!std::holds_alternative<InMemory>(entry.place)) return true;
  std::call_once(entry.first_use, [&] {
    entry.local = std::make_unique<SqliteStore>(std::nullopt, memory_limit_);
    if (environment_.contains(variable_of(label))) return;
    tell_user("warning: the key-value store \"default\" is in memory, and lasts only as long as this container; " +
              variable_of(label) + " can name a file or a Redis");
  });
  return true;
}

bridge::Performed Stores::perform(Object store, const bridge::StoreRequest* request, bool may_wait,
                                  bridge::Sink<bridge::StoreItem> items) noexcept {
  const auto give = [&](std::optional<std::string_view> item) {
    items({item.has_value(), lend_text(item.value_or(""))});
  };
  try {
    const auto number = static_cast<Entry*>(store)->local->perform(*request, may_wait, give);
    return {number ? StoreProgress::Done : StoreProgress::WouldWait, number.value_or(0)};
  } catch (const Error& error) {
    if (error.code() != Code::InvalidArgument) report(store, lend_text(error.what()));
    give(error.what());
    return {StoreProgress::Failed, 0};
  }
}

// The guest hears of every failure. The log need only show that there are some.
void Stores::report(Object store, bridge::Text cause) noexcept {
  Entry& entry = *static_cast<Entry*>(store);
  const std::scoped_lock lock(entry.mutex);
  if (steady_time() < entry.next_report) return;
  entry.next_report = steady_time() + kBetweenReports;
  const std::string variable = entry.label.empty() ? std::string(kConfigFolders) : variable_of(entry.label);
  tell_user("warning: " + variable + ": " + std::string(cause));
}

bridge::StoresSpec Stores::spec(bool waits_elsewhere) {
  const bridge::StoreTable table{
      .object = this,
      .limits = {count_of(kTimeout), kAllowance, kCopies, waits_elsewhere},
      .find = [](Object stores, bridge::Text name,
                 std::uint32_t* place) noexcept { return static_cast<Stores*>(stores)->find(name, *place); },
      .perform = perform,
      .command =
          [](const bridge::StoreRequest* request, bridge::Sink<bridge::Text> words) noexcept {
            write_redis_command(*request, [&](std::string_view word) { words(lend_text(word)); });
          },
      .report = report,
  };
  return {table, &config_, bridge::lend(specs_)};
}

}  // namespace wherry
