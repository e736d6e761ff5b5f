"""The packaged programs on nodes that have an old C library, or none."""

import contextlib
import re
import socketserver
import ssl
import subprocess
import threading
import urllib.request

import pytest

from support import components, spin
from support.clean_root import CleanRoot
from support.collector import Collector, over_http
from support.deps import need, runtime_name
from support.host import Host
from support.packages import packages
from support.resolver import Resolver
from support.wait import PATIENCE, wait_for

STATIC = ["bin/containerd-shim-wasmtime-v1", "bin/containerd-shim-spin-v2", "bin/wherry"]
NAME_SERVER = "127.0.0.77"


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run(["tar", "-C", folder, "-xf", packages().tarball], check=True)
    return folder


@pytest.fixture(params=["no C library", "glibc 2.34"])
def root(request, unpacked):
    with Host() as host:
        files = need("old-root") / "root" if request.param == "glibc 2.34" else host.new_dir()
        root = CleanRoot(host, files)
        host.run("cp", "-aT", unpacked, f"/proc/{root.pid}/root/usr/local")
        (root.path / "etc/resolv.conf").write_text(f"nameserver {NAME_SERVER}\n")
        (root.path / "etc/hosts").write_text("")
        # Modules that a static program must not try to load, and that would end the search.
        (root.path / "etc/nsswitch.conf").write_text("hosts: files resolve [UNAVAIL=return] dns\n")
        yield root


@pytest.fixture
def questions(root):
    with root.host.network():
        server = socketserver.UDPServer((NAME_SERVER, 53), Resolver)
    server.questions = []
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.questions
        server.shutdown()


def run_guest(root, image, *flags, engine="wasmtime", **options):
    return root.run("ctr", "run", "--rm", "--runtime", runtime_name(engine), *flags, image, "app", **options)


def test_a_guest_a_service_and_the_doctor_run(root, questions):
    root.run("wherry", "install")
    image = root.start_containerd()
    assert run_guest(root, image).stdout == "hello\n"

    report = root.run("wherry", "doctor").stdout
    assert re.search(r"^ok +runtime +wasmtime runs", report, re.MULTILINE), report

    service = root.import_guest(components.rust("handler"))
    root.start("service", "ctr", "run", "--rm", "--net-host", "--runtime", runtime_name("wasmtime"), service, "service")
    log = root.host.dir / "service.log"
    wait_for(lambda: "Serving HTTP" in log.read_text(), log.read_text)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with root.host.network(), direct.open("http://127.0.0.1:8080/resolve?backend.test", timeout=PATIENCE) as answer:
        assert answer.read() == b"127.0.0.1"
    assert b"\7backend\4test\0\0\1\0\1" in questions


@pytest.mark.parametrize("root", ["no C library"], indirect=True)
def test_a_spin_app_runs(root):
    root.start_containerd()
    assert root.serve_spin_app(runtime_name("spin")).get().text == spin.HELLO


@pytest.mark.parametrize("root", ["no C library"], indirect=True)
def test_spans_reach_a_collector_by_name_under_the_nodes_authorities(root, questions):
    folder = root.path / "etc/pki/tls/certs"  # As on Enterprise Linux.
    folder.mkdir(parents=True)
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=collector -keyout key.pem"
    extension = "-addext subjectAltName=DNS:collector.test -out ca-bundle.crt"
    subprocess.run(f"{new} {extension}".split(), cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "ca-bundle.crt", folder / "key.pem")

    collector = Collector()
    with contextlib.ExitStack() as running:
        with root.host.network():
            port = running.enter_context(over_http(collector, tls))
        run_guest(root, root.start_containerd(f"OTEL_EXPORTER_OTLP_ENDPOINT=https://collector.test:{port}"))
        wait_for(lambda: collector.spans("find source"), (root.host.dir / "containerd.log").read_text)


@pytest.mark.parametrize("root", ["no C library"], indirect=True)
def test_the_systemd_driver_needs_no_library(root):
    """The virtual machine has a systemd to answer. Here the request is built, under either version of cgroups."""
    done = run_guest(root, root.start_containerd(), "--cgroup", "system.slice:wherry:app", check=False)
    assert re.search("the systemd cgroup driver: .*/run/systemd/private", done.stderr), done.stderr


@pytest.mark.parametrize("name", STATIC)
def test_a_static_program_has_a_table_for_its_unwinder(unpacked, name):
    headers = subprocess.check_output(["readelf", "--program-headers", unpacked / name], text=True)
    assert "INTERP" not in headers and "DYNAMIC" not in headers
    assert "GNU_EH_FRAME" in headers


@pytest.mark.engines("wasmedge")
@pytest.mark.parametrize("root", ["glibc 2.34"], indirect=True)
def test_wasmedge_interprets_on_the_oldest_c_library(root, engine):
    assert run_guest(root, root.start_containerd(), engine=engine).stdout == "hello\n"


@pytest.mark.engines("wasmedge")
def test_wasmedge_needs_at_most_glibc_2_34(unpacked, engine):
    """Its compiler is optional, and may need more."""
    files = [unpacked / "bin/containerd-shim-wasmedge-v1", *(unpacked / "libexec/wherry/wasmedge-run").iterdir()]
    assert len(files) >= 3
    for file in files:
        imports = subprocess.check_output(["nm", "--dynamic", "--undefined-only", file], text=True)
        versions = re.findall(r"(\w+)@+GLIBC_2\.(\d+)", imports)
        assert versions, file
        assert [name for name, minor in versions if int(minor) > 34] == [], f"{file.name}: see older_glibc.cpp"
