"""wasi:keyvalue: what every store does alike, and the local ones."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import MIB, answer, memory_limit, start_component

from support import components, specs
from support.images import Link
from support.redis import Redis
from support.specs import bind

pytestmark = pytest.mark.engines("wasmtime")
FILE = {"WHERRY_KEYVALUE_SHOP": "sqlite:/data/shop.db"}


@pytest.fixture
def volume(host):
    return host.new_dir()


@pytest.fixture
def serve_user(serve, volume):
    def start(env=FILE, spec=None):
        mounted = specs.merge({"mounts": [bind(volume, "/data")]}, spec or {})
        return serve(components.interface_user(), env=env, spec=mounted)

    return start


@pytest.fixture(params=["memory", "file", "redis"])
def shop(request):
    """The environment that names each kind of store `shop`."""
    if request.param == "redis":
        request.getfixturevalue("redis")
    return (
        FILE
        if request.param == "file"
        else {"WHERRY_KEYVALUE_SHOP": {"redis": f"redis://{Redis.address}"}.get(request.param, "memory")}
    )


def run_user(tasks, *requests, **bundle):
    return start_component(tasks, components.interface_user("user_command"), *requests, **bundle).finish()


def test_both_versions_do_the_same_on_every_store(serve_user, shop):
    server = serve_user(shop)
    for version, many in (
        ("draft", '[Some(("b", "2")), None, Some(("", ""))]'),
        ("draft2", '[("b", Some("2")), ("x", None), ("", Some(""))]'),
    ):
        script = [
            ("get/a", "None"),
            ("exists/a", "false"),
            ("list", ""),
            ("set/a/';--", "()"),
            ("get/a", 'Some("\';--")'),
            ("exists/a", "true"),
            ("get/A", "None"),
            ("set-many/a/1/b/2//", "()"),
            ("exists/", "true"),
            ("get-many/b/x/", many),
            ("get-many", "[]"),
            ("set-many", "()"),
            ("increment/a/41", "42"),
            ("increment/n/7", "7"),
            ("get/n", 'Some("7")'),
            ("delete/a", "()"),
            ("delete/a", "()"),
            ("list", " b n"),
            ("delete-many/b/x/n/", "()"),
            ("delete-many", "()"),
            ("list", ""),
        ]
        assert [(request, server.text(f"/{version}/shop/{request}")) for request, _ in script] == script
        assert server.text(f"/{version}/other/get/a") == "Error::NoSuchStore"
    assert server.failures == []


def test_a_counter_is_a_signed_number_in_decimal_and_nothing_else(serve_user, shop):
    server = serve_user(shop)
    assert server.text("/draft2/shop/increment/n/-5") == "-5"
    assert server.text(f"/draft/shop/increment/n/{1 << 63}") == 'Error::Other("the increment is too large")'
    for value, cause in (
        *((each, "not an integer") for each in ("x", "", "07", "+1", "1.5", "9" * 30)),
        ((1 << 63) - 1, "overflow"),
    ):
        server.text(f"/draft2/shop/set/n/{value}")
        assert cause in server.text("/draft2/shop/increment/n/1")
        assert server.text("/draft2/shop/get/n") == f'Some("{value}")'
    assert server.failures == []


def test_a_swap_fails_once_the_value_has_changed_and_then_starts_from_the_new_one(serve_user, shop):
    server = serve_user(shop)
    assert server.text("/draft2/shop/swap/k/a") == "[None]"
    assert server.text("/draft2/shop/swap/k/b") == '[Some("a")]'
    assert server.text("/draft2/shop/swap/k/c/other") == '[Some("b"), Some("other")]'
    assert server.text("/draft2/shop/swap/new/d/") == '[None, Some("")]'
    assert server.text("/draft2/shop/get-many/k/new") == '[("k", Some("c")), ("new", Some("d"))]'


def test_a_long_list_comes_in_pages_with_every_key(serve_user, shop):
    server = serve_user(shop)
    keys = [f"{index:04}" for index in range(3000)]
    server.text("/draft2/shop/set-many" + "".join(f"/{key}/" for key in keys))
    assert [server.text(f"/{version}/shop/list").split() for version in ("draft", "draft2")] == [keys, keys]
    assert len(server.text("/draft2/shop/list-from/0").split()) < len(keys)
    assert "the cursor is not one" in server.text("/draft2/shop/list-from/x")


def test_concurrent_requests_lose_no_count(serve_user, shop):
    replicas = [serve_user(shop)] * 2 if "memory" in shop.values() else [serve_user(shop), serve_user(shop)]
    paths = ["/draft/shop/count/a/100", "/draft2/shop/count-by-swaps/b/20"] * 3
    sent = [server.send(path) for path in paths for server in replicas]
    assert [each for each in map(answer, sent) if each[0] != 200 or "Error" in each[1]] == []
    assert replicas[0].text("/draft2/shop/get-many/a/b") == '[("a", Some("600")), ("b", Some("120"))]'


def test_a_crowd_of_large_reads_stays_within_the_memory_limit(serve_user, shop):
    server = serve_user(shop, memory_limit(64))
    assert server.text(f"/draft2/shop/fill/large/{3 * MIB}") == "()"
    answers = set(map(answer, [server.send("/draft2/shop/check/large") for _ in range(60)]))
    assert {each for each in answers if each[0] != 503} == {(200, str(3 * MIB))}
    assert server.text("/draft2/shop/check/large") == str(3 * MIB)


def test_a_value_that_is_larger_than_the_container_is_an_error(serve_user, volume, redis):
    server = serve_user({**FILE, "WHERRY_KEYVALUE_FAR": f"redis://{redis.address}"}, memory_limit(48))
    with contextlib.closing(sqlite3.connect(volume / "shop.db")) as database, database:
        database.execute("INSERT INTO entries (key, value) VALUES ('huge', zeroblob(?))", [60 * MIB])
    redis.command("setrange", "huge", str(60 * MIB - 1), "x")
    for store in "shop", "far":
        assert f"{60 * MIB} bytes are too many for the container's memory" in server.text(f"/draft2/{store}/check/huge")
        assert server.text(f"/draft2/{store}/exists/huge") == "true"


def test_the_default_store_needs_nothing_and_says_once_how_long_it_lasts(serve):
    server = serve(components.interface_user(), spec={"root": {"readonly": True}})
    assert server.failures == []
    assert [server.text(f"/draft/{name}/increment/n/1") for name in ("default", "", "default")] == ["1", "2", "3"]
    (line,) = server.failures
    assert "lasts only as long as this container" in line


def test_the_default_store_fills_up_before_the_container_does(serve_user):
    server = serve_user({}, memory_limit(64))
    answers = [server.text(f"/draft2/default/fill/{index}/{MIB}") for index in range(20)]
    assert answers[:15] == ["()"] * 15
    assert "it is full" in answers[-1]
    assert [server.text(f"/draft2/default/{each}") for each in ("check/0", "delete/0", "set/a/b")] == [
        str(MIB),
        "()",
        "()",
    ]


def test_an_acknowledged_write_survives_sigkill(serve_user):
    first = serve_user()
    assert [first.text(f"/draft2/shop/{each}") for each in ("count/n/50", f"fill/large/{MIB}")] == ["50", "()"]
    first.task.kill()
    assert first.task.wait() == 137
    second = serve_user()
    assert [second.text(f"/draft2/shop/{each}") for each in ("get/n", "check/large")] == ['Some("50")', str(MIB)]


def test_a_locked_file_holds_up_only_those_who_use_it(serve_user, volume):
    server = serve_user({**FILE, "WHERRY_KEYVALUE_OTHER": "sqlite:///data/other.db"})
    with contextlib.closing(sqlite3.connect(volume / "shop.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        # More than there are threads.
        held = [server.send("/draft2/shop/increment/n/1") for _ in range(40)]
        assert [server.text(path) for path in ("/", "/draft2/other/increment/n/1")] == ["hello", "1"]
    assert sorted(int(answer(each)[1]) for each in held) == list(range(1, 41))


def test_replicas_that_start_together_share_a_new_file(tasks, volume):
    bundle = {"env": FILE, "spec": {"mounts": [bind(volume, "/data")]}}
    run_user(tasks)  # It compiles.
    with ThreadPoolExecutor(4) as pool:
        endings = list(pool.map(lambda _: run_user(tasks, "draft/shop/increment/n/1", **bundle), range(4)))
    assert sorted(each.stdout + each.stderr for each in endings) == ["1\n", "2\n", "3\n", "4\n"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "file is not a database"),
        ("CREATE TABLE orders (id)", "it is another program's database"),
        ("PRAGMA application_id = 0x57684B56; PRAGMA user_version = 2", "its format has version 2"),
    ],
)
def test_a_file_that_is_no_store_is_refused_and_left_alone(tasks, volume, script, cause):
    file = volume / "shop.db"
    if script:
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.executescript(script)
    else:
        file.write_text("a letter\n" * 100)
    before = file.read_bytes()
    done = run_user(tasks, "draft/shop/set/a/b", env=FILE, spec={"mounts": [bind(volume, "/data")]})
    assert done.returncode == 1
    assert f"WHERRY_KEYVALUE_SHOP: open /data/shop.db: {cause}" in done.stderr
    assert (file.read_bytes(), list(volume.iterdir())) == (before, [file])


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/shut/a.db", "it is outside the guest's preopens"),
        ("/open/../shut/a.db", "it is outside the guest's preopens"),
        ("/open/link", "it is outside the guest's preopens"),
        ("/seen/a.db", "Read-only file system"),
        ("/open/missing/a.db", "No such file or directory"),
    ],
)
def test_a_store_is_only_where_the_guest_may_write(tasks, path, cause):
    files = {"/open/link": Link("/shut/a.db"), "/shut/a.db": "", "/seen/a.db": ""}
    env = {"WHERRY_KEYVALUE_SHOP": f"sqlite:{path}"}
    done = run_user(tasks, "draft/shop/set/a/b", env=env, files=files, options={"preopens": ["/open", "/seen:ro"]})
    assert done.returncode == 1
    assert f"open {path}: {cause}" in done.stderr


def test_stores_work_with_no_thread_to_spare(serve_user, redis):
    env = {**FILE, "WHERRY_KEYVALUE_FAR": f"redis://{redis.address}"}
    server = serve_user(env, {"linux": {"resources": {"pids": {"limit": 2}}}})
    assert [server.text(f"/draft2/{store}/count/n/3") for store in ("shop", "far")] == ["3", "3"]
