"""Uploads whose guest reads nothing for a while, directly and through nginx."""

import contextlib
import http.client
import select
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from serving import MIB, answer, memory_limit, post
from upstreams import reverse_proxy

from support.wait import PATIENCE

pytestmark = pytest.mark.engines("wasmtime")

ONE_INSTANCE = {"http_max_concurrency": 1, "http_queue_timeout": "50s"}
FOR_EVER = "/sleep?100000000"
BODY = Random(0).randbytes(24 * MIB)


def fill_window(raw):
    raw.settimeout(0.2)
    with contextlib.suppress(TimeoutError):
        while True:
            raw.send(bytes(1 << 16))


@pytest.mark.parametrize("spec", [{}, memory_limit(128)], ids=["unlimited", "128Mi"])
def test_a_client_that_left_behind_a_full_window_is_noticed(serve, handler, spec):
    server = serve(handler, spec=spec, options=ONE_INSTANCE)
    for times in 1, 2:  # The first one's buffer must have been given back.
        with server.send_raw(post(FOR_EVER, 1000 * MIB)) as raw:
            server.wait_for_output("sleeping", times)
            fill_window(raw)
    assert server.text("/") == "hello"


def test_a_client_that_waits_behind_a_full_window_gets_its_whole_answer(serve):
    raw = serve().send_raw(post("/sleep?2500", len(BODY)))
    raw.sendall(BODY)
    for expected, request in (b"slept", b"GET / HTTP/1.1\r\nHost: test\r\n\r\n"), (b"hello", b""):
        response = http.client.HTTPResponse(raw)
        response.begin()
        assert (response.version, response.status, response.read()) == (11, 200, expected)
        raw.sendall(request)


@pytest.mark.parametrize("expects", [[], ["Expect: 100-continue"]], ids=["plain", "expecting"])
def test_a_client_that_watches_for_an_early_answer_sees_none(serve, expects):
    """Some stop sending at the first byte of an answer. And one that asks first need not wait to be invited."""
    raw = serve().send_raw(post("/checksum?2500", len(BODY), *expects))
    with ThreadPoolExecutor(1) as sender:
        sender.submit(raw.sendall, BODY)
        select.select([raw], [], [], PATIENCE)
        assert raw.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 100 " if expects else b"HTTP/1.1 200 ")
    response = http.client.HTTPResponse(raw)
    response.begin()
    assert response.read().decode() == str(zlib.adler32(BODY))


@pytest.mark.parametrize("buffering", ["on", "off"])
def test_an_upload_passes_through_nginx(serve, host, buffering):
    server = serve(spec=memory_limit(128))
    with reverse_proxy(host, server.address, f"proxy_request_buffering {buffering};") as port:
        client = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        with host.network(), contextlib.closing(client):
            client.request("POST", "/checksum?2500", BODY, {"Expect": "100-continue"})
            assert answer(client) == (200, str(zlib.adler32(BODY)))
