"""Spin's interface to Redis, against a real server."""

import json
import textwrap
import time

import pytest
from database_kit import answer, certificates, loopback_names, send, silent_server

from support.redis import Redis
from support.spin import HELLO, RUST, action, component, manifest
from support.wait import wait_for

URL = f"redis://:word@{Redis.address}"
HOSTS = ["redis://127.0.0.1:*", "rediss://*.test:6380"]
# `r` is the interface, and `db` a connection whose methods can be awaited in either version.
PRELUDE = """
r = {2: fermyon_spin_redis_2_0_0, 3: spin_redis_redis_3_0_0}[version]
async def done(value):
    return await value if version == 3 else value
class Db:
    def __getattr__(self, name):
        return lambda *args: done(getattr(connection, name)(*args))
async def send(name, *words):
    items = await db.execute(name, [r.RedisParameter_Binary(word.encode()) for word in words])
    return [getattr(item, "value", None) for item in items]
connection, db = await done(r.Connection.open(url)), Db()
"""


@pytest.fixture(scope="module")
def tls(shared_host):
    with loopback_names(shared_host):
        yield certificates(shared_host)


@pytest.fixture(scope="module")
def server(shared_host, tls):
    files = "--tls-cert-file", tls / "server.pem", "--tls-key-file", tls / "server.key"
    with Redis(shared_host, "--tls-port", "6380", "--tls-auth-clients", "no", *files, password="word") as redis:
        redis.command("acl", "setuser", "shop", "on", ">p@ss/", "~*", "+@all")
        yield redis


@pytest.fixture
def redis(server):
    server.command("client", "kill", "type", "normal")
    server.command("flushall")
    return server


@pytest.fixture(scope="module")
def app(shared_spin, tls):
    text = manifest(
        component("py", "python", route="/...", allowed_outbound_hosts=HOSTS),
        component("sdk5", allowed_outbound_hosts=HOSTS),
        component("sdk7", allowed_outbound_hosts=HOSTS),
        component("shut", "sdk5"),
    )
    return shared_spin.start(text, env={"SSL_CERT_FILE": "/ca.pem"}, mounts={"/ca.pem": tls / "ca.pem"})


def start_rust(apps, name, **settings):
    return apps.start(manifest(component(name, route="/...", allowed_outbound_hosts=HOSTS)), **settings)


def run(app, code, version=3, url=URL):
    return app.run(PRELUDE + textwrap.dedent(code), version=version, url=url)


def run_error(app, code, version=3, url=URL):
    return app.run_error(PRELUDE + textwrap.dedent(code), version=version, url=url)


def request(command, *words, url=URL):
    return {"address": url, "command": command, "arg": words}


def accepted(redis):
    """How many connections the server has taken. The question makes one more."""
    return int(redis.command("info", "stats").split("total_connections_received:")[1].split()[0])


def blocked(redis):
    return int(redis.command("info", "clients").split("blocked_clients:")[1].split()[0])


@pytest.mark.parametrize("name", RUST)
def test_each_rust_sdk(shared_spin, redis, name):
    app = start_rust(shared_spin, name)
    assert app.call("redis", **request("set", "key", "two words\r\nFLUSHALL")) == ["OK"]
    assert app.call("redis", **request("mget", "key", "none")) == ["two words\r\nFLUSHALL", None]
    assert "WRONGTYPE" in app.call_error("redis", **request("lpop", "key"))


@pytest.mark.parametrize("version", [2, 3])
def test_every_function(app, redis, version):
    code = r"""
        await db.set("bytes", bytes(range(256)))
        await db.set("empty", b"")
        await db.publish("news", b"hello")
        script = r.RedisParameter_Binary(b"return {1, {'a', false}, {ok='fine'}}")
        [
            [await db.get("bytes") == bytes(range(256)), await db.get("empty"), await db.get("none")],
            [await db.incr("n"), await db.incr("n"), await db.del_(["n", "bytes", "none"])],
            [await db.sadd("s", ["a", "b", "é"]), await db.srem("s", ["a", "x"]), sorted(await db.smembers("s"))],
            await db.execute("eval", [script, r.RedisParameter_Int64(0)]),
        ]
    """
    *simple, nested = run(app, code, version)
    assert simple == [[True, "", None], [1, 2, 2], [3, 1, ["b", "é"]]]
    assert [tuple(item.values()) for item in nested] == [
        ("RedisResult_Int64", 1),
        ("RedisResult_Binary", "a"),
        ("RedisResult_Nil",),
        ("RedisResult_Status", "fine"),
    ]
    assert "cmdstat_publish:" in redis.command("info", "commandstats")
    assert "WRONGTYPE" in run_error(app, "await db.incr('s')", version)["value"]
    assert run_error(app, "await send('multi')\nawait db.sadd('s', ['c'])", version) == {"type": "Error_TypeError"}


def test_calls_at_once_each_get_their_own_reply(app, redis):
    assert run(app, "await asyncio.gather(*(send('echo', str(n)) for n in range(200)))") == [
        [str(n)] for n in range(200)
    ]


def test_logins_databases_and_tls(app, redis):
    assert app.call("redis", "/sdk5", **request("incr", "n", url=f"redis://shop:p%40ss%2F@{redis.address}/3")) == [1]
    assert [redis.command("-n", number, "get", "n") for number in "03"] == ["", "1"]
    assert app.call("redis", "/sdk7", **request("incr", "n", url="rediss://:word@db.test:6380/3")) == [2]
    for url, cause in {
        f"redis://{redis.address}": "NOAUTH",
        f"redis://shop:guess@{redis.address}": "WRONGPASS",
        f"{URL}/99": "out of range",
        "rediss://:word@other.test:6380": "certificate",
    }.items():
        error = app.call_error("redis", "/sdk5", **request("get", "n", url=url))
        assert cause.lower() in error.lower()
        assert "guess" not in error


def test_an_address_must_be_well_formed_and_allowed(app, redis):
    before = accepted(redis)
    assert "InvalidAddress" in app.call_error("redis", "/shut", **request("ping"))
    assert 'the component "shut" was refused a connection; "redis://127.0.0.1:6379"' in app.log
    for url in (
        *("", redis.address, f"{URL}/first", f"http://{redis.address}", f"rediss://{redis.address}"),
        *(
            "redis://localhost",
            "redis://127.0.0.1@db.test",
            "redis+unix:///redis.sock",
            "rediss://db.test:6380/#insecure",
        ),
    ):
        assert app.run_error("await spin_redis_redis_3_0_0.Connection.open(url)", url=url) == {
            "type": "Error_InvalidAddress"
        }
    assert accepted(redis) == before + 1
    assert "word" not in app.log


def test_the_nodes_policy_holds_too(shared_spin, redis):
    app = start_rust(shared_spin, "sdk5", options={"allowed_hosts": ["127.0.0.1:6380"]})
    assert "network policy" in app.call_error("redis", **request("ping"))


def test_a_connection_is_shared_only_by_a_component_with_one_login(app, redis):
    before = accepted(redis)
    for _ in range(10):
        for at in "/sdk5", "/sdk7":
            for url in URL, f"{URL}/1":
                app.call("redis", at, **request("incr", "n", url=url))
    assert accepted(redis) == before + 4 + 1


@pytest.mark.parametrize(
    "leave",
    [
        "await send('multi'); await send('set', 'lost', '1')",
        "await send('watch', 'key')",
        "await send('select', '5')",
        "await send('auth', 'shop', 'p@ss/')",
        "await send('client', 'setname', 'mine')",
        "await send('hello', '2', 'setname', 'mine')",
        "await send('subscribe', 'a', 'b')",
        "await send('monitor')",
        "await send('multi'); await send('set', 'lost', '1'); os.abort()",
    ],
)
def test_nothing_reaches_the_next_request(app, redis, leave):
    response = app.request("POST", "/run", f"version, url = 3, {URL!r}\n{PRELUDE}{leave}")
    assert response.status == 500 if "abort" in leave else "ok" in json.loads(response.body)
    redis.command("set", "key", "changed")
    look = "await send('multi'); await send('get', 'key'); await send('client', 'info'); await send('exec')"
    for _ in range(3):
        value, info = run(app, look)
        assert value == "changed"
        assert {"db=0", "user=default", "name=", "sub=0", "resp=2"} <= set(info.split())
    assert redis.command("exists", "lost") == "0"
    wait_for(lambda: redis.command("pubsub", "channels") == "", "the subscriptions to end")


def test_a_transaction_does_not_cost_the_connection(app, redis):
    before = accepted(redis)
    for _ in range(20):
        run(app, "await send('watch', 'key'); await send('multi')")
    assert accepted(redis) < before + 10


def test_an_instance_that_keeps_a_connection_serves_no_other_request(app, redis):
    count = "connection.__exit__(None, None, None); json.uses = getattr(json, 'uses', 0) + 1; json.uses"
    wait_for(lambda: run(app, count) > 1, "an instance that dropped its connection to be reused")
    run(app, "await send('watch', 'key'); await send('multi'); json.connection = connection")
    assert not app.run("hasattr(json, 'connection')")
    assert run(app, "await send('ping')") == ["PONG"]


@pytest.mark.parametrize("name", ["sdk5", "sdk7"])
def test_a_request_that_times_out_leaves_no_reply_behind(shared_spin, redis, name):
    app = start_rust(shared_spin, name, options={"http_request_timeout": "700ms"})
    assert app.get(action("redis", **request("blpop", "list", "0"))).status == 504
    wait_for(lambda: blocked(redis) == 0, "the connection to close")
    redis.command("rpush", "list", "late")
    assert app.call("redis", **request("llen", "list")) == [1]


def test_a_dead_connection_is_not_given_out_and_nothing_is_sent_twice(app, redis):
    count = request("incr", "n")
    assert app.call("redis", "/sdk5", **count) == [1]
    assert redis.command("client", "kill", "type", "normal") == "1"
    app.get("/sdk5")  # By its answer, the server has seen the connection close.
    assert app.call("redis", "/sdk5", **count) == [2]

    waiting = send(app, action("redis", "/sdk5", **request("blpop", "list", "0")))
    wait_for(lambda: blocked(redis) == 1, "the command to arrive")
    redis.command("client", "kill", "type", "normal")
    assert "Error::Other" in answer(waiting)[1]
    assert blocked(redis) == 0


def test_connections_are_bounded_and_hold_up_only_their_own_requests(app, redis):
    waiting = [send(app, action("redis", "/sdk5", **request("blpop", "list", "0"))) for _ in range(140)]
    wait_for(lambda: blocked(redis) >= 128, "the commands to arrive")
    assert (app.get("/sdk5").text, app.call("redis", "/sdk7", **request("ping"))) == (HELLO, ["PONG"])
    assert blocked(redis) == 128
    redis.command("rpush", "list", *map(str, range(140)))
    assert sorted(int(json.loads(answer(each)[1])["ok"][1]) for each in waiting) == list(range(140))


@pytest.mark.parametrize("name", ["sdk5", pytest.param("sdk7", marks=pytest.mark.slow)])
def test_a_huge_reply_does_not_end_the_pod(shared_spin, redis, name):
    app = start_rust(shared_spin, name, memory_mib=48)
    redis.command("eval", "redis.call('set', 'fits', string.rep('x', 2^20))", "0")
    redis.command("setrange", "huge", str(100 << 20), "x")
    many = "local t = {} for i = 1, 2e6 do t[i] = 1 end return t"
    for command in ("get", "huge"), ("eval", many, "0"):
        assert "too large for the container's memory" in app.call_error("redis", **request(*command))
    for status, text in map(answer, [send(app, action("redis", **request("get", "huge"))) for _ in range(4)]):
        assert status == 503 or "too large" in text
    assert app.call("redis", **request("get", "fits")) == ["x" * (1 << 20)]
    assert app.call("allocate", mib=16) == 16 << 20


@pytest.mark.slow
def test_the_limits_that_take_a_while(app, redis):
    redis.command("setrange", "huge", str(129 << 20), "x")
    assert "limit of 134217728 bytes" in app.call_error("redis", "/sdk5", **request("get", "huge"))
    with silent_server(app.host) as port:
        silent = send(app, action("redis", "/sdk5", **request("ping", url=f"redis://:word@127.0.0.1:{port}")))
        greedy = "[await r.Connection.open(url) for _ in range(128)]"
        assert run_error(app, greedy) == {"type": "Error_TooManyConnections"}
        assert "timed out" in answer(silent)[1]

    app.call("redis", "/sdk5", **request("get", "key"))
    time.sleep(1.1)
    redis.command("config", "resetstat")
    app.call("redis", "/sdk5", **request("get", "key"))
    assert "cmdstat_ping:calls=1," in redis.command("info", "commandstats")
    wait_for(lambda: "connected_clients:1\n" in redis.command("info", "clients"), "idle connections to close")
