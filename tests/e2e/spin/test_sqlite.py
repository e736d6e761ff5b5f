"""A Spin app's SQLite databases. tests/unit/spin/sql_test.cpp has the details of what SQL may do."""

import contextlib
import sqlite3
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.spin import action, component, manifest
from support.wait import wait_for

COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
RUNTIME_CONFIG = """
[sqlite_database]
private = { type = "spin" }
read_only = { type = "spin", path = "/read-only/a.db" }
mounted = { type = "spin", path = "mounted.db" }
"""
LABELS = ["default", "private", "read_only", "mounted"]
PRELUDE = """
api = spin_sqlite_sqlite_3_1_0
def ask(connection, text):
    return [[getattr(cell, 'value', None) for cell in row.values] for row in connection.execute(text, []).rows]
"""


def query(file, *statements):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return [database.execute(text).fetchall() for text in statements][-1]


@pytest.fixture(scope="module")
def files(shared_host):
    """Databases as Spin leaves them, by label."""
    names = {"default": "sqlite_db.db", "read_only": "a.db", "mounted": "a.db"}
    paths = {label: shared_host.new_dir(label) / name for label, name in names.items()}
    for path in paths.values():
        query(path, "CREATE TABLE old AS SELECT 'kept' AS a", "CREATE TABLE t (a)", "CREATE TABLE total AS SELECT 0 n")
    return paths


@pytest.fixture(scope="module")
def app(shared_spin, files):
    return shared_spin.start(
        manifest(
            component("python", route="/...", sqlite_databases=LABELS),
            component("sdk5", sqlite_databases=LABELS),
            component("sdk7", sqlite_databases=["default"]),
        ),
        mounts={"/runtime-config.toml": RUNTIME_CONFIG, "/read-only": files["read_only"].parent},
        volumes={"/.spin": files["default"].parent, "/mounted.db": files["mounted"]},
        memory_mib=256,
    )


def run(app, code, **names):
    return app.run(PRELUDE + textwrap.dedent(code), **names)


def sql(app, text, at="/sdk5", **parameters):
    return app.call("sqlite", at, sql=text, **parameters)


@pytest.mark.parametrize("module", ["fermyon_spin_sqlite_2_0_0", "spin_sqlite_sqlite_3_1_0"])
def test_each_kind_of_value_comes_back_as_it_went(app, module):
    code = f"""
    api = {module}
    values = [api.Value_Integer(-2**63), api.Value_Real(0.1), api.Value_Text("é'\\0;")]
    values += [api.Value_Blob(b''), api.Value_Null()]
    result = api.Connection.open('default').execute('SELECT ? a, ? b, ? c, ? d, ? e', values)
    result.columns, [row.values == values for row in result.rows]
    """
    assert app.run(code) == [list("abcde"), [True]]


def test_rows_come_as_a_stream_and_an_error_through_its_future(app):
    code = """
    with await sqlite.Connection.open('private') as connection:
        async def ask(text):
            columns, *rows = await connection.execute(text, [])
            return columns, [row.values[0].value for row in await collect(rows)]
        await ask('CREATE TABLE t (a)')
        await ask(counting + 'INSERT INTO t SELECT i * 2 FROM n LIMIT 1000')
        counts = await connection.last_insert_rowid(), await connection.changes()
        replies = await asyncio.gather(ask('SELECT a FROM t'), ask('SELECT 1 b WHERE 0'))
        _, rows, end = await connection.execute('SELEKT', [])
        with rows, end:
            failure = (await end.read()).value
    counts, replies, failure
    """
    counts, replies, failure = app.run(code, counting=COUNTING)
    assert counts == [1000, 1000]
    assert replies == [[["a"], list(range(2, 2001, 2))], [["b"], []]]
    assert failure == {"type": "Error_Io", "value": 'near "SELEKT": syntax error'}


def test_a_blocking_call_beside_an_async_one_fails_and_does_not_hang(app):
    code = """
    with api.Connection.open('private') as connection:
        text = counting + 'SELECT max(i) FROM (SELECT i FROM n LIMIT 500000)'
        pending = asyncio.ensure_future(connection.execute_async(text, []))
        await asyncio.sleep(0)
        try:
            blocking = ask(connection, 'SELECT 1')
        except Err as error:
            blocking = error.value
        _, *rows = await pending
        found = [row.values[0].value for row in await collect(rows)]
    blocking, found
    """
    busy = {"type": "Error_Io", "value": "the connection is busy with execute-async"}
    assert run(app, code, counting=COUNTING) == [busy, [500000]]


def test_files_of_spins_are_used_where_they_are(app, files):
    for label in files:
        assert sql(app, "SELECT a FROM old", database=label) == [["kept"]]
    assert "readonly" in app.call_error("sqlite", "/sdk5", database="read_only", sql="DELETE FROM old")
    # A log beside the one that is mounted on its own would have gone with the container.
    for label, journal in ("default", "wal"), ("mounted", "delete"):
        sql(app, "CREATE TABLE new AS SELECT 'made'", database=label)
        assert query(files[label], "SELECT * FROM new, pragma_journal_mode") == [("made", journal)]


def test_a_component_gets_only_its_labels_and_no_other_file(app, files):
    assert "AccessDenied" in app.call_error("sqlite", "/sdk7", database="mounted", sql="SELECT 1")
    for text in "ATTACH ? AS other", "VACUUM INTO ?", "SELECT load_extension(?)":
        for path in "/mounted.db", "/.spin/copy.db":
            assert "authoriz" in app.call_error("sqlite", "/sdk7", sql=text, param=path)
    assert not (files["default"].parent / "copy.db").exists()


@pytest.mark.parametrize(
    "end", ["del connection", "json.kept = connection", "os.abort()"], ids=["closed", "kept", "trap"]
)
def test_nothing_of_a_connection_reaches_another_request(app, end):
    code = """
connection = api.Connection.open('default')
for text in 'PRAGMA foreign_keys = OFF', 'BEGIN', 'INSERT INTO t VALUES (1)', 'CREATE TEMP TABLE old (a)':
    ask(connection, text)
"""
    assert app.request("POST", "/run", PRELUDE + code + end).status == (500 if "abort" in end else 200)
    code = """
    connection = getattr(json, 'kept', None) or api.Connection.open('default')
    ask(connection, 'BEGIN IMMEDIATE')
    look = 'SELECT (SELECT count(*) FROM t), a, foreign_keys FROM old, pragma_foreign_keys'
    ask(connection, look), connection.last_insert_rowid(), connection.changes()
    """
    assert run(app, code) == [[[0, "kept", 1]], 0, 0]


def test_an_instance_that_closes_its_connections_is_reused(app):
    before = app.call("count", "/sdk7")
    wait_for(lambda: sql(app, "SELECT 1", "/sdk7") and app.call("count", "/sdk7") > before, "an instance to be reused")


def test_transactions_that_meet_wait_for_each_other(app):
    code = """
    async def add():
        with await sqlite.Connection.open_default() as connection:
            for text in 'BEGIN IMMEDIATE', 'UPDATE total SET n = n + 1', 'COMMIT':
                await collect((await connection.execute(text, []))[1:])
    # More than the server has threads.
    len(await asyncio.gather(*(add() for _ in range(80))))
    """
    assert app.run(code) == 80
    assert sql(app, "SELECT n FROM total") == [[80]]


def test_a_guest_can_hold_only_so_many_connections(app):
    assert run(app, "len([api.Connection.open('default') for _ in range(256)])") == 256
    error = app.run_error(PRELUDE + "[api.Connection.open('default') for _ in range(257)]")
    assert error == {"type": "Error_Io", "value": "too many connections are open"}


def cpu_ticks(app):
    fields = (app.host.proc(app.container.pid) / "stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


@pytest.fixture(scope="module")
def small(shared_spin):
    text = manifest(*(component(sdk, sqlite_databases=["default"]) for sdk in ("sdk5", "sdk7")))
    app = shared_spin.start(text, memory_mib=64, options={"http_request_timeout": "2s"}, flags=["--cpus", "1"])
    sql(app, "CREATE TABLE t AS SELECT 1 a")
    return app


def test_an_endless_statement_holds_up_only_its_request_and_ends_with_it(small):
    endless = COUNTING + "SELECT count(*) FROM n CROSS JOIN t"  # In this order it takes no memory.
    with ThreadPoolExecutor() as pool:
        stuck = [pool.submit(small.get, action("sqlite", at, sql=endless)) for at in ("/sdk5", "/sdk7")]
        served = 0
        while not any(each.done() for each in stuck):
            served += len(sql(small, "UPDATE t SET a = a + 1 RETURNING a"))
    assert [each.result().status for each in stuck] == [504, 504]
    assert served > 5

    def is_idle():
        before = cpu_ticks(small)
        time.sleep(0.2)
        return cpu_ticks(small) == before

    wait_for(is_idle, "the statements to end")


def test_long_queries_leave_threads_for_other_statements(shared_spin):
    app = shared_spin.start(manifest(component("sdk5", sqlite_databases=["default"])), flags=["--cpus", "1"])
    with contextlib.ExitStack() as clients:
        # More than the server has threads. They end with the app.
        for _ in range(36):
            client = clients.enter_context(contextlib.closing(app.connect()))
            client.request("GET", action("sqlite", "/sdk5", sql=COUNTING + "SELECT count(*) FROM n"))
        wait_for(lambda: cpu_ticks(app) > 50, "the queries to run")
        sql(app, "CREATE TABLE t AS SELECT 1")
        assert sql(app, "SELECT * FROM t") == [[1]]
        app.container.kill("KILL")


@pytest.mark.parametrize(
    "text",
    [
        COUNTING + "SELECT zeroblob(99999) FROM n",
        COUNTING + "SELECT zeroblob(99999) || i FROM n ORDER BY -i",
        "SELECT length(randomblob(200000000))",
    ],
    ids=["rows", "sort", "value"],
)
def test_a_statement_cannot_take_the_containers_memory(small, text):
    response = small.get(action("sqlite", "/sdk5", sql=text))
    assert response.status == 503 or "out of memory" in response.text
    assert sql(small, "SELECT length(randomblob(9999999))") == [[9999999]]
