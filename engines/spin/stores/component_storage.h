// What one component is given of its app's storage: its own variables, and the stores and databases that it lists.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "../../wasmtime/stores/served_store.h"
#include "sql_database.h"

namespace wherry::spin {

// The bridge's tables lead to it, so it must live until the process ends.
class ComponentStorage {
 public:
  explicit ComponentStorage(Environment variables);

  void allow(const std::string& label, ServedStore& store);
  void allow(const std::string& label, SqlDatabase& database);

  bridge::StoresSpec stores(bool waits_elsewhere);
  bridge::VariableTable variables();
  bridge::SqlTable databases(std::size_t most_long_queries);

 private:
  bridge::VariableLookup get(std::string_view name, bridge::Sink<bridge::Text> reply) const;

  const Environment variables_;
  ServedStore config_;
  std::map<std::string, std::uint32_t, std::less<>> places_;  // In `stores_`.
  std::vector<bridge::StoreSpec> stores_;
  std::map<std::string, SqlDatabase*, std::less<>> databases_;
};

}  // namespace wherry::spin
