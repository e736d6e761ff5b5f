// A connection to an SQLite database. One thread at a time may use it. Failures throw Code::Unavailable if another
// process has the database locked, Code::ResourceExhausted if it is full, and otherwise Code::Internal.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace wherry {

using SqliteHandle = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;

// A connection that loads no extension, makes no temporary file and cannot be made to damage its database. `name` is a
// file that exists, `:memory:`, or a URI. It does not wait for locks.
SqliteHandle open_sqlite(const std::string& name);

// Returns a status that is no failure, and throws for any other.
int check_sqlite(sqlite3* connection, int status);

void run_sqlite(sqlite3* connection, const char* script);

// While one of these lives, whatever would read a database's file on this thread fails instead.
class SqliteCacheOnly {
 public:
  SqliteCacheOnly();
  SqliteCacheOnly(const SqliteCacheOnly&) = delete;
  SqliteCacheOnly& operator=(const SqliteCacheOnly&) = delete;
  ~SqliteCacheOnly();
};

// Repeats `work` for some seconds while it finds the database locked. Replicas may start together, and SQLite does not
// wait for the lock that turns its log on.
void until_unlocked(const std::function<void()>& work);

class Sqlite {
 public:
  // One run of a statement. What is bound must outlive it, and a column lasts until the next step.
  class Query {
   public:
    explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
    Query(const Query&) = delete;
    Query& operator=(const Query&) = delete;
    ~Query();

    // Each binds the next parameter.
    Query& number(std::int64_t value);
    Query& real(double value);
    Query& null();
    Query& text(std::string_view value);
    Query& blob(std::string_view value);

    // Whether there is another row.
    bool step();

    std::int64_t number_at(int column) const;
    std::string_view bytes_at(int column) const;

   private:
    sqlite3_stmt* statement_;
    int bound_ = 0;
  };

  // It is rolled back unless it has been committed.
  class Transaction {
   public:
    explicit Transaction(Sqlite& database);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void commit();

   private:
    Sqlite& database_;
  };

  // While one of these lives, whatever would read the file or wait for a lock fails instead.
  class Hurry {
   public:
    explicit Hurry(Sqlite& database);
    Hurry(const Hurry&) = delete;
    Hurry& operator=(const Hurry&) = delete;
    ~Hurry();

   private:
    SqliteCacheOnly cache_only_;
    Sqlite& database_;
  };

  // With no path, it is in memory. The file must exist, and is not trusted.
  explicit Sqlite(const std::optional<std::string>& path);
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;
  ~Sqlite();

  sqlite3* connection() const { return connection_.get(); }

  void run(const std::string& script);

  // The statement is prepared once, and known by the address of its text.
  Query query(const char* sql);

 private:
  SqliteHandle connection_;
  std::map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace wherry
