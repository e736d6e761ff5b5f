#include "stores.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "../lend.h"
#include "config_store.h"
#include "named_files.h"
#include "sqlite_store.h"
#include "wherry/system.h"

namespace wherry {
namespace {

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

}  // namespace

Stores::Stores(const RuntimeContext& context, Wanted wanted)
    : wanted_(wanted), memory_limit_(context.limits().memory_bytes), config_(std::string(kConfigFolders), [this] {
        return std::make_unique<ConfigStore>(environment_, config_folders_, files_ ? &*files_ : nullptr, steady_time);
      }) {
  if (wanted.config || wanted.keyvalue) environment_ = environment_of(context.envs());
  if (wanted.config) config_folders_ = config_folders(environment_);
  if (!wanted.keyvalue) return;
  for (const auto& [label, place] : store_places(environment_)) {
    stores_.push_back({label, place, serve(label, place)});
    specs_.push_back(stores_.back().served->spec());
  }
}

std::unique_ptr<ServedStore> Stores::serve(const std::string& label, const StorePlace& place) const {
  const std::string variable = variable_of(label);
  if (const auto* redis = std::get_if<RedisAddress>(&place)) return std::make_unique<ServedStore>(variable, *redis);
  return std::make_unique<ServedStore>(variable, [this, variable, place] {
    if (!environment_.contains(variable) && std::holds_alternative<InMemory>(place)) {
      tell_user("warning: the key-value store \"default\" is in memory, and lasts only as long as this container; " +
                variable + " can name a file or a Redis");
    }
    const auto* const file = std::get_if<SqliteFile>(&place);
    return std::make_unique<SqliteStore>(file != nullptr ? std::optional(file->path) : std::nullopt, memory_limit_);
  });
}

void Stores::open(const RuntimeContext& context) {
  if (wanted_.config) {
    for_variable(kConfigFolders, [&] {
      if (!config_folders_.empty()) files(context);
      config_.open();
    });
  }
  open_files(context);
}

void Stores::open_files(const RuntimeContext& context) {
  const auto for_each_file = [&](auto work) {
    for (const Entry& entry : stores_) {
      const auto* const file = std::get_if<SqliteFile>(&entry.place);
      if (file != nullptr) for_variable(variable_of(entry.label), [&] { work(*entry.served, file->path); });
    }
  };
  // All are looked at first, since closing a file would give up the locks of a store that has it under another name.
  for_each_file([&](ServedStore& /*store*/, const std::string& path) {
    const GuestFiles::Opened file = open_named(files(context), path, O_RDWR | O_CREAT);
    if (file.error != 0) throw Error(Code::FailedPrecondition, "open " + describe_failure(path, file.error));
    if (file.type != S_IFREG) throw Error(Code::FailedPrecondition, "open " + path + ": it is not a regular file");
  });
  for_each_file(
      [&](ServedStore& store, const std::string& path) { for_variable("open " + path, [&] { store.open(); }); });
}

const GuestFiles& Stores::files(const RuntimeContext& context) { return files_ ? *files_ : files_.emplace(context); }

bridge::StoreLookup Stores::find(std::string_view name, std::uint32_t& place) {
  const auto found = std::ranges::find(stores_, store_label(name), &Entry::label);
  if (found == stores_.end()) return bridge::StoreLookup::Missing;
  place = found - stores_.begin();
  if (std::holds_alternative<InMemory>(found->place)) found->served->open();
  return bridge::StoreLookup::Found;
}

bridge::StoresSpec Stores::spec(bool waits_elsewhere) {
  const auto find = [](bridge::Object stores, bridge::Text name, std::uint32_t* place) noexcept {
    return static_cast<Stores*>(stores)->find(name, *place);
  };
  return {ServedStore::table(this, find, waits_elsewhere), &config_, bridge::lend(specs_)};
}

}  // namespace wherry
