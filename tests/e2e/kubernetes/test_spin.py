"""Spin apps from a Deployment as spin-operator makes it, with real Redis and PostgreSQL servers."""

import contextlib
import http.server
import ssl
import threading

import pytest

from support import components, spin
from support.cluster import NODE_IP
from support.containerd import toml_lines
from support.postgres import Postgres
from support.redis import Redis
from support.workloads import APP, Namespace, container, container_status, deployment, resource

pytestmark = pytest.mark.timeout(1800)

GUESTS = ["sdk5", "sdk7", "python"]
RUST = GUESTS[:2]
REDIS = f"redis://:s3cret@{NODE_IP}:6379"
POSTGRES = Postgres.url.replace("127.0.0.1", NODE_IP)
SETTINGS = {
    "variables": {"greeting": "{{ greeting }}, {{ name }}", "postgres": "{{ postgres }}"},
    "allowed_outbound_hosts": ["redis://{{ servers }}", "postgres://{{ servers }}", "https://{{ servers }}:*"],
    "key_value_stores": ["default", "shared"],
    "sqlite_databases": ["default"],
}
MANIFEST = spin.manifest(
    """
    [variables]
    greeting = { default = "Hello" }
    name = { required = true }
    servers = { required = true }
    postgres = { required = true, secret = true }
    """,
    *(spin.component(name, **SETTINGS) for name in GUESTS),
    spin.component("unretained", "sdk5"),
)


def as_the_operator_makes_it(image):
    """With variables, a runtime configuration, both checks, limits and a choice of components in the SpinApp."""
    env = {
        "SPIN_VARIABLE_NAME": "cluster",
        "SPIN_VARIABLE_SERVERS": NODE_IP,
        "SPIN_HTTP_LISTEN_ADDR": "0.0.0.0:80",
        "SPIN_MAX_INSTANCE_MEMORY": str(96 << 20),
        "SPIN_COMPONENTS_TO_RETAIN": ",".join(GUESTS),
    }
    secret = {"name": "SPIN_VARIABLE_POSTGRES", "valueFrom": {"secretKeyRef": {"name": APP, "key": "postgres"}}}
    volumes, mounts = [], []
    for name, path in {
        "spin-runtime-config": "/runtime-config.toml",
        "spin-ca": "/etc/ssl/certs/ca-certificates.crt",
    }.items():
        key = path.rpartition("/")[2]
        volumes.append(
            {"name": name, "secret": {"secretName": APP, "optional": True, "items": [{"key": key, "path": key}]}}
        )
        mounts.append({"name": name, "readOnly": True, "mountPath": path, "subPath": key})
    only = container(
        image,
        command=["/"],
        ports=[{"name": "http-app", "containerPort": 80}],
        env=[secret, *({"name": name, "value": value} for name, value in env.items())],
        volumeMounts=mounts,
        resources={"limits": {"memory": "256Mi"}},
        readinessProbe={"httpGet": {"path": "/sdk7", "port": 80}, "periodSeconds": 1},
        livenessProbe={"httpGet": {"path": "/.well-known/spin/health", "port": 80}, "timeoutSeconds": 10},
    )
    return deployment(only, replicas=2, volumes=volumes)


@pytest.fixture(scope="module")
def redis(cluster):
    with Redis(cluster.host, "--bind", "127.0.0.1", NODE_IP, password="s3cret") as server:
        yield server


@pytest.fixture(scope="module")
def postgres(cluster):
    rules = cluster.host.new_dir() / "pg_hba.conf"
    rules.write_text("host all all samenet scram-sha-256\n")
    with Postgres(cluster.host, f"listen_addresses=127.0.0.1,{NODE_IP}", f"hba_file={rules}") as server:
        server.sql("create table visits (guest text)")
        yield server


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


@pytest.fixture(scope="module")
def upstream(cluster):
    """The URL of a server, and the only certificate that vouches for it."""
    folder = cluster.host.new_dir()
    new = (
        "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=upstream -keyout key -out cert"
    )
    extensions = f"-addext subjectAltName=IP:{NODE_IP} -addext basicConstraints=CA:FALSE"
    cluster.host.run(*f"{new} {extensions}".split(), cwd=folder)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "cert", folder / "key")
    with cluster.host.network():
        server = http.server.ThreadingHTTPServer((NODE_IP, 0), Upstream)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"https://{NODE_IP}:{server.server_port}/", (folder / "cert").read_text()
        server.shutdown()


@pytest.fixture(scope="module")
def namespace(cluster, redis, postgres, upstream):
    # Python takes long to compile, and Spin's other tests need the same code.
    cluster.host.write("/etc/wherry/spin.toml", toml_lines(components.lasting_cache()))
    image = "wherry.test/spin:1"
    cluster.import_archive(spin.pack(cluster.host.new_dir(), image, MANIFEST), image)
    cluster.host.run("wherry", "cache", "warm", "--engine", "spin", image, timeout=spin.COMPILE_PATIENCE)
    secrets = {
        "postgres": POSTGRES,
        "runtime-config.toml": f'[key_value_store.shared]\ntype = "redis"\nurl = "{REDIS}"\n',
        "ca-certificates.crt": upstream[1],
    }
    made = Namespace(cluster, "wasmtime-spin-v2")
    with contextlib.ExitStack() as clean_up:
        clean_up.callback(cluster.host.run, "rm", "/etc/wherry/spin.toml")
        clean_up.callback(made.delete_workloads)
        made.create(resource("Secret", stringData=secrets), as_the_operator_makes_it(image))
        yield made


@pytest.fixture(scope="module")
def replicas(cluster, namespace):
    pods = namespace.wait_until_ready(2)
    return [spin.Client(cluster.host, (each["status"]["podIP"], 80)) for each in pods]


@pytest.mark.parametrize("guest", RUST)
def test_rust(replicas, redis, postgres, upstream, guest):
    first, second = replicas
    at = f"/{guest}"
    assert first.call("variable", at, name="greeting") == "Hello, cluster"
    assert first.call("fetch", at, url=upstream[0])["status"] == 204
    assert first.call("sqlite", at, sql="select 'lite' || ?", param="!") == [["lite!"]]

    for store in "default", "shared":
        first.call("kv-set", at, store=store, key=guest, value="kept")
        assert first.call("kv-get", at, store=store, key=guest) == "kept"
    assert [second.call("kv-get", at, store=store, key=guest) for store in ("default", "shared")] == [None, "kept"]

    counts = [each.call("redis", at, address=REDIS, command="incr", arg=f"{guest}-count") for each in replicas]
    assert (counts, redis.command("get", f"{guest}-count")) == ([[1], [2]], "2")

    address = first.call("variable", at, name="postgres")
    insert = "insert into visits values ($1) returning guest"
    assert first.call("postgres", at, address=address, sql=insert, param=guest) == [[guest]]
    assert postgres.sql(f"select count(*) from visits where guest = '{guest}'") == "1"


def test_python(replicas, redis, postgres, upstream):
    code = """
        await (await key_value.open("shared")).set("python", b"kept")
        database = await postgres.Connection.open(await variables.get("postgres"))
        name = spin_postgres_postgres_4_2_0.ParameterValue_Str("python")
        [
            await variables.get("greeting"),
            (await http.send(http.Request("GET", url, {}, None))).status,
            await (await redis.open(address)).incr("python-count"),
            await database.execute("insert into visits values ($1)", [name]),
        ]
    """
    results = [each.run(code, "/python", url=upstream[0], address=REDIS) for each in replicas]
    assert results == [["Hello, cluster", 204, count, 1] for count in (1, 2)]
    assert (redis.command("get", "python"), redis.command("get", "python-count")) == ("kept", "2")
    assert postgres.sql("select count(*) from visits where guest = 'python'") == "2"


def test_the_operators_limits_and_choice_of_components_hold(replicas, namespace):
    first = replicas[0]
    assert first.get("/unretained").status == 404
    assert first.call("allocate", "/sdk5", mib=64) == 64 << 20
    assert "TryReserveError" in first.call_error("allocate", "/sdk5", mib=128)
    assert first.get("/sdk5").text == spin.HELLO
    assert [container_status(each)["restartCount"] for each in namespace.all()] == [0, 0]
