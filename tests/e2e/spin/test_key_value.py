"""A Spin app's key-value stores, through each interface that reaches them."""

import contextlib
import sqlite3
import struct

import pytest

from support.redis import Redis
from support.spin import component, manifest

STORES = ["default", "same_file", "memory", "redis"]
RUNTIME_CONFIG = f"""
[key_value_store]
same_file = {{ type = "spin", path = ".spin/sqlite_key_value.db" }}
memory = {{ type = "spin" }}
redis = {{ type = "redis", url = "redis://:p%40ss@{Redis.address}/2" }}
unlisted = {{ type = "spin", path = "/.spin/unlisted.db" }}
"""
WASI = """
atomics, batch = wasi_keyvalue_atomics_0_2_0_draft2, wasi_keyvalue_batch_0_2_0_draft2
bucket = wasi_keyvalue_store_0_2_0_draft2.open(label)
"""
SMALL = manifest(component("sdk7", route="/...", key_value_stores=["default"], sqlite_databases=["default"]))


def query(file, sql, *rows):
    with contextlib.closing(sqlite3.connect(file)) as database, database:
        return (database.executemany(sql, rows) if rows else database.execute(sql)).fetchall()


@pytest.fixture(scope="module")
def redis(shared_host):
    with Redis(shared_host, password="p@ss") as server:
        yield server


@pytest.fixture(scope="module")
def file(shared_host):
    """As Spin leaves it."""
    path = shared_host.new_dir("state") / "sqlite_key_value.db"
    columns = "store TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, PRIMARY KEY (store, key)"
    query(path, f"CREATE TABLE spin_key_value ({columns})")
    rows = ("default", "old", b"\0\xff"), ("default", "visits", struct.pack("<q", -300)), ("same_file", "old", b"other")
    query(path, "INSERT INTO spin_key_value VALUES (?, ?, ?)", *rows)
    return path


@pytest.fixture(scope="module")
def app(shared_spin, file, redis):
    return shared_spin.start(
        manifest(
            component("python", route="/...", key_value_stores=STORES),
            component("sdk5", key_value_stores=["memory"]),
            component("sdk7"),
        ),
        mounts={"/runtime-config.toml": RUNTIME_CONFIG},
        volumes={"/.spin": file.parent},
        memory_mib=256,
    )


def test_a_file_of_spins_keeps_its_format(app, file):
    assert app.run(WASI + "bucket.get('old'), atomics.increment(bucket, 'visits', 1)", label="default") == [
        "\0\xff",
        -299,
    ]
    assert app.run(WASI + "bucket.set('new', b''), bucket.get('old')", label="same_file") == [None, "other"]
    assert query(file, "SELECT name FROM sqlite_master WHERE type = 'table'") == [("spin_key_value",)]
    assert query(file, "SELECT * FROM spin_key_value WHERE key IN ('new', 'visits') ORDER BY key") == [
        ("same_file", "new", b""),
        ("default", "visits", struct.pack("<q", -299)),
    ]


def test_a_redis_holds_plain_keys_and_decimal_counters(app, redis):
    redis.command("-n", "2", "set", "visits", "41")
    assert app.run(WASI + "bucket.set('new', b'text'), atomics.increment(bucket, 'visits', 1)", label="redis")[1] == 42
    assert redis.command("-n", "2", "mget", "new", "visits").split() == ["text", "42"]


@pytest.mark.parametrize("label", STORES)
def test_every_interface_reaches_the_same_store(app, label):
    code = """
v2, v3 = fermyon_spin_key_value_2_0_0.Store.open(label), await key_value.open(label)
v2.set('a', b'2')
await v3.set('b', b'3')
bucket.set('c', b'')
seen = [[v2.get(key), await v3.get(key), bucket.get(key), v2.exists(key), await v3.exists(key)] for key in 'abcd']
v2.delete('b')
await v3.delete('a')
cas = atomics.Cas.new(bucket, 'c')
atomics.swap(cas, b'swapped')
seen, batch.get_many(bucket, ['a', 'b', 'c'])
"""
    seen, left = app.run(WASI + code, label=label)
    assert seen == [[value] * 3 + [value is not None] * 2 for value in ("2", "3", "", None)]
    assert left == [["a", None], ["b", None], ["c", "swapped"]]
    assert app.run_error(WASI + "atomics.increment(bucket, 'c', 1)", label=label)["type"] == "Error_Other"


@pytest.mark.parametrize("label", ["same_file", "redis"])
def test_many_keys_are_all_listed_in_order(app, label):
    code = """
names = [f'many/{number:04}' for number in range(2500)]
batch.set_many(bucket, [(name, b'') for name in reversed(names)])
lists = [fermyon_spin_key_value_2_0_0.Store.open(label).get_keys()]
lists += [await collect(await (await key_value.open(label)).get_keys())]
[[key for key in keys if key.startswith('many/')] == names for keys in lists]
"""
    assert app.run(WASI + code, label=label) == [True, True]


@pytest.mark.parametrize("label", ["default", "redis"])
def test_calls_run_beside_each_other_with_large_values(app, label):
    code = """
    store = await key_value.open(label)
    values = {f'large/{number}': bytes([number]) * (number << 18) for number in range(8)}
    await asyncio.gather(*(store.set(key, value) for key, value in values.items()))
    await asyncio.gather(*map(store.get, values)) == list(values.values())
    """
    assert app.run(code, label=label) is True


def test_a_component_gets_only_its_labels(app, file):
    app.call("kv-set", "/sdk5", store="memory", key="shared", value="yes")
    assert app.run("await (await key_value.open('memory')).get('shared')") == "yes"
    assert "AccessDenied" in app.call_error("kv-get", "/sdk5", key="old")
    assert "AccessDenied" in app.call_error("kv-get", "/sdk7", store="memory", key="shared")
    for label in "unlisted", "undefined", "", "DEFAULT":
        for code in WASI, "fermyon_spin_key_value_2_0_0.Store.open(label)", "await key_value.open(label)":
            assert app.run_error(code, label=label) == {"type": "Error_AccessDenied"}
    assert not (file.parent / "unlisted.db").exists()


def test_a_redis_that_is_down_is_an_error_until_it_is_back(app, redis):
    redis.kill()
    try:
        assert app.run_error("await collect(await (await key_value.open('redis')).get_keys())")["type"] == "Error_Other"
    finally:
        redis.start()
    assert app.run("await (await key_value.open('redis')).exists('a')") is False
    assert 'the key-value store "redis"' in app.log
    assert "p@ss" not in app.log


def test_a_default_store_is_made_at_its_first_use_and_outlives_the_container(shared_spin, shared_host):
    image, state = shared_spin.load(SMALL), shared_host.new_dir("state")
    first = shared_spin.start(image=image, volumes={"/.spin": state})
    assert first.get().status == 200
    assert list(state.iterdir()) == []
    first.call("kv-set", key="a", value="1")
    assert {path.name.partition(".")[0] for path in state.iterdir()} == {"sqlite_key_value"}
    first.call("sqlite", sql="CREATE TABLE t AS SELECT 2")
    first.container.kill("KILL")
    first.container.wait()

    second = shared_spin.start(image=image, volumes={"/.spin": state})
    assert [second.call("kv-get", key="a"), second.call("sqlite", sql="SELECT * FROM t")] == ["1", [[2]]]


@pytest.mark.parametrize("flags", [["--read-only"], ["--user", "65534:65534"]], ids=["read-only", "not root"])
def test_the_defaults_are_in_memory_where_they_cannot_be_written(shared_spin, flags):
    app = shared_spin.start(SMALL, flags=flags)
    assert "in memory" not in app.log
    app.call("kv-set", key="a", value="1")
    app.call("sqlite", sql="CREATE TABLE t AS SELECT 2")
    assert [app.call("kv-get", key="a"), app.call("sqlite", sql="SELECT * FROM t")] == ["1", [[2]]]
    app.stop()
    assert app.log.count("the default stores are in memory") == 1


def test_a_named_file_that_cannot_be_made_stops_the_start(shared_spin):
    config = 'key_value_store.default = { type = "spin", path = "/data/a.db" }'
    refusal = shared_spin.refusal(SMALL, mounts={"/runtime-config.toml": config}, flags=["--read-only"])
    assert "create /data/a.db: Read-only file system" in refusal
