"""Clients of every kind that strains a server of tests/guests/services. Each makes one visit, and leaves."""

import contextlib
import http.client
import socket
import time
from collections.abc import Callable
from random import Random

import http2
from serving import MIB, Server

FOR_EVER = "/sleep?ms=1000000"
# 404 is a route that Hono lacks, and 500 an allocation that can never fit.
STATUSES = {200, 404, 500, 502, 503}


class Visit:
    """Its connections close when the block is left. `http2` says which protocol the plain requests use."""

    def __init__(self, server: Server, random: Random) -> None:
        self.server, self.random = server, random
        self.http2 = random.random() < 0.5
        self._open = contextlib.ExitStack()

    def __enter__(self) -> "Visit":
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def linger(self) -> None:
        time.sleep(self.random.uniform(0, 0.6))

    def raw(self, data: bytes) -> socket.socket:
        return self._open.enter_context(self.server.send_raw(data))

    def multiplexed(self, *frames: bytes) -> http2.Http2:
        connection = self._open.enter_context(contextlib.closing(http2.Http2(self.server)))
        connection.send(*frames)
        return connection

    def start(self, path: str, count: int = 1, agent: str = "test") -> None:
        """Sends requests, and reads nothing."""
        if self.http2:
            self.multiplexed(*(http2.request(2 * n + 1, path, headers={"user-agent": agent}) for n in range(count)))
            return
        for _ in range(count):
            self.raw(f"GET {path} HTTP/1.1\r\nHost: test\r\nUser-Agent: {agent}\r\n\r\n".encode())

    def finish(self, path: str) -> None:
        """Waits for the end of an answer. A guest that is shed after its head breaks its body."""
        if self.http2:
            connection = self.multiplexed(http2.request(1, path))
            connection.read_until(lambda: connection.ended | connection.reset)
            return
        self.answered(self._open.enter_context(contextlib.closing(self.server.send(path))))

    def answered(self, connection: http.client.HTTPConnection) -> None:
        with connection.getresponse() as response, contextlib.suppress(http.client.IncompleteRead):
            assert response.status in STATUSES
            response.read()


def watches_events(visit: Visit) -> None:
    visit.start("/events?count=1000000&ms=200", 20)
    visit.linger()


def comes_in_a_burst(visit: Visit) -> None:
    visit.start("/allocate?mib=1&ms=100", 50)
    visit.linger()


def allocates(visit: Visit) -> None:
    visit.finish(f"/allocate?mib={visit.random.choice([3, 30, 40, 64, 200])}&ms=50")


def hoards_the_hosts_memory(visit: Visit) -> None:
    visit.finish("/fields?count=40000")


def leaks(visit: Visit) -> None:
    for _ in range(5):
        visit.finish("/leak?mib=4")


def logs(visit: Visit) -> None:
    visit.finish("/log?lines=50&bytes=1000")


def calls_out(visit: Visit) -> None:
    visit.finish("/call?url=http://{}:{}/".format(*visit.server.address))


def reads_nothing(visit: Visit) -> None:
    visit.start("/bytes?count=250000" if visit.http2 else "/bytes?count=8000000", 100 if visit.http2 else 4)
    visit.linger()


def leaves_its_handler(visit: Visit) -> None:
    visit.start(FOR_EVER, 10)
    visit.linger()


def leaves_an_unread_body(visit: Visit) -> None:
    raw = visit.raw(f"POST /sleep?ms=1000000 HTTP/1.1\r\nHost: test\r\nContent-Length: {100 * MIB}\r\n\r\n".encode())
    raw.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        raw.send(bytes(MIB))
    visit.linger()


def uploads(visit: Visit) -> None:
    with contextlib.closing(visit.server.connect()) as connection:
        connection.request("POST", "/upload", bytes(2 * MIB))
        visit.answered(connection)


def stalls_its_upload(visit: Visit) -> None:
    if visit.http2:
        visit.multiplexed(http2.request(1, "/upload", "POST"), http2.frame(http2.DATA, 0, 1, bytes(10_000)))
    else:
        visit.raw(b"POST /upload HTTP/1.1\r\nHost: test\r\nContent-Length: 20000\r\n\r\n" + bytes(10_000))
    visit.linger()


def cancels(visit: Visit) -> None:
    streams = range(3, 103, 2)
    connection = visit.multiplexed(
        http2.request(1, "/sleep?ms=100"),
        *(http2.request(stream, FOR_EVER) for stream in streams),
        *(http2.frame(http2.RESET, 0, stream, http2.CANCEL) for stream in streams),
    )
    connection.read_until(lambda: 1 in connection.ended | connection.reset)


def forges_probes(visit: Visit) -> None:
    visit.start(FOR_EVER, 5, agent="kube-probe/1.34")
    visit.linger()


def idles(visit: Visit) -> None:
    for _ in range(20):
        visit.raw(visit.random.choice([b"", b"GET / HT"]))
    visit.linger()


CLIENTS: list[Callable[[Visit], None]] = [
    watches_events,
    comes_in_a_burst,
    allocates,
    hoards_the_hosts_memory,
    leaks,
    logs,
    calls_out,
    reads_nothing,
    leaves_its_handler,
    leaves_an_unread_body,
    uploads,
    stalls_its_upload,
    cancels,
    forges_probes,
    idles,
]
