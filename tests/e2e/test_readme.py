"""The README's commands, in a clone made from a git URL, and the links of the whole manual."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.deps import BIN, ROOT
from support.guests import guest

FIRST_STEPS, *OWN_APP = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text().replace("sudo ", ""), re.DOTALL)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme") / "wherry"
    subprocess.run(["git", "clone", "--quiet", ROOT.as_uri(), folder], check=True)
    return folder


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_the_demo(clone):
    demo, _this_suite = FIRST_STEPS.splitlines()
    done = subprocess.run(["bash", "-c", demo], cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Hello from hello.wasm") == 2


@pytest.mark.slow
@pytest.mark.timeout(2400)
def test_installing_and_running_an_app(clone, new_containerd):
    # The host has no network, so whatever the build lacks is fetched beforehand.
    subprocess.run(["make"], cwd=clone, check=True)
    shutil.copy(guest("probe.c"), clone / "app.wasm")
    containerd = new_containerd()
    host = containerd.host
    host.env["PATH"] = host.env["PATH"].replace(f"{BIN}:", "")
    # The host's /var/lib starts empty, and `make` asks dpkg what is installed.
    host.write("/var/lib/dpkg/status", Path("/var/lib/dpkg/status").read_text())
    containerd.start()
    for commands in OWN_APP:
        assert host.run("bash", "-euc", commands, cwd=clone, timeout=600).stdout.endswith("\nhello\n")


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
