"""Seeded sequences of concurrent Task calls, on a container and one exec of it, checked against a model of the states.

Each round sends a few calls at once. It passes if some order of them explains every reply. The steps that have no reply
of their own, such as the exit of a killed task, may be placed anywhere.
"""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from support.marks import one_engine
from support.protocols import ALREADY_EXISTS, FAILED_PRECONDITION, NOT_FOUND, RpcError
from support.tasks import CREATED, NATIVE, PAUSED, PROBE, RUNNING, STOPPED, json_any

pytestmark = one_engine

OK, GONE, LAUNCHING, NEVER_RAN = 0, "gone", "launching", "stopped without having run"
ENDED = {STOPPED, NEVER_RAN}
REFUSED = {FAILED_PRECONDITION, NOT_FOUND}
CALLS = {"State": 4, "Pids": 1, "Stats": 1, "Start": 4, "Pause": 3, "Resume": 3, "Kill": 1, "Delete": 2}
# With their weights. Those that end in Exec, but for Exec itself, are the same method with the exec's id.
EXEC_CALLS = {"Exec": 6, "StartExec": 8, "StateExec": 3, "KillExec": 3, "DeleteExec": 3}
MOVES = {("Start", CREATED): RUNNING, ("Pause", RUNNING): PAUSED, ("Resume", PAUSED): RUNNING}
TOPICS = {"Start": "start", "Pause": "paused", "Resume": "resumed", "Exec": "exec-added", "StartExec": "exec-started"}


class State(NamedTuple):
    status: int | str
    killed: bool = False  # A SIGKILL is on its way.
    exec: int | str = GONE
    exec_killed: bool = False

    @property
    def admits_execs(self):
        return self.status in (CREATED, RUNNING)

    @property
    def exec_is_live(self):
        return self.exec in (LAUNCHING, RUNNING)

    def with_exec(self, status):
        return self._replace(exec=status, exec_killed=False)


def only_if(condition, state):
    return {state} if condition else set()


def after_container_call(state, call, code, reported):
    status, killed = state.status, state.killed
    if call == "State":
        return only_if((code, reported) == (OK, status), state)
    if call in ("Pids", "Stats"):
        return only_if(code == OK, state)
    if call == "Kill":
        if code == OK:
            return only_if(status != STOPPED, state._replace(killed=True))
        return only_if(code == NOT_FOUND and (status == STOPPED or killed), state)
    if call == "Delete":
        return (
            only_if(code == OK, State(GONE))
            if status == STOPPED
            else only_if(status != CREATED and code in REFUSED, state)
        )
    if (call, status) in MOVES:
        if code == OK:
            return only_if(call != "Pause" or state.exec != LAUNCHING, state._replace(status=MOVES[call, status]))
        # A process that is dying may fail any move.
        return only_if(killed, state)
    return only_if(code in REFUSED, state)


def after_exec_call(state, call, code, reported):
    exec_is_dying = state.exec_killed or state.killed
    if call == "Exec":
        if state.exec != GONE:
            return only_if(code == ALREADY_EXISTS, state)
        if code == OK:
            return only_if(state.admits_execs, state.with_exec(CREATED))
        return only_if(code in REFUSED and not state.admits_execs, state)
    if state.exec == GONE:
        return only_if(code == NOT_FOUND, state)
    if call == "StateExec":
        running = PAUSED if state.status == PAUSED else RUNNING
        shown = {RUNNING: running, STOPPED: STOPPED}.get(state.exec, CREATED)
        return only_if((code, reported) == (OK, shown), state)
    if call == "KillExec":
        if code == OK:
            return only_if(state.exec_is_live, state._replace(exec_killed=True))
        if state.exec == CREATED:
            return only_if(code == FAILED_PRECONDITION, state)
        return only_if(code == NOT_FOUND and (state.exec in ENDED or exec_is_dying), state)
    if call == "DeleteExec":
        if code == OK:
            return only_if(state.exec in ENDED, state.with_exec(GONE))
        return only_if(code == FAILED_PRECONDITION and state.exec == RUNNING, state)
    if code == OK:
        return only_if(state.exec == LAUNCHING, state._replace(exec=RUNNING))
    can_start = state.exec == CREATED and state.admits_execs and not state.killed
    refused = only_if(code in REFUSED and not can_start, state)
    return refused | only_if(state.exec == LAUNCHING and exec_is_dying, state.with_exec(NEVER_RAN))


def after_call(state, call, reply):
    """The states that may follow."""
    if state.status == GONE:
        return only_if(reply[0] == NOT_FOUND, state)
    return (after_exec_call if call in EXEC_CALLS else after_container_call)(state, call, *reply)


def silent_steps(state, under_way):
    """What may happen between replies. Other calls can see the first steps of Delete and of an exec's Start."""
    if state.killed or ("Delete" in under_way and state.status == CREATED):
        # The exec ends first.
        yield state._replace(exec_killed=True) if state.exec_is_live else state._replace(status=STOPPED, killed=False)
    if state.exec == RUNNING and state.exec_killed:
        yield state.with_exec(STOPPED)
    if state.exec == CREATED and "StartExec" in under_way and state.admits_execs:
        yield state.with_exec(LAUNCHING)
    if state.exec == CREATED and ("DeleteExec" in under_way or ("Delete" in under_way and state.status == STOPPED)):
        yield state.with_exec(NEVER_RAN)
    if state.exec == LAUNCHING and "DeleteExec" in under_way:
        yield state._replace(exec_killed=True)


def with_silent_steps(states, under_way):
    while more := {new for state in states for new in silent_steps(state, under_way)} - states:
        states = states | more
    return states


def after_round(states, replies):
    possible = set()
    for order in itertools.permutations(replies):
        current = states
        for done, (call, reply) in enumerate(order):
            under_way = {name for name, (code, _) in order[done:] if code == OK or name == "StartExec"}
            current = {new for state in with_silent_steps(current, under_way) for new in after_call(state, call, reply)}
        possible |= with_silent_steps(current, set())
    return {state for state in possible if state.exec != LAUNCHING}


def send(task, call):
    method = call.removesuffix("Exec") or call
    fields = {"exec_id": "extra"} if call in EXEC_CALLS else {}
    fields |= {"Kill": {"signal": 9}, "Exec": {"spec": json_any("Process", task.spec["process"])}}.get(method, {})
    try:
        reply = getattr(task.api, method)(id=task.id, **fields)
    except RpcError as error:
        print(task.id, call, error)
        return call, (error.code, None)
    return call, (OK, reply.status if method == "State" else None)


def exercise(task, chance, opening):
    """`opening` are calls to make one by one, before the random ones."""
    task.create()
    states, history = {State(CREATED)}, []
    weights = CALLS | EXEC_CALLS
    with ThreadPoolExecutor(5) as pool:
        waiting = pool.submit(task.api.Wait, id=task.id)
        try:
            for number in range(40):
                calls = chance.choices(list(weights), list(weights.values()), k=chance.randint(1, 4))
                calls = opening[number : number + 1] or calls
                history.append(list(pool.map(lambda call: send(task, call), calls)))
                before, states = states, after_round(states, history[-1])
                assert states, f"from {before}, no order explains the last of {history}"
                if states == {State(GONE)}:
                    break
        finally:
            send(task, "Kill")
        # A Delete may overtake the Wait.
        assert waiting.exception().code == NOT_FOUND if waiting.exception() else waiting.result().exit_status == 137
    send(task, "Delete")
    return [call for replies in history for call, (code, _) in replies if code == OK]


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 40))])
def test_concurrent_calls_follow_the_model(tasks, seed):
    tasks.env["ASAN_OPTIONS"] = tasks.env["UBSAN_OPTIONS"] = tasks.env["TSAN_OPTIONS"] = (
        f"log_path={tasks.folder}/report"
    )
    keeper = tasks.idle(pod="p")
    bundles = [tasks.bundle(program, "idle", pod="p") for program in [PROBE] * 5 + [NATIVE]]
    with ThreadPoolExecutor(3) as pool:
        chances = [random.Random(f"{seed} {number}") for number in range(len(bundles))]
        openings = itertools.cycle([[], ["Exec"], ["Exec", "StartExec"]])
        succeeded = list(pool.map(exercise, bundles, chances, openings))
    for task, calls in zip(bundles, succeeded, strict=True):
        topics = tasks.events.topics(task.id)
        assert (topics[0], topics[-1]) == ("create", "delete")
        for call, topic in TOPICS.items():
            assert topics.count(topic) == calls.count(call), topics
        exits = [event.id for topic, event in tasks.events.of(task.id) if topic == "exit"]
        assert exits == ["extra"] * calls.count("StartExec") + [task.id] and topics[-2] == "exit", topics
    assert any("StartExec" in calls for calls in succeeded)
    keeper.kill()
    assert keeper.finish().returncode == 137
    tasks.close()
    assert [report.read_text() for report in tasks.folder.glob("report*")] == []


def test_the_model_rejects_what_no_order_explains():
    created = {State(CREATED)}
    assert not after_round(created, [("Start", (OK, None)), ("Start", (OK, None))])
    assert not after_round(created, [("State", (OK, STOPPED))])
    assert after_round(created, [("State", (OK, STOPPED)), ("Kill", (OK, None))]) == {State(STOPPED)}
    assert after_round(created, [("State", (OK, STOPPED)), ("Delete", (OK, None))]) == {State(GONE)}
    assert not after_round(created, [("Start", (OK, None)), ("Delete", (OK, None))])


def test_the_model_rejects_an_exec_that_no_order_explains():
    ok = OK, None
    added, running = {State(RUNNING, exec=CREATED)}, {State(RUNNING, exec=RUNNING)}
    assert after_round(added, [("StartExec", ok)]) == running
    assert not after_round(added, [("StartExec", ok), ("StartExec", ok)])
    assert not after_round(added, [("StartExec", (FAILED_PRECONDITION, None))])
    assert not after_round(added, [("KillExec", ok)])
    assert not after_round({State(PAUSED, exec=CREATED)}, [("StartExec", ok)])
    assert not after_round(running, [("DeleteExec", ok)])
    stopped = after_round(running, [("Kill", ok), ("State", (OK, STOPPED))])
    assert stopped == {State(STOPPED, exec=STOPPED)}
