"""What real services need of a server: a good rate, many requests at once in little memory, and outgoing calls."""

import functools
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path

from support import components
from support.capacity import held_at_once
from support.deps import need
from support.host import Arg

from ..contenders import Contenders, Shim, in_turn
from ..footprint import Footprint
from ..node import Node, new_node
from ..results import AT_ONCE, PEER, Row, medians
from .serving import await_answer, get, load, rate_rows, serve
from .starts import milliseconds

UPSTREAM_PORTS = {"http": 7080, "https": 7443}
NGINX = """
daemon off; master_process off; pid {folder}/pid;
events {{ worker_connections 1000; }}
http {{
  access_log off; keepalive_requests 1000000;
  client_body_temp_path {folder}; proxy_temp_path {folder};
  fastcgi_temp_path {folder}; uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{http}; listen 127.0.0.1:{https} ssl;
    ssl_certificate {folder}/cert.pem; ssl_certificate_key {folder}/key.pem; ssl_protocols TLSv1.3;
    location / {{ return 200 upstream; }}
    location /status {{ stub_status; }}
  }}
}}
"""


def services(contenders: Contenders) -> Iterator[Row]:
    """Flask and Hono: requests a second, and sleeping requests held at once in 128 MiB."""
    for name in "Flask", "Hono":
        wasm = components.service(name.lower())
        with new_node() as node:
            yield from rate_rows(contenders, node, name, wasm, {}, {})
            held = in_turn(contenders.wasm, functools.partial(capacity, node, wasm))
        yield Row(f"HTTP, {name}, sleeping requests in 128 MiB", AT_ONCE, medians(held))


def capacity(node: Node, wasm: Path, shim: Shim) -> list[float]:
    server = serve(node, wasm, shim, "--memory-limit", 128 << 20)
    return [held_at_once(node.host, ("127.0.0.1", server.port))]


def resting(contenders: Contenders) -> Iterator[Row]:
    """Flask's memory 45 s after a burst, with a probe every 10 s, and the time of the next request."""
    with new_node() as node:
        servers, footprints = {}, {}
        for shim in contenders.wasm:
            footprint = Footprint(node.host)
            servers[shim.name] = serve(node, components.service("flask"), shim)
            footprints[shim.name] = footprint.close()
        for server in servers.values():
            load(node, server, 4)
        for pause in 10, 10, 10, 10:
            time.sleep(pause)
            for server in servers.values():
                get(node, server.port, "/", {"User-Agent": "kube-probe/1.34"})
        time.sleep(5)
        memory = {name: footprint.anonymous() for name, footprint in footprints.items()}
        wakes = {name: milliseconds(functools.partial(get, node, each.port, "/")) for name, each in servers.items()}
    yield Row("HTTP, Flask, anonymous memory 45 s after a burst", "MiB", memory, limit=2)
    yield Row("HTTP, Flask, the next request", "ms", wakes, limit=20)


def start_upstream(node: Node) -> list[Arg]:
    """Starts nginx, and returns the flags with which a container trusts it."""
    folder = node.host.new_dir("nginx")
    nginx = need("nginx") / "bin/nginx"
    node.host.run(
        *("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
        *("-subj", "/CN=upstream", "-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"),
        *("-keyout", folder / "key.pem", "-out", folder / "cert.pem"),
    )
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, **UPSTREAM_PORTS))
    node.host.daemon("nginx", nginx, "-e", "stderr", "-c", folder / "nginx.conf")
    await_answer(node, UPSTREAM_PORTS["http"], (node.host.dir / "nginx.log").read_text)
    return [
        "--mount",
        f"type=bind,src={folder}/cert.pem,dst=/cert.pem,options=bind:ro",
        "--env=SSL_CERT_FILE=/cert.pem",
    ]


def answered_by_upstream(node: Node) -> int:
    return int(re.findall(r"\d+ \d+ (\d+)", get(node, UPSTREAM_PORTS["http"], "/status")[1])[0])


def outgoing(contenders: Contenders) -> Iterator[Row]:
    """Calls a second to a local nginx, one and ten for each request, in clear text and over TLS."""
    seconds, rounds = contenders.load_rounds
    with new_node() as node:
        trust = start_upstream(node)
        server = functools.cache(lambda shim: serve(node, components.rust("fetcher"), shim, *trust))

        def rate(path: str, shim: Shim) -> list[float]:
            if (answer := get(node, server(shim).port, path)) != (200, "upstream"):
                raise RuntimeError(f"the call failed: {answer}")
            # The guest answers 200 even if its call fails, so nginx does the counting.
            before = answered_by_upstream(node)
            took = load(node, server(shim), seconds, path).seconds
            return [(answered_by_upstream(node) - before) / took]

        for (scheme, goal), calls in itertools.product([("http", 3), ("https", 5)], [1, 10]):
            path = f"/{calls}/{scheme}/localhost:{UPSTREAM_PORTS[scheme]}"
            rates = in_turn(contenders.wasm, functools.partial(rate, path), rounds)
            yield Row(f"Outgoing {scheme.upper()}, {calls} for each request", "calls/s", medians(rates), {PEER: goal})
