#include "extensions.h"

#include <algorithm>
#include <array>

#include "../../wasmtime/lend.h"
#include "sql_connection.h"

namespace wherry::spin {
namespace {

using bridge::lend_text;

enum class Kind : std::uint8_t { Variables, KeyValue, Sqlite, Llm, Mqtt, Mysql };

struct Row {
  std::string_view name;
  Kind kind;
  bool is_async;
};

constexpr std::array<Row, 12> kRows{{
    {"fermyon:spin/variables@2.0.0", Kind::Variables, false},
    {"spin:variables/variables@3.0.0", Kind::Variables, true},
    {"fermyon:spin/key-value@2.0.0", Kind::KeyValue, false},
    {"spin:key-value/key-value@3.0.0", Kind::KeyValue, true},
    {"fermyon:spin/sqlite@2.0.0", Kind::Sqlite, false},
    {"spin:sqlite/sqlite@3.0.0", Kind::Sqlite, false},
    {"spin:sqlite/sqlite@3.1.0", Kind::Sqlite, true},
    {"fermyon:spin/llm@2.0.0", Kind::Llm, false},
    {"fermyon:spin/mqtt@2.0.0", Kind::Mqtt, false},
    {"spin:mqtt/mqtt@3.0.0", Kind::Mqtt, true},
    {"fermyon:spin/mysql@2.0.0", Kind::Mysql, false},
    {"spin:mysql/mysql@3.0.0", Kind::Mysql, true},
}};

bool is_imported(const Row& row, const std::vector<std::string>& imports) {
  return std::ranges::find(imports, row.name) != imports.end();
}

const bridge::Extension* unbuilt(const Row& row, std::string_view resource,
                                 const std::vector<std::string_view>& functions, std::string_view error) {
  const std::vector<bridge::Text> names = bridge::lend_each(functions);
  const std::string message = std::string(row.name) + " is not supported by Wherry";
  const bridge::UnbuiltInterface interface{lend_text(row.name), row.is_async,     lend_text(resource),
                                           bridge::lend(names), lend_text(error), lend_text(message)};
  return bridge::wherry_spin_unbuilt(&interface);
}

const bridge::Extension* extension_of(const Row& row, const bridge::VariableTable& variables,
                                      const bridge::SqlTable& databases) {
  constexpr std::string_view kOpen = "[static]connection.open";
  switch (row.kind) {
    case Kind::Variables:
      return bridge::wherry_spin_variables(lend_text(row.name), row.is_async, variables);
    case Kind::KeyValue:
      return bridge::wherry_spin_key_value(lend_text(row.name), row.is_async, kLargestReply);
    case Kind::Sqlite:
      return bridge::wherry_spin_sqlite(lend_text(row.name), row.is_async, databases);
    case Kind::Llm:
      return unbuilt(row, "", {"infer", "generate-embeddings"}, "runtime-error");
    case Kind::Mqtt:
      return unbuilt(row, "connection", {kOpen, "[method]connection.publish"}, "connection-failed");
    case Kind::Mysql:
      break;
  }
  return unbuilt(row, "connection", {kOpen, "[method]connection.query", "[method]connection.execute"},
                 "connection-failed");
}

}  // namespace

std::vector<std::string> storage_interfaces() {
  std::vector<std::string> names;
  names.reserve(kRows.size());
  for (const Row& row : kRows) names.emplace_back(row.name);
  return names;
}

bool imports_sqlite(const std::vector<std::string>& imports) {
  return std::ranges::any_of(kRows,
                             [&](const Row& row) { return row.kind == Kind::Sqlite && is_imported(row, imports); });
}

std::vector<const bridge::Extension*> storage_extensions(const std::vector<std::string>& imports,
                                                         const bridge::VariableTable& variables,
                                                         const bridge::SqlTable& databases) {
  std::vector<const bridge::Extension*> extensions;
  for (const Row& row : kRows) {
    if (is_imported(row, imports)) extensions.push_back(extension_of(row, variables, databases));
  }
  return extensions;
}

}  // namespace wherry::spin
