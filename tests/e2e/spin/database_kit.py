"""What the tests of Redis and of PostgreSQL share."""

import contextlib
import http.client
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from support.deps import need
from support.host import Host
from support.postgres import NOBODY
from support.spin import App


@contextlib.contextmanager
def loopback_names(host: Host) -> Iterator[None]:
    """Makes db.test and other.test lead to the test host, whose /etc/hosts its apps share."""
    before = host.path("/etc/hosts").read_text()
    host.write("/etc/hosts", f"{before}127.0.0.1 db.test other.test\n")
    yield
    host.write("/etc/hosts", before)


def certificates(host: Host) -> Path:
    """A folder with a private ca.pem, server.pem for db.test, another authority's stranger.pem, and each's .key."""
    need("component-tools")
    folder = host.new_dir("certificates")
    new = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:db.test -CA ca.pem -CAkey ca.key"
    for name, extra in ("ca", ""), ("stranger", ""), ("server", leaf):
        host.run(*f"{new} -subj /CN={name} -out {name}.pem -keyout {name}.key {extra}".split(), cwd=folder)
    shutil.chown(folder / "server.key", NOBODY)
    return folder


def send(app: App, path: str) -> http.client.HTTPConnection:
    """Does not wait for the response."""
    connection = app.connect()
    connection.request("GET", path)
    return connection


def answer(connection: http.client.HTTPConnection) -> tuple[int, str]:
    with contextlib.closing(connection):
        response = connection.getresponse()
        return response.status, response.read().decode()


@contextlib.contextmanager
def silent_server(host: Host) -> Iterator[int]:
    """Gives the port of a server that takes connections and says nothing."""
    with host.network():
        server = socket.create_server(("127.0.0.1", 0))
    with server:
        yield server.getsockname()[1]
