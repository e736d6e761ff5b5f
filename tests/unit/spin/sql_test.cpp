#include <sys/fsuid.h>
#include <unistd.h>

#include "library/expect.h"
#include "spin/stores/sql_session.h"
#include "wasmtime/lend.h"

namespace wherry::spin {
namespace {

using bridge::SqlKind;
using bridge::SqlProgress;
using testing::HasSubstr;

constexpr std::size_t kMiB = 1 << 20;
const std::string kCounting = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";

// Stands in for the bridge.
struct Request {
  std::size_t most_room = SIZE_MAX;
  int looks_left = INT32_MAX;
  bool may_wait = true;
  bool may_run_long = true;
  std::uint32_t lockouts = 0;

  std::size_t room = 0;
  std::string reply{};  // The cells with commas between them, or the cause.
  bridge::SqlOutcome outcome{};

  SqlProgress run(SqlSession& session, std::string_view text, const std::vector<bridge::SqlValue>& parameters = {}) {
    const bridge::SqlSupervisor supervisor{this,
                                           [](void* self) { return --static_cast<Request*>(self)->looks_left > 0; },
                                           [](void* self) { return static_cast<Request*>(self)->may_run_long; },
                                           [](void* self, std::size_t bytes) {
                                             Request& request = *static_cast<Request*>(self);
                                             if (bytes <= request.most_room) request.room = bytes;
                                             return bytes <= request.most_room;
                                           }};
    const auto add = [](void* to, bridge::SqlValue cell) {
      std::string& cells = *static_cast<std::string*>(to);
      if (!cells.empty()) cells += ',';
      cells += cell.kind == SqlKind::Integer ? std::to_string(cell.integer) : std::string(cell.bytes);
    };
    const auto fail = [](void* to, bridge::Text cause) { *static_cast<std::string*>(to) = std::string_view(cause); };
    reply.clear();
    outcome = session.execute({bridge::lend_text(text),
                               bridge::lend(parameters),
                               room,
                               lockouts,
                               may_wait ? &supervisor : nullptr,
                               {nullptr, [](void*, bridge::Text) {}},
                               {&reply, add},
                               {&reply, fail}});
    return outcome.progress;
  }
};

std::string ask(SqlSession& session, const std::string& text, SqlProgress expected = SqlProgress::Done) {
  Request request;
  EXPECT_EQ(request.run(session, text), expected) << text << ": " << request.reply;
  return request.reply;
}

class Sql : public testing::Test {
 protected:
  Sql() { in_session({"CREATE TABLE t (a)"}); }

  // Gives the last reply.
  std::string in_session(const std::vector<std::string>& statements) {
    SqlSession session(database_);
    std::string reply;
    for (const std::string& text : statements) reply = ask(session, text);
    return reply;
  }

  // Until it has been quick, which a busy machine may prevent.
  static bool runs_at_once(SqlSession& session, const std::string& text) {
    for (int attempt = 0; attempt < 50; ++attempt) {
      Request().run(session, text);
      if (Request{.may_wait = false}.run(session, text) == SqlProgress::Done) return true;
    }
    return false;
  }

  TempFolder folder_;
  SqlDatabase database_{{folder_.path + "/new/a.db"}, std::nullopt};
};

TEST_F(Sql, ParametersStayParameters) {
  SqlSession session(database_);
  const std::string hostile("'); DROP TABLE t; --\0.", 22);
  Request request;
  request.run(session, "INSERT INTO t VALUES (?) RETURNING a", {{SqlKind::Text, 0, 0, bridge::lend_text(hostile)}});
  EXPECT_EQ(request.reply, hostile);
  request.run(session, "SELECT typeof(?), typeof(?)", {{SqlKind::Text, 0, 0, {}}, {SqlKind::Blob, 0, 0, {}}});
  EXPECT_EQ(request.reply, "text,blob");
  EXPECT_EQ(ask(session, "SELECT ?, ?", SqlProgress::Failed), "the statement has 2 parameters, and was given 0");
  EXPECT_EQ(ask(session, "SELECT 1; DROP TABLE t"), "1");
  EXPECT_EQ(ask(session, " -- Nothing"), "");
  EXPECT_EQ(ask(session, "SELECT count(*) FROM t"), "1");
}

TEST_F(Sql, ReachesNoOtherFile) {
  SqlSession session(database_);
  const std::string other = "'" + folder_.path + "/other.db'";
  folder_.write("other.db", "");
  for (const std::string& text :
       {"ATTACH " + other + " AS o", "ATTACH '' || " + other + " AS o", "ATTACH 'file:' || " + other + " AS o",
        "VACUUM INTO " + other, "SELECT load_extension(" + other + ")", "PRAGMA temp_store_directory = " + other,
        std::string("ATTACH ':MEMORY:' AS o"), std::string("SELECT fts3_tokenizer('simple')"),
        std::string("PRAGMA main.HARD_HEAP_LIMIT(1)"), std::string("PRAGMA writable_schema = 1")}) {
    EXPECT_THAT(ask(session, text, SqlProgress::Failed), HasSubstr("authoriz"));
  }
  EXPECT_EQ(std::filesystem::file_size(folder_.path + "/other.db"), 0);

  for (const char* text : {"PRAGMA temp_store = FILE", "PRAGMA journal_mode = OFF", "PRAGMA locking_mode = EXCLUSIVE",
                           "VACUUM", "ATTACH '' AS a", "ATTACH ':memory:' AS b"}) {
    ask(session, text);
  }
  EXPECT_EQ(ask(session, "SELECT * FROM pragma_temp_store, pragma_journal_mode, pragma_locking_mode"), "2,wal,normal");
}

TEST_F(Sql, ASessionFindsNothingOfAnEarlierOne) {
  const std::string look =
      "SELECT last_insert_rowid(), changes(), total_changes(), (SELECT count(*) FROM t), 'a' LIKE 'A', foreign_keys "
      "FROM pragma_foreign_keys";
  const std::vector<std::vector<std::string>> earlier{
      {"INSERT INTO t VALUES (1)", "DELETE FROM t"},
      {"BEGIN", "INSERT INTO t VALUES (1)"},
      {"SAVEPOINT s", "INSERT INTO t VALUES (1)"},
      {"CREATE TEMP TABLE t AS SELECT 1"},
      {"CREATE TABLE temp.t AS SELECT 1"},
      {"CREATE VIEW TEMP.t AS SELECT 1"},
      {"CREATE VIRTUAL TABLE temp.t USING fts5(a)", "INSERT INTO t VALUES (1)"},
      {"CREATE TEMP TRIGGER g BEFORE DELETE ON main.t BEGIN SELECT 1; END"},
      {"PRAGMA foreign_keys = OFF"},
      {"PRAGMA case_sensitive_like = ON"},
      {"ATTACH '' AS other"},
  };
  for (const auto& statements : earlier) {
    in_session(statements);
    EXPECT_EQ(in_session({look}), "0,0,0,0,1,1") << statements.front();
    EXPECT_EQ(in_session({"ATTACH '' AS other", "SELECT count(*) FROM sqlite_temp_master"}), "0") << statements.front();
  }
  SqlSession session(database_);
  EXPECT_THAT(ask(session, "SELECT sql FROM sqlite_stmt", SqlProgress::Failed), HasSubstr("no such table"));
}

TEST_F(Sql, HasSpinsExtensionsAndKeepsTheirConnections) {
  in_session({"CREATE VIRTUAL TABLE f USING fts5(a)", "CREATE VIRTUAL TABLE r USING rtree(id, x, y)",
              "INSERT INTO f SELECT value FROM json_each('[\"one two\", \"three\"]')"});
  EXPECT_EQ(in_session({"SELECT a FROM f WHERE f MATCH 'two'"}), "one two");
  EXPECT_NE(database_.take_idle(), nullptr);
}

TEST_F(Sql, OnlyAQuickQueryRunsOnTheGuestsThread) {
  SqlSession session(database_);
  EXPECT_EQ(Request{.may_wait = false}.run(session, "SELECT count(*) FROM t"), SqlProgress::WouldWait);
  EXPECT_TRUE(runs_at_once(session, "SELECT count(*) FROM t"));
  EXPECT_FALSE(runs_at_once(session, "INSERT INTO t VALUES (1) RETURNING a"));
  EXPECT_FALSE(runs_at_once(session, "PRAGMA wal_checkpoint"));

  // It sees another's write, though not at once.
  ASSERT_TRUE(runs_at_once(session, "SELECT count(*) FROM t"));
  in_session({"DELETE FROM t"});
  EXPECT_EQ(Request{.may_wait = false}.run(session, "SELECT count(*) FROM t"), SqlProgress::WouldWait);
  EXPECT_EQ(ask(session, "SELECT count(*) FROM t"), "0");

  const std::string as_long_as_told = kCounting + "SELECT count(*) FROM (SELECT i FROM n LIMIT 1 - 2 * changes())";
  ask(session, "DELETE FROM t");
  ASSERT_TRUE(runs_at_once(session, as_long_as_told));
  ask(session, "INSERT INTO t VALUES (1)");
  EXPECT_EQ(Request{.may_wait = false}.run(session, as_long_as_told), SqlProgress::WouldWait);

  ask(session, "BEGIN");
  EXPECT_FALSE(runs_at_once(session, "SELECT count(*) FROM t"));
}

TEST_F(Sql, AnEndlessStatementEndsWithItsRequest) {
  SqlSession session(database_);
  Request request{.looks_left = 100};
  EXPECT_EQ(request.run(session, kCounting + "INSERT INTO t SELECT i FROM n"), SqlProgress::Failed);
  EXPECT_EQ(request.reply, "interrupted");
  EXPECT_EQ(in_session({"INSERT INTO t VALUES (1)", "SELECT count(*) FROM t"}), "1");
}

TEST_F(Sql, ALongQueryWithoutAPlaceGivesUpItsThreadAndNothingElse) {
  SqlSession session(database_);
  const std::string count = kCounting + "SELECT count(*) FROM (SELECT i FROM n LIMIT ?)";
  const auto run = [&](const std::string& text, std::int64_t limit) {
    return Request{.may_run_long = false}.run(session, text, {{SqlKind::Integer, limit, 0, {}}});
  };
  ask(session, "BEGIN");
  EXPECT_EQ(run("INSERT INTO t " + count, 1'000'000), SqlProgress::Done);
  EXPECT_EQ(run(count, 1000), SqlProgress::Done);
  EXPECT_EQ(run(count, -1), SqlProgress::Crowded);
  ask(session, "COMMIT");
  EXPECT_EQ(ask(session, "SELECT a FROM t"), "1000000");
}

TEST_F(Sql, RowsAndTheHeapTakeOnlyWhatIsGranted) {
  SqlSession session(database_);
  for (const std::string& text : {kCounting + "SELECT i FROM n", kCounting + "SELECT randomblob(999) FROM n ORDER BY 1",
                                  kCounting + "SELECT length(group_concat(i)) FROM (SELECT i FROM n LIMIT 999999)",
                                  std::string("SELECT zeroblob(9999999)"),
                                  "CREATE TEMP TABLE big AS " + kCounting + "SELECT randomblob(999) FROM n"}) {
    Request request{.most_room = 4 * kMiB};
    EXPECT_EQ(request.run(session, text), SqlProgress::Failed) << text;
    EXPECT_EQ(request.reply, "out of memory") << text;
  }
  Request request;
  EXPECT_EQ(request.run(session, "SELECT length(randomblob(9999999))"), SqlProgress::Done);
  EXPECT_GT(request.room, 9'999'999);
  EXPECT_LT(request.outcome.held, 4 * kMiB);
  EXPECT_EQ(request.run(session, "CREATE TEMP TABLE big AS SELECT randomblob(9999999)"), SqlProgress::Done);
  EXPECT_GT(request.outcome.held, 8 * kMiB);
  EXPECT_THAT(ask(session, "SELECT zeroblob(129 << 20)", SqlProgress::Failed), HasSubstr("limit of 128 MiB"));
}

TEST_F(Sql, AWriterWaitsForAnotherWithoutItsThreadAndAReaderForNone) {
  SqlSession first(database_);
  SqlSession second(database_);
  ask(first, "BEGIN IMMEDIATE");
  ask(first, "INSERT INTO t VALUES (1)");
  ask(second, "INSERT INTO t VALUES (2)", SqlProgress::Locked);
  Request tired{.lockouts = 1000};
  EXPECT_EQ(tired.run(second, "INSERT INTO t VALUES (2)"), SqlProgress::Failed);
  EXPECT_EQ(tired.reply, "database is locked");

  // What it has read would be out of date, however long it waited.
  ask(second, "BEGIN");
  EXPECT_EQ(ask(second, "SELECT count(*) FROM t"), "0");
  ask(first, "COMMIT");
  EXPECT_EQ(ask(second, "INSERT INTO t VALUES (2)", SqlProgress::Failed), "database is locked");
}

TEST(SqlInMemory, IsEachSessionsOwnIfItWasAskedFor) {
  SqlDatabase database({}, std::nullopt);
  for (int turn = 0; turn < 2; ++turn) {
    SqlSession session(database);
    ask(session, "CREATE TABLE t (a)");
  }
}

TEST(SqlInMemory, IsSharedAndBoundedWhereTheDefaultCannotBeMade) {
  const TempFolder folder;
  std::filesystem::permissions(folder.path, std::filesystem::perms(0555));
  SqlDatabase database({folder.path + "/.spin/a.db", true}, 16 * kMiB);
  SqlDatabase chosen({folder.path + "/.spin/a.db", false}, 16 * kMiB);
  const int user = ::setfsuid(65534);  // Root could write there.
  database.open();
  EXPECT_REFUSED(chosen.open(), "/.spin/a.db: Permission denied");
  ::setfsuid(user);

  SqlSession writer(database);
  SqlSession reader(database);
  ask(writer, "CREATE TABLE t (a)");
  ask(reader, "BEGIN");
  EXPECT_EQ(ask(reader, "SELECT count(*) FROM t"), "0");
  ask(writer, "INSERT INTO t VALUES (1)", SqlProgress::Locked);
  ask(reader, "COMMIT");
  ask(writer, "INSERT INTO t VALUES (1)");
  EXPECT_THAT(ask(writer, "INSERT INTO t VALUES (zeroblob(5 << 20))", SqlProgress::Failed), HasSubstr("full"));
  EXPECT_EQ(ask(reader, "SELECT count(*) FROM t"), "1");
}

TEST(SqlFile, ThatIsNoDatabaseIsNamedAndLeftAlone) {
  const TempFolder folder;
  folder.write("notes", std::string(200, 'x'));
  EXPECT_REFUSED(SqlDatabase({folder.path + "/notes"}, std::nullopt).open(), "/notes: file is not a database");
  EXPECT_EQ(std::filesystem::file_size(folder.path + "/notes"), 200);
  EXPECT_REFUSED(SqlDatabase({folder.path}, std::nullopt).open(), "not a regular file");
}

}  // namespace
}  // namespace wherry::spin
