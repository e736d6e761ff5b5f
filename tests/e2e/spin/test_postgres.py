"""Spin's interface to PostgreSQL, against a real server."""

import json
import signal
import textwrap
import time

import pytest
from database_kit import answer, certificates, loopback_names, send, silent_server

from support.postgres import Postgres
from support.spin import HELLO, RUST, action, component, guest, manifest
from support.wait import wait_for

URL = f"{Postgres.url}?sslmode=disable"
LOGIN = f"user={Postgres.user} password={Postgres.password}"
HOSTS = ["postgres://127.0.0.1:*", "postgres://*.test"]
OTHERS = "from pg_stat_activity where backend_type = 'client backend' and pid <> pg_backend_pid()"
SLEEPERS = f"select count(*) {OTHERS} and wait_event = 'PgSleep'"
# `pg` is the interface, `types` has its types, and `db` is a connection.
PRELUDE = """
pg = {2: fermyon_spin_postgres_2_0_0, 3: spin_postgres_postgres_3_0_0, 4: spin_postgres_postgres_4_2_0}[version]
types = fermyon_spin_rdbms_types_2_0_0 if version == 2 else pg
def p(kind, *value):
    return getattr(types, "ParameterValue_" + kind)(*value)
def one(sql, *parameters):
    return getattr(db.query(sql, list(parameters)).rows[0][0], "value", None)
db = pg.Connection.open(url)
"""
# A parameter's case, its value, its type in SQL, the server's text for it, and the first version that has it.
VALUES = [
    ("Boolean", "True", "bool", "true", 2),
    ("Int16", "-32768", "int2", "-32768", 2),
    ("Int32", "2**31 - 1", "int4", "2147483647", 2),
    ("Int64", "-2**63", "int8", "-9223372036854775808", 2),
    ("Floating32", "1.5", "float4", "1.5", 2),
    ("Floating64", "0.1", "float8", "0.1", 2),
    ("Str", '''"é'); drop table x; --"''', "varchar", "é'); drop table x; --", 2),
    ("Binary", r"b'\0\xff'", "bytea", r"\x00ff", 2),
    ("Date", "(2024, 2, 29)", "date", "2024-02-29", 3),
    ("Time", "(23, 59, 58, 1000)", "time", "23:59:58.000001", 3),
    ("Datetime", "(1969, 7, 20, 20, 17, 40, 0)", "timestamp", "1969-07-20 20:17:40", 3),
    ("Datetime", "(2030, 1, 2, 3, 4, 5, 0)", "timestamptz", "2030-01-02 03:04:05+00", 3),
    ("Uuid", "'12345678-9abc-def0-1234-56789abcdef0'", "uuid", "12345678-9abc-def0-1234-56789abcdef0", 4),
    ("Jsonb", """b'{"a": [1, null]}'""", "jsonb", '{"a": [1, null]}', 4),
    ("Decimal", "'-12345678901234567.8900'", "numeric", "-12345678901234567.8900", 4),
    ("RangeInt32", "((1, IN), (5, OUT))", "int4range", "[1,5)", 4),
    ("RangeInt64", "((2**40, IN), None)", "int8range", "[1099511627776,)", 4),
    ("RangeDecimal", "(('0.5', OUT), ('2.25', IN))", "numrange", "(0.5,2.25]", 4),
    ("ArrayInt32", "[1, None]", "int4[]", "{1,NULL}", 4),
    ("ArrayInt64", "[]", "int8[]", "{}", 4),
    ("ArrayDecimal", "[None, '1.10']", "numeric[]", "{NULL,1.10}", 4),
    ("ArrayStr", "['a,b', None, '']", "text[]", '{"a,b",NULL,""}', 4),
    ("Interval", "pg.Interval(1500000, 2, 14)", "interval", "1 year 2 mons 2 days 00:00:01.5", 4),
]


@pytest.fixture(scope="module")
def tls(shared_host):
    with loopback_names(shared_host):
        yield certificates(shared_host)


@pytest.fixture(scope="module")
def server(shared_host, tls):
    files = f"ssl_cert_file={tls}/server.pem", f"ssl_key_file={tls}/server.key"
    with Postgres(shared_host, "ssl=on", "timezone=UTC", *files) as postgres:
        postgres.sql("create table items (id serial primary key, name text)", "create role visitor")
        postgres.sql("create type mood as enum ('glad')", "create type size as enum ('big')")
        yield postgres


@pytest.fixture
def postgres(server):
    server.sql(f"select pg_terminate_backend(pid) {OTHERS}", "truncate items restart identity")
    wait_for(lambda: server.sql(f"select count(*) {OTHERS}") == "0", "the sessions to end")
    return server


@pytest.fixture(scope="module")
def app(shared_spin):
    text = manifest(
        component("py", "python", route="/...", allowed_outbound_hosts=HOSTS),
        component("sdk5", allowed_outbound_hosts=HOSTS),
        component("sdk7", allowed_outbound_hosts=HOSTS),
        component("named", "sdk5", allowed_outbound_hosts=["postgres://db.test"]),
    )
    return shared_spin.start(text, memory_mib=256)


def start_rust(apps, name, **settings):
    return apps.start(manifest(component(name, route="/...", allowed_outbound_hosts=HOSTS)), **settings)


def run(app, code, version=4, **names):
    return app.run(PRELUDE + textwrap.dedent(code), version=version, url=URL, **names)


def run_error(app, code, version=4):
    return app.run_error(PRELUDE + textwrap.dedent(code), version=version, url=URL)


def request(sql, *parameters, url=URL):
    return {"address": url, "sql": sql, "param": parameters}


@pytest.mark.parametrize("name", RUST)
def test_each_rust_sdk(shared_spin, postgres, name):
    app = start_rust(shared_spin, name)
    text = "'); drop table items; --"
    assert app.call("postgres", **request("insert into items (name) values ($1) returning *", text)) == [[1, text]]
    assert postgres.sql("select name from items") == text
    assert "42P01" in app.call_error("postgres", **request("select from nowhere"))


@pytest.mark.slow
@pytest.mark.parametrize("version", ["4.1.0", "4.2.0"])
def test_a_later_version_serves_a_guest_without_async_calls(shared_spin, postgres, version):
    wasm = guest("sdk5").read_bytes()
    renamed = wasm.replace(b"spin:postgres/postgres@4.0.0", f"spin:postgres/postgres@{version}".encode())
    assert renamed != wasm
    app = start_rust(shared_spin, "later", files={"later.wasm": renamed})
    assert app.call("postgres", **request("select 1")) == [[1]]


@pytest.mark.parametrize("version", [2, 3, 4])
def test_every_type_of_value(app, postgres, version):
    known = [case[:4] for case in VALUES if case[4] <= version]
    code = """
        IN, OUT = spin_postgres_postgres_4_2_0.RangeBoundKind
        seen = []
        for kind, source, sql_type, _ in cases:
            value = eval(source)
            sql = f"select $1::{sql_type} as it, $1::{sql_type}::text, $2::{sql_type}"
            result = db.query(sql, [p(kind, value), p("DbNull")])
            [[back, text, null]], column = result.rows, result.columns[0]
            assert (back, null) == (getattr(types, "DbValue_" + kind)(value), types.DbValue_DbNull()), (back, null)
            assert column.name == "it" and kind.lower() in repr(column.data_type).lower(), column
            seen.append(text.value)
        seen
    """
    assert run(app, code, version, cases=known) == [text for *_, text in known]

    newer = "select " + ", ".join(["'x'::name", *(f"'{case[3]}'::{case[2]}" for case in VALUES if case[4] > version)])
    result = run(app, "db.query(sql, [])", version, sql=newer)
    assert {value["type"] for value in result["rows"][0]} == {"DbValue_Unsupported"}
    other = {"type": "DbDataType_Other", "value": "name"} if version == 4 else "OTHER"
    assert [column["data_type"] for column in result["columns"]] == [other] * len(result["rows"][0])
    assert run(app, """one('select $1::"char"::int', p("Int8", 65))""", version) == 65
    assert run(app, "db.execute('insert into items select from generate_series(1, 3)', [])", version) == 3


def test_values_at_the_edges(app, postgres):
    assert run(app, "one('select $1::timestamptz::text', p('Timestamp', -1))") == "1969-12-31 23:59:59+00"
    assert run(app, """one("select 'empty'::int4range")""") == [None, None]
    assert run(app, "one('select 1e28::numeric')") == "1" + "0" * 28
    assert run(app, """one("select 'glad'::mood")""") == "glad"
    for sql in "1e32::numeric", "array[1e36]", "'NaN'::numeric", "'infinity'::date", "array[[1], [2]]":
        error = run_error(app, f"one({'select ' + sql!r})")
        assert "column 0" in error["value"]["value"], sql
    for parameter in "'Date', (2023, 2, 29)", "'Uuid', 'hush'", "'Decimal', 'hush'", "'Timestamp', 2**62":
        for function, kind in ("query", "BadParameter"), ("execute", "ValueConversionFailed"):
            error = run_error(app, f"db.{function}('select $1', [p({parameter})])")
            assert (error["type"], error["value"][:11]) == (f"Error_{kind}", "$1: invalid")
            assert "hush" not in error["value"]
    assert run_error(app, "one('select $1', p('Uint8', 1))", 2)["type"] == "Error_ValueConversionFailed"
    for code in (
        "one('select $1::int', p('Str', '1'))",
        "one('select $1::int', p('Jsonb', b'1234'))",
        "one('select $1')",
    ):
        assert run_error(app, code)["value"]["type"] == "QueryError_Text"


def test_the_servers_error_is_structured_from_version_4(app, postgres):
    twice = "db.execute('insert into items values (1), (1)', [])"
    error = run_error(app, twice)["value"]["value"]
    assert (error["severity"], error["code"], error["detail"]) == ("ERROR", "23505", "Key (id)=(1) already exists.")
    assert dict(error["extras"]).items() >= {"constraint": "items_pkey", "table": "items", "schema": "public"}.items()
    assert error["message"] in error["as_text"]
    for version in 2, 3:
        assert run_error(app, twice, version) == {"type": "Error_QueryFailed", "value": error["as_text"]}


def test_streams_and_async_calls(app, postgres):
    code = """
        db = await pg.Connection.open_async(url)
        async def rows(sql):
            return [row[0].value for row in await collect((await db.query_async(sql, []))[1:])]
        assert await rows("select generate_series(1, 3000)") == list(range(1, 3001))
        assert await asyncio.gather(*(rows(f"select {n}") for n in range(20))) == [[n] for n in range(20)]

        # Other statements run while a stream is unread, and after one was dropped.
        long = "select repeat('x', 10000) from generate_series(1, 300)"
        columns, *unread = await db.query_async(long, [])
        assert (one("select 1"), await db.execute_async("select 1", [])) == (1, 1)
        assert (columns[0].name, len(await collect(unread))) == ("repeat", 300)
        begun = asyncio.create_task(db.execute_async("select pg_sleep(0.05)", []))
        await asyncio.sleep(0)
        assert (one("select 1"), await begun) == (1, 1)
        _, stream, outcome = await db.query_async(long, [])
        with stream:
            await stream.read(1)
        assert (await outcome.read(), one("select 2")) == (Ok(None), 2)

        _, stream, outcome = await db.query_async("select 6 / (3 - n) from generate_series(1, 5) n", [])
        before = []
        while not stream.writer_dropped:
            before += await stream.read(1)
        [row[0].value for row in before], (await outcome.read()).value.value.value.code
    """
    assert run(app, code) == [[3, 6], "22012"]


def test_a_statement_whose_rows_are_not_read_still_commits(app, postgres):
    sql = "insert into items (name) select repeat('x', 1000) from generate_series(1, 20000) returning *"
    run(app, "unread = await db.query_async(sql, [])", sql=sql)
    wait_for(lambda: postgres.sql("select count(*) from items") == "20000", "the commit")


def test_a_stream_may_be_larger_than_the_pods_memory(app, postgres):
    code = """
        _, stream, outcome = await db.query_async("select repeat('x', 100000)::bytea from generate_series(1, 3000)", [])
        await stream.read(1)
        time.sleep(0.3)
        size = 100000
        while not stream.writer_dropped:
            size += sum(len(row[0].value) for row in await stream.read(8))
        size, await outcome.read() == Ok(None)
    """
    assert run(app, code) == [300_000_000, True]


def test_connection_strings(app, postgres):
    plain = f"{LOGIN} sslmode=disable"
    with silent_server(app.host) as port:
        for url in (
            f"host=db.test {plain} dbname=postgres",
            f"hostaddr=127.0.0.1 {plain} target_session_attrs=read-write",
            f"host=db.test,other.test port=5432 {plain} load_balance_hosts=random",
            f"host=127.0.0.1,db.test port={port},5432 {plain} connect_timeout=1",
            URL.replace("postgres://", "postgresql://"),
        ):
            assert app.call("postgres", "/sdk5", **request("select 1", url=url)) == [[1]], url
    for url, cause in {
        "": "names no host",
        "host=db.test": "names no user",
        f"host=/nowhere {plain}": "Unix sockets are not supported",
        f"host=db.test,other.test {plain}": "address postgres://other.test:5432 is not permitted",
        f"host=db.test port=5433 {plain}": "address postgres://db.test:5433 is not permitted",
        f"host=db.test hostaddr=127.0.0.1 {plain}": "address postgres://127.0.0.1:5432 is not permitted",
        f"hostaddr=127.0.0.1 {plain}": "is not permitted",
        f"host=db.test port=5432,5432 {plain}": "one port",
        f"host=db.test {plain} password=hush": "password authentication failed",
        f"host=db.test {plain} dbname=none": "does not exist",
        f"host=db.test {plain} target_session_attrs=read-only": "not read-only",
        f"host=db.test {LOGIN} sslmode=verify-full": "sslmode",
        "host=db.test user=a password=so hush=hush": "invalid connection string",
        "postgres://a:so@hush@db.test": "%40",
    }.items():
        error = app.call_error("postgres", "/named", **request("select 1", url=url))
        assert ("ConnectionFailed" in error, cause in error, "hush" in error) == (True, True, False), error
    assert 'the component "named" was refused a connection; "postgres://other.test:5432"' in app.log
    assert Postgres.password not in app.log


def test_the_nodes_policy_holds_too(shared_spin, postgres):
    app = start_rust(shared_spin, "sdk5", options={"allowed_hosts": ["127.0.0.1:5433"]})
    assert "network policy" in app.call_error("postgres", **request("select 1"))


def test_tls_always_checks_the_certificate(app, shared_spin, postgres, tls):
    is_secure = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"
    code = """
        builder = spin_postgres_postgres_4_2_0.ConnectionBuilder(url)
        if pem is not None:
            builder.set_ca_root(pem)
        [db.query(sql, []).rows[0][0].value for db in (builder.build(), await builder.build_async())]
    """
    ca, stranger = (tls / "ca.pem").read_text(), (tls / "stranger.pem").read_text()
    url = f"host=db.test {LOGIN}"
    for more, pem in {
        "": ca,
        "sslmode=require channel_binding=require": stranger + ca,
        "hostaddr=127.0.0.1": "\ufeff" + ca.replace("\n", "\r\n"),
    }.items():
        assert app.run(code, url=f"{url} {more}", pem=pem, sql=is_secure) == [True, True]
    assert app.run(code, url=f"{url} sslmode=disable", pem=ca, sql=is_secure) == [False, False]
    for address, pem in (url, None), (url, stranger), (f"host=other.test {LOGIN}", ca):
        assert "certificate" in app.run_error(code, url=address, pem=pem)["value"].lower()
    assert app.run_error(code, url=url, pem="text")["value"].startswith("invalid root certificate")
    assert "not permitted" in app.run_error(code, url=f"host=localhost {LOGIN}", pem=ca)["value"]

    mounts = {"/etc/ssl/certs/ca-certificates.crt": ca}
    trusting = start_rust(shared_spin, "sdk5", mounts=mounts)
    assert trusting.call("postgres", **request(is_secure, url=url)) == [[True]]

    with Postgres(app.host, port=5434) as plain:
        assert trusting.call("postgres", **request(is_secure, url=plain.url)) == [[False]]
        assert "not support TLS" in trusting.call_error("postgres", **request("", url=f"{plain.url}?sslmode=require"))


def test_a_session_is_shared_only_by_a_component_with_one_login(app, postgres):
    users = [(at, url) for at in ("/sdk5", "/sdk7") for url in (URL, f"{URL}&application_name=other")]
    seen = {
        (app.call("postgres", at, **request("select pg_backend_pid()", url=url))[0][0], at, url)
        for at, url in users * 10
    }
    assert len({pid for pid, *_ in seen}) == len(seen) < 20
    assert "no transaction in progress" not in (app.host.dir / "postgres.log").read_text()


MESS = """
for sql in (
    "select 'glad'::mood", "create temp table scratch (n int)", "select nextval('items_id_seq')", "listen news",
    "declare held cursor with hold for select 1", "select pg_advisory_lock(1)", "set search_path = public, pg_temp",
    "set work_mem = '77MB'", "begin", "insert into items values (9)", "lock items",
):
    db.execute(sql, [])
pid = one("select pg_backend_pid()")
"""
# Opens sessions until it has the one that was left, or enough to tell that it is gone.
LOOK = """
held = [db]
while one("select pg_backend_pid()") != pid and len(held) < 4:
    held.append(db := pg.Connection.open(url))
for sql in (
    "current_user = 'postgres' and session_user = 'postgres'", "current_setting('work_mem') = '4MB'",
    "to_regclass('scratch') is null", "not exists (select pg_listening_channels())", "not exists (select from items)",
    "not exists (select from pg_cursors where name = 'held')",
    "not exists (select from pg_locks where locktype = 'advisory')",
    "not exists (select from pg_prepared_statements where from_sql)", "txid_current() <> 0",
):
    assert one("select " + sql), sql
assert one("select 'big'::size") == b"big"
is_same = one("select pg_backend_pid()") == pid
try:
    one("select lastval()")
except Err as error:
    code = error.value.value.value.code
is_same, code
"""


@pytest.mark.parametrize(
    ("ending", "is_kept"),
    [
        ("db.execute('set role visitor', [])", True),
        ("db.execute('rollback', []); db.execute('set session authorization visitor', [])", True),
        ("db.execute('rollback', []); db.execute('set role visitor', [])", True),
        ("db.execute('rollback', []); db.execute('set default_transaction_read_only = on', [])", True),
        ("db.execute('select 1 / 0', [])", True),
        ("json.kept = await db.query_async('select generate_series(1, 100000)', [])", True),
        ("json.kept = db", True),
        ("os.abort()", True),
        ("db.execute('prepare mine as select 1', [])", False),
        ("db.execute('deallocate all', [])", False),
        ("db.execute('copy items from stdin', [])", False),
    ],
)
def test_nothing_reaches_the_next_request(app, postgres, ending, is_kept):
    app.request("POST", "/run", f"version, url = 4, {URL!r}\n{PRELUDE}{MESS}print('left', pid, flush=True)\n{ending}")
    state = (
        f"select coalesce(max(pid), 0) {OTHERS}",
        f"select count(*) {OTHERS} and (state <> 'idle' or query !~ 'from_sql')",
    )
    wait_for(lambda: postgres.sql(*state).endswith("\n0"), "the reset")
    if not is_kept:
        wait_for(lambda: postgres.sql(state[0]) == "0", "the session to end")
    pid = int(postgres.sql(state[0]))
    assert is_kept == (f"left {pid}\n" in app.container.stdout)
    assert not app.run("hasattr(json, 'kept')")
    assert run(app, LOOK, pid=pid) == [is_kept, "55000"]


@pytest.mark.parametrize("name", ["sdk5", "sdk7"])
def test_a_request_that_times_out_has_its_statement_cancelled(shared_spin, postgres, tls, name):
    mounts = {"/etc/ssl/certs/ca-certificates.crt": tls / "ca.pem"}
    app = start_rust(shared_spin, name, mounts=mounts, options={"http_request_timeout": "1s"})
    url = {"sdk5": URL, "sdk7": f"host=db.test {LOGIN} sslmode=require"}[name]
    assert app.get(action("postgres", **request("select pg_advisory_lock(2), pg_sleep(600)", url=url))).status == 504
    wait_for(lambda: postgres.sql(f"select count(*) {OTHERS}") == "0", "the session to end")
    assert app.call("postgres", **request("select pg_try_advisory_lock(2)", url=url)) == [[True]]


def test_a_dead_session_is_not_given_out_and_nothing_is_sent_twice(app, postgres):
    count = request("select nextval('items_id_seq')")
    assert app.call("postgres", "/sdk5", **count) == [[1]]
    postgres.kill()
    assert "Connection refused" in app.call_error("postgres", "/sdk7", **count)
    postgres.start()
    [[first]] = app.call("postgres", "/sdk5", **count)

    waiting = send(app, action("postgres", "/sdk5", **request("select nextval('items_id_seq'), pg_sleep(600)")))
    wait_for(lambda: postgres.sql(SLEEPERS) == "1", "the statement to arrive")
    postgres.sql(f"select pg_terminate_backend(pid) {OTHERS} and wait_event = 'PgSleep'")
    assert "57P01" in answer(waiting)[1]
    assert app.call("postgres", "/sdk5", **count) == [[first + 2]]


@pytest.mark.slow
def test_a_session_that_has_gone_silent_is_replaced(app, postgres):
    [[pid]] = app.call("postgres", "/sdk5", **request("select pg_backend_pid()"))
    time.sleep(1.5)  # Until it is due for a check.
    app.host.kill(pid, signal.SIGSTOP)
    try:
        assert app.call("postgres", "/sdk5", **request("select pg_backend_pid()")) != [[pid]]
    finally:
        app.host.kill(pid, signal.SIGCONT)


def test_sessions_are_bounded_and_hold_up_only_their_own_requests(app, postgres):
    waiting = [send(app, action("postgres", "/sdk5", **request("select pg_sleep(600)"))) for _ in range(68)]
    wait_for(lambda: int(postgres.sql(SLEEPERS)) >= 64, "the statements to arrive")
    assert (app.get("/sdk5").text, app.call("postgres", "/sdk7", **request("select 1"))) == (HELLO, [[1]])
    for count in "64", "4":
        wait_for(lambda count=count: postgres.sql(SLEEPERS) == count, "the last to get sessions")
        postgres.sql(f"select pg_cancel_backend(pid) {OTHERS} and wait_event = 'PgSleep'")
    assert all("57014" in json.loads(answer(each)[1])["error"] for each in waiting)


@pytest.mark.parametrize("name", ["sdk5", pytest.param("sdk7", marks=pytest.mark.slow)])
def test_a_huge_result_does_not_end_the_pod(shared_spin, postgres, name):
    app = start_rust(shared_spin, name, memory_mib=48)
    value = "select repeat(repeat('x', 1000), 60000)"
    nulls = "select array_fill(null::text, array[2000000])"
    rows = "select generate_series(1, 2000000000), repeat('x', 500)"
    for sql in value, nulls, *[rows] * (name == "sdk5"):  # A stream's rows pile up in the guest, not in the host.
        assert "too large for the container's memory" in app.call_error("postgres", **request(sql))
    for status, text in map(answer, [send(app, action("postgres", **request(sql))) for sql in (nulls, nulls, rows)]):
        assert status in (500, 503) or "too large" in text
    assert app.call("postgres", **request("select repeat('x', 1000000)")) == [["x" * 1000000]]
    wait_for(lambda: postgres.sql(f"select count(*) {OTHERS} and state <> 'idle'") == "0", "the statements to end")
