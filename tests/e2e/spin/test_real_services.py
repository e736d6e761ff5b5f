"""Flask, Hono and axum as the components of one app, under a pod's limit."""

import collections
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import components
from support.spin import component, manifest
from support.wait import PATIENCE, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

ROUTES = {"flask": "/sleep", "hono": "/", "rust": "/bytes"}
ANSWERS = {"/sleep?ms=20": "slept 20", "/": "hello\n", "/bytes?count=100000": "x" * 100_000}


def test_three_languages_share_a_pod_from_quick_code_to_rest(spin, host):
    text = manifest(*(component(name, route=route) for name, route in ROUTES.items()))
    files = {f"{name}.wasm": components.service(name) for name in ROUTES}
    options = {"cache_dir": str(host.new_dir()), "wait_for_compile": False, "http_idle_timeout": "5s"}
    app = spin.start(text, files, memory_mib=128, options=options)

    def burst():
        with ThreadPoolExecutor(40) as pool:
            right = pool.map(lambda path: app.get(path).text == ANSWERS[path], list(ANSWERS) * 40)
            assert collections.Counter(right) == {True: 120}, app.log

    def mapped_gibibytes():
        return int((host.proc(app.container.pid) / "statm").read_text().split()[0]) >> 18

    burst()
    wait_for(lambda: "with optimised code" in app.log, lambda: app.log, 15 * PATIENCE)
    burst()
    wait_for(lambda: mapped_gibibytes() < 4, "the app to rest", 2 * PATIENCE)
    burst()
    assert "warning" not in app.log
    assert app.stop() == 0
