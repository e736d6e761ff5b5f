"""No exec follows the jail, so a profile has to apply at once, to every thread."""

from pathlib import Path

import pytest

from support.guests import guest
from support.images import rootfs_image

pytestmark = [pytest.mark.kernel, pytest.mark.one_engine]

PROFILE = """profile wherry-test flags=(attach_disconnected,mediate_deleted) {
  file,
  signal,
  unix,
  deny /secret r,
}"""
RUNTIME_DEFAULT = 0


@pytest.fixture
def image():
    return rootfs_image({"app.wasm": guest("probe.c"), "secret": "hidden", "public": "shown"})


def labels(pid):
    return {(thread / "attr/current").read_text().strip() for thread in Path(f"/proc/{pid}/task").iterdir()}


@pytest.mark.parametrize("privileges", [[], ["--allow-new-privs"]], ids=["no_new_privs", "new_privs"])
def test_profile_confines_the_guest_and_its_execs(ctr, host, image, privileges):
    host.run("apparmor_parser", "--replace", "--skip-cache", input=PROFILE)
    flags = ["--apparmor-profile=wherry-test", *privileges]
    running = ctr.start(image, "/app.wasm", "idle", flags=flags)
    running.wait_for_output("ready")
    assert labels(running.pid) == {"wherry-test (enforce)"}
    command = ["/app.wasm", "cat", "/public", "cat", "/secret"]
    done = ctr("tasks", "exec", "--exec-id=reader", running.id, *command, check=False)
    assert (done.stdout, done.stderr) == ("shown", "/secret: Permission denied\n")
    running.kill()
    assert running.wait() == 143


def test_containerds_default_profile(cri, image):
    context = {"security_context": {"apparmor": {"profile_type": RUNTIME_DEFAULT}}}
    container = cri.start(cri.run_pod(), image, "/app.wasm", "idle", linux=context)
    cri.wait_for_log(container, "ready")
    assert labels(cri.pid(container)) == {"cri-containerd.apparmor.d (enforce)"}
    assert cri.exec(container, "#health").stdout == b"healthy\n"
    cri.runtime.StopContainer(container_id=container, timeout=3600)
    assert cri.status(container).exit_code == 143


def test_unknown_profile_refuses_the_container(ctr, image):
    done = ctr.run(image, "/app.wasm", flags=["--apparmor-profile=no-such-profile"])
    assert (done.returncode, done.stdout) == (1, "")
    assert "no-such-profile" in done.stderr
