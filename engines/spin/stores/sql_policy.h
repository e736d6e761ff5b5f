// What a guest's SQL may do. It reaches no file but its own database, and no setting of the whole process.
#pragma once

#include <cstdint>

struct sqlite3;

namespace wherry::spin {

enum class SqlRuling : std::uint8_t {
  Allow,
  AllowOnce,  // It leaves something in the connection, which therefore serves no other session.
  Ignore,
  Deny,
};

// The arguments are those of sqlite3_set_authorizer's callback. Any text may be null.
SqlRuling rule_on(int action, const char* first, const char* second, const char* database);

// Leaves the connection only those kinds of virtual table that Spin has.
void limit_modules(sqlite3* connection);

}  // namespace wherry::spin
