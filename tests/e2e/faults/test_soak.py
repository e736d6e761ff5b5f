"""Many tasks through a few long-lived shims."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import kernel
from support.leaks import descriptors
from support.marks import one_engine
from support.tasks import PROBE, counted
from support.wait import wait_for

PODS = 4


@one_engine
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("total", [40, pytest.param(10_000, marks=pytest.mark.slow)])
def test_no_exit_code_and_no_byte_is_lost(tasks, host, total):
    def serve(pod):
        chance = random.Random(pod)
        keeper = tasks.idle(pod=pod)
        shim, codes = keeper.shim_pid, {}

        def footprint():
            return len(descriptors(host, shim)), int(kernel.status(host.proc(shim))["RssAnon"].split()[0])

        for number in range(total // PODS):
            lines, code = chance.choice([0, 1, 100, 9000]), chance.randrange(256)
            task = tasks.bundle(PROBE, "count", str(lines), "warn", str(number), "exit", str(code), pod=pod)
            task.join(keeper)
            task.create()
            task.start()
            done = task.finish()
            assert (done.returncode, done.stdout, done.stderr) == (code, counted(lines), f"{number}\n")
            codes[task.id] = code
            tasks.forget(task)
            if number == 0:
                held, kibibytes = footprint()
        wait_for(lambda: footprint()[0] <= held + 2, lambda: f"the shim to close some of {descriptors(host, shim)}")
        assert footprint()[1] < kibibytes + 4096
        tasks.events.topics(task.id)
        return codes

    with ThreadPoolExecutor(PODS) as pool:
        expected = {id: code for codes in pool.map(serve, map(str, range(PODS))) for id, code in codes.items()}
    exits = [(event.container_id, event.exit_status) for topic, event in tasks.events.received if topic == "exit"]
    assert len(expected) == total and sorted(exits) == sorted(expected.items())
