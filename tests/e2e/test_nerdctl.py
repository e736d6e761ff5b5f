"""nerdctl, which sets up a container's network from OCI hooks and its log through a `binary://` program."""

import json

import pytest

from support.deps import need, runtime_name
from support.guests import guest
from support.images import wasm_image
from support.wait import wait_for

# Building nerdctl takes minutes.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def test_nerdctl_run(new_containerd, engine):
    containerd = new_containerd()
    host = containerd.host
    host.add_to_path(need("nerdctl") / "bin")
    containerd.start()
    image = containerd.load(wasm_image(guest("probe.c")))
    run = ["nerdctl", "run", "--pull=never", "--platform=wasip1/wasm", f"--runtime={runtime_name(engine)}"]

    def addresses():
        return sorted(path.name for path in host.path("/var/lib/cni/networks/bridge").glob("10.*"))

    done = host.run(*run, "--rm", "-i", image, "stdin", "exit", "3", input="piped\n", check=False)
    assert (done.returncode, done.stdout) == (3, "piped\n"), done.stderr

    host.run(*run, "--detach", "--name=app", image, "idle")
    wait_for(lambda: host.run("nerdctl", "logs", "app").stdout == "ready\n", "the guest's log")
    (details,) = json.loads(host.run("nerdctl", "container", "inspect", "app").stdout)
    address = details["NetworkSettings"]["IPAddress"]
    assert addresses() == [address]
    assert address in (host.proc(details["State"]["Pid"]) / "net/fib_trie").read_text()
    assert host.run("nerdctl", "exec", "app", "#health").stdout == "healthy\n"

    host.run("nerdctl", "stop", "--time=3600", "app")
    host.run("nerdctl", "rm", "app")
    assert addresses() == []
