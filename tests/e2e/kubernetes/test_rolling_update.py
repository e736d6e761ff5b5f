"""deploy/example.yaml's pods are replaced under load, and no request fails."""

import collections
import contextlib
import http.client
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.components import rust
from support.deps import ROOT
from support.wait import PATIENCE, wait_for

CLIENTS = 8
AT_LEAST = 10_000
# Bounds the load, and spreads it over the whole update.
AT_MOST = 400_000
PAUSE = 0.01


def get(address):
    """One request on a new connection, with no retry. Returns the greeting or the failure."""
    try:
        with contextlib.closing(http.client.HTTPConnection(address, timeout=PATIENCE)) as connection:
            connection.request("GET", "/", headers={"Connection": "close"})
            response = connection.getresponse()
            return f"{response.status} {response.read().decode()}"
    except (OSError, http.client.HTTPException) as error:
        return repr(error)


@pytest.mark.engines("wasmtime")
@pytest.mark.given(labels={"pod-security.kubernetes.io/enforce": "restricted"})
def test_rolling_update_loses_no_request(app):
    host = app.cluster.host
    app.cluster.pack(rust("http_service"), "localhost/hello:1")
    app.kubectl("apply", "-f", ROOT / "deploy/example.yaml")
    old = {each["metadata"]["name"] for each in app.wait_until_ready(3)}
    (service,) = app.all("Service")
    address = service["spec"]["clusterIP"]
    greetings = {f"200 Hello from {name}\n" for name in old}
    wait_for(lambda: host.run("iptables-save").stdout.count(f"{app.name}/hello -> ") == 3, "the Service's rules")

    answers = []
    done = threading.Event()

    def client():
        with host.network():
            while not done.is_set() and len(answers) < AT_MOST:
                answers.append(get(address))
                time.sleep(PAUSE)

    def replaced():
        names = {each["metadata"]["name"] for each in app.all()}
        return not names & old and names

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            wait_for(lambda: greetings <= set(answers), lambda: f"each pod to answer: {set(answers)}")
            app.kubectl("rollout", "restart", "deployment/hello")
            new = wait_for(replaced, app.describe, 3 * PATIENCE)
            assert not any(each.done() for each in clients)
            wait_for(lambda: len(answers) >= AT_LEAST, "enough requests", 3 * PATIENCE)
        finally:
            done.set()

    counts = collections.Counter(answers)
    print(counts)
    assert counts.keys() == {f"200 Hello from {name}\n" for name in old | new}
