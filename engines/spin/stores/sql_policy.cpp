#include "sql_policy.h"

#include <sqlite3.h>

#include <algorithm>
#include <array>

#include "../../wasmtime/stores/sqlite.h"

namespace wherry::spin {
namespace {

// Those that may be given a value. The others tune locks, journals and memory, which is the host's business.
constexpr std::array kPragmas{
    "analysis_limit",
    "application_id",
    "auto_vacuum",
    "automatic_index",
    "cache_size",
    "case_sensitive_like",
    "defer_foreign_keys",
    "encoding",
    "foreign_key_check",
    "foreign_key_list",
    "foreign_keys",
    "ignore_check_constraints",
    "incremental_vacuum",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "legacy_alter_table",
    "max_page_count",
    "optimize",
    "page_size",
    "query_only",
    "quick_check",
    "recursive_triggers",
    "reverse_unordered_selects",
    "secure_delete",
    "synchronous",
    "table_info",
    "table_list",
    "table_xinfo",
    "trusted_schema",
    "user_version",
    "wal_checkpoint",
};

// To ignore these would mislead.
constexpr std::array kDeniedPragmas{"data_store_directory", "hard_heap_limit", "soft_heap_limit",
                                    "temp_store_directory", "writable_schema"};

// The first takes the address of native code.
constexpr std::array kDeniedFunctions{"fts3_tokenizer", "load_extension"};

bool is(const char* text, const char* word) { return text != nullptr && sqlite3_stricmp(text, word) == 0; }

template <std::size_t Size>
bool is_among(const char* text, const std::array<const char*, Size>& words) {
  return std::ranges::any_of(words, [&](const char* word) { return is(text, word); });
}

SqlRuling rule_on_pragma(const char* name, const char* value) {
  if (value == nullptr) return SqlRuling::Allow;
  if (is(name, "journal_mode") && is(value, "wal")) return SqlRuling::Allow;
  if (is_among(name, kPragmas)) return SqlRuling::AllowOnce;
  return is_among(name, kDeniedPragmas) ? SqlRuling::Deny : SqlRuling::Ignore;
}

}  // namespace

SqlRuling rule_on(int action, const char* first, const char* second, const char* database) {
  switch (action) {
    case SQLITE_PRAGMA:
      return rule_on_pragma(first, second);
    case SQLITE_ATTACH:
      // VACUUM attaches its copy too. The name is null if it is an expression, and an empty one is in memory as well.
      return is(first, "") || (first != nullptr && std::string_view(first) == ":memory:") ? SqlRuling::AllowOnce
                                                                                          : SqlRuling::Deny;
    case SQLITE_FUNCTION:
      return is_among(second, kDeniedFunctions) ? SqlRuling::Deny : SqlRuling::Allow;
    case SQLITE_CREATE_TEMP_TRIGGER:
      return SqlRuling::AllowOnce;
    default:
      return is(database, "temp") ? SqlRuling::AllowOnce : SqlRuling::Allow;
  }
}

// Debian adds sqlite_stmt, which would show the statements of earlier sessions.
void limit_modules(sqlite3* connection) {
  std::array<const char*, 14> kept{"dbstat",     "fts3",      "fts3tokenize", "fts4",      "fts4aux",
                                   "fts5",       "fts5vocab", "json_each",    "json_tree", "jsonb_each",
                                   "jsonb_tree", "rtree",     "rtree_i32",    nullptr};
  check_sqlite(connection, sqlite3_drop_modules(connection, kept.data()));
}

}  // namespace wherry::spin
