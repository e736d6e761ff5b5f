"""The example that serves static files, from its own manifest."""

import random
import tomllib

import pytest

from support.deps import ROOT, need

EXAMPLE = ROOT / "examples/static-files"
INDEX = (EXAMPLE / "public/index.html").read_bytes()
LARGE = random.Random(1).randbytes(3 << 20)


@pytest.fixture(scope="module")
def site(shared_spin):
    text = (EXAMPLE / "spin.toml").read_text()
    files = {
        tomllib.loads(text)["component"]["files"]["source"]: need("spin-static-files") / "static_files.wasm",
        "public/index.html": INDEX,
        "public/a folder/é.css": "p {}",
        "public/large": LARGE,
        "private.txt": "not for visitors",
    }
    under_a_prefix = '[[trigger.http]]\nroute = "/static/..."\ncomponent = "files"\n'
    return shared_spin.start(text + under_a_prefix, files, mounts={"/runtime-config.toml": "# not for visitors"})


@pytest.mark.parametrize(
    ("path", "kind", "body"),
    [
        ("/", "text/html", INDEX),
        ("/static", "text/html", INDEX),
        ("/static/index.html?version=2", "text/html", INDEX),
        ("/a%20folder/%C3%A9.css", "text/css", b"p {}"),
        ("/large", "application/octet-stream", LARGE),
    ],
    ids=["root", "prefix", "query", "escapes", "large"],
)
def test_a_file_is_served_with_its_type(site, path, kind, body):
    response = site.get(path)
    assert (response.status, response.headers["content-type"]) == (200, kind)
    assert response.body == body


@pytest.mark.parametrize(
    "path", ["/absent", "/a%20folder/", "/private.txt", "/../private.txt", "/%2e%2e/runtime-config.toml", "/%00"]
)
def test_nothing_else_is_found(site, path):
    assert site.get(path).status == 404


def test_head_gives_the_size_and_other_methods_are_refused(site):
    head = site.request("HEAD", "/large")
    assert (head.status, head.headers["content-length"]) == (200, str(len(LARGE)))
    assert site.request("PUT", "/index.html", "changed").status == 405
    assert site.log.splitlines()[1:] == []
