#include "component_storage.h"

#include "../../wasmtime/lend.h"
#include "../../wasmtime/stores/config_store.h"
#include "sql_session.h"
#include "variables.h"

namespace wherry::spin {
namespace {

using bridge::lend_text;
using bridge::Object;
using bridge::Text;

// As in Spin.
constexpr std::size_t kMostSessions = 256;

// Enough of a guest's mistaken name to recognise it by.
constexpr std::size_t kLongestShown = 256;

ComponentStorage& storage_at(Object object) { return *static_cast<ComponentStorage*>(object); }

}  // namespace

ComponentStorage::ComponentStorage(Environment variables)
    : variables_(std::move(variables)), config_("wasi:config", [this] {
        return std::make_unique<ConfigStore>(variables_, std::vector<std::string>(), nullptr, steady_time);
      }) {}

void ComponentStorage::allow(const std::string& label, ServedStore& store) {
  if (places_.emplace(label, stores_.size()).second) stores_.push_back(store.spec());
}

void ComponentStorage::allow(const std::string& label, SqlDatabase& database) { databases_.emplace(label, &database); }

// Every label that a component lists is defined, and it does not learn whether any other is.
bridge::StoresSpec ComponentStorage::stores(bool waits_elsewhere) {
  const auto find = [](Object self, Text label, std::uint32_t* place) noexcept {
    const auto& places = storage_at(self).places_;
    const auto found = places.find(std::string_view(label));
    if (found == places.end()) return bridge::StoreLookup::Denied;
    *place = found->second;
    return bridge::StoreLookup::Found;
  };
  return {ServedStore::table(this, find, waits_elsewhere), &config_, bridge::lend(stores_)};
}

bridge::VariableTable ComponentStorage::variables() {
  return {this,
          [](Object self, Text name, bridge::Sink<Text> reply) noexcept { return storage_at(self).get(name, reply); }};
}

bridge::VariableLookup ComponentStorage::get(std::string_view name, bridge::Sink<Text> reply) const {
  if (const auto found = variables_.find(name); found != variables_.end()) {
    reply(lend_text(found->second));
    return bridge::VariableLookup::Found;
  }
  const std::optional<std::string> fault = fault_of_variable_name(name);
  const std::string subject = '"' + std::string(name.substr(0, kLongestShown)) + "\": ";
  reply(lend_text(subject + fault.value_or("the component has no such variable")));
  return fault ? bridge::VariableLookup::InvalidName : bridge::VariableLookup::Undefined;
}

bridge::SqlTable ComponentStorage::databases(std::size_t most_long_queries) {
  return {
      .object = this,
      .most_sessions = kMostSessions,
      .most_long_queries = most_long_queries,
      .open = [](Object self, Text label) -> Object {
        const auto& databases = storage_at(self).databases_;
        const auto found = databases.find(std::string_view(label));
        return found == databases.end() ? nullptr : new SqlSession(*found->second);
      },
      .execute = [](Object session,
                    const bridge::SqlCall* call) noexcept { return static_cast<SqlSession*>(session)->execute(*call); },
      .close = [](Object session) noexcept { delete static_cast<SqlSession*>(session); },
  };
}

}  // namespace wherry::spin
