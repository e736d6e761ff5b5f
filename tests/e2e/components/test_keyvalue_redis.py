"""What is particular to a store in Redis: logging in, TLS, the network policy, and a server that stalls or goes."""

import pytest
from serving import answer, start_component

from support import components
from support.deps import need
from support.redis import Redis
from support.wait import wait_for

pytestmark = pytest.mark.engines("wasmtime")
URL = f"redis://{Redis.address}"
COUNT = "/draft2/default/increment/n/1"


@pytest.fixture
def count(tasks):
    """Increments once in a new container, and returns the answer."""

    def run(url, env=None, **bundle):
        env = {"WHERRY_KEYVALUE_DEFAULT": url, **(env or {})}
        done = start_component(tasks, components.interface_user("user_command"), COUNT[1:], env=env, **bundle).finish()
        assert "p@ss" not in done.stdout + done.stderr
        return done.stdout.strip() or done.stderr

    return run


@pytest.fixture
def server(serve):
    return serve(components.interface_user(), env={"WHERRY_KEYVALUE_DEFAULT": URL, "WHERRY_KEYVALUE_NEAR": "memory"})


def test_a_password_a_user_and_a_database(host, count):
    with Redis(host, password="p@ss/%41") as redis:
        redis.command("acl", "setuser", "shop", "on", ">own", "~*", "+@all")
        assert count(f"redis://:p%40ss%2F%2541@{redis.address}") == "1"
        assert count(URL + "\n", {"WHERRY_REDIS_PASSWORD_DEFAULT": "p@ss/%41\n"}) == "2"
        assert count(f"redis://shop:own@{redis.address}/3") == "1"
        assert redis.command("-n", "3", "get", "n") == "1"
        assert "NOAUTH" in count(URL)
        assert "WRONGPASS" in count(f"redis://:p@ss@{redis.address}")


def test_tls_checks_the_servers_certificate_and_can_show_the_containers(host, count):
    need("component-tools")
    folder = host.new_dir()
    cert, key = folder / "cert.pem", folder / "key.pem"
    host.run(
        *(
            "openssl",
            "req",
            "-x509",
            "-nodes",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-subj",
            "/CN=x",
        ),
        *(
            "-addext",
            "subjectAltName=DNS:cache.test",
            "-addext",
            "basicConstraints=CA:FALSE",
            "-keyout",
            key,
            "-out",
            cert,
        ),
    )
    files = {"/cert.pem": cert, "/key.pem": key, "/etc/hosts": "127.0.0.1 cache.test other.test\n"}
    trust = {"SSL_CERT_FILE": "/cert.pem"}
    identity = {"SSL_CLIENT_CERT_FILE": "/cert.pem", "SSL_CLIENT_KEY_FILE": "/key.pem"}
    settings = "--tls-port", "6380", "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert
    with Redis(host, *settings, password="word") as redis:
        url = "rediss://:word@cache.test:6380"
        assert count(url, trust | identity, files=files) == "1"
        assert "certificate" in count(url, identity, files=files).lower()
        assert "certificate" in count(url.replace("cache", "other"), trust | identity, files=files).lower()
        assert count(url, trust, files=files).startswith("Error::Other")
        redis.command("config", "set", "tls-auth-clients", "no")
        assert count(url, trust, files=files) == "2"


def test_the_network_policy_holds(count, redis):
    assert count(URL, options={"allowed_hosts": [redis.address]}) == "1"
    for options in {"network": False}, {"allowed_hosts": ["127.0.0.1:1"]}:
        assert count(URL, options=options) == "Error::AccessDenied"
    assert count("redis://cache.test", options={"allowed_hosts": ["other.test"]}) == "Error::AccessDenied"
    assert redis.command("get", "n") == "1"


def test_a_restart_gives_errors_and_then_the_guests_recover(server, redis):
    assert server.text(COUNT) == "1"
    redis.command("client", "pause", "60000", "write")
    in_flight = server.send(COUNT)
    wait_for(lambda: "blocked_clients:1" in redis.command("info", "clients"), "the command to arrive")
    redis.kill()
    assert answer(in_flight)[1].startswith("Error::Other")
    for _ in range(3):
        assert "Connection refused" in server.text(COUNT)
    assert server.failures[0].startswith("warning: WHERRY_KEYVALUE_DEFAULT: ")

    redis.start()
    assert [server.text(COUNT), server.text(COUNT)] == ["1", "2"]


def test_a_connection_that_closed_while_idle_fails_no_request(server, redis):
    assert server.text(COUNT) == "1"
    assert redis.command("client", "kill", "type", "normal") == "1"
    server.text("/")  # By its answer, the server has seen the connection close.
    assert (server.text(COUNT), server.failures) == ("2", [])


def test_a_stalled_redis_holds_up_only_those_who_use_it(server, redis):
    redis.command("client", "pause", "60000", "write")
    held = [server.send(COUNT) for _ in range(100)]
    assert [server.text("/"), server.text("/draft2/near/increment/n/1")] == ["hello", "1"]
    assert redis.command("get", "n") == ""
    redis.command("client", "unpause")
    assert sorted(int(answer(each)[1]) for each in held) == list(range(1, 101))
    assert redis.command("client", "list").count("cmd=incrby") == 1


@pytest.mark.slow
def test_a_silent_redis_gives_an_error_in_the_end_and_a_new_connection_next(server, redis):
    redis.command("client", "pause", "60000", "write")
    assert server.text(COUNT) == 'Error::Other("the store did not answer within 10s")'
    assert server.text("/draft2/default/exists/n") == "false"
