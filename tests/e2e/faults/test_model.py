"""Seeded sequences of concurrent Task calls, checked against a model of the states.

Each round sends a few calls at once. It passes if some order of them, with the exit of a killed task placed anywhere,
explains every reply.
"""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.marks import one_engine
from support.protocols import FAILED_PRECONDITION, NOT_FOUND, RpcError
from support.tasks import CREATED, NATIVE, PAUSED, PROBE, RUNNING, STOPPED

pytestmark = one_engine

OK, GONE = 0, "gone"
# Deleting a task that never started takes two steps, and other calls can see it stopped between them.
STOP_FOR_DELETE = "the first step of Delete"
REFUSED = {FAILED_PRECONDITION, NOT_FOUND}
CALLS = {"State": 4, "Pids": 1, "Stats": 1, "Start": 4, "Pause": 3, "Resume": 3, "Kill": 1, "Delete": 2}
MOVES = {("Start", CREATED): RUNNING, ("Pause", RUNNING): PAUSED, ("Resume", PAUSED): RUNNING}


def after_call(state, call, reply):
    """The states that may follow. A state is a status, and whether a SIGKILL is on its way."""
    status, killed = state
    code, reported = reply
    if call == STOP_FOR_DELETE:
        return {(STOPPED, False) if status == CREATED else state}
    if status == GONE:
        return {state} if code == NOT_FOUND else set()
    if call == "State":
        return {state} if (code, reported) == (OK, status) else set()
    if call in ("Pids", "Stats"):
        return {state} if code == OK else set()
    if call == "Kill":
        if code == OK:
            return set() if status == STOPPED else {(status, True)}
        return {state} if code == NOT_FOUND and (status == STOPPED or killed) else set()
    if call == "Delete":
        allowed = status in (CREATED, STOPPED)
        return {(GONE, False)} if allowed and code == OK else {state} if not allowed and code in REFUSED else set()
    if (call, status) in MOVES:
        if code == OK:
            return {(MOVES[call, status], killed)}
        # A process that is dying may fail any move.
        return {state} if killed else set()
    return {state} if code in REFUSED else set()


def with_exits(states):
    return states | {(STOPPED, False) for _, killed in states if killed}


def after_round(states, replies):
    possible = set()
    first_steps = [(STOP_FOR_DELETE, reply) for call, reply in replies if call == "Delete" and reply[0] == OK]
    for order in itertools.permutations([*replies, *first_steps]):
        current = with_exits(states)
        for call, reply in order:
            current = with_exits({new for state in current for new in after_call(state, call, reply)})
        possible |= current
    return possible


def send(task, call):
    try:
        reply = getattr(task.api, call)(id=task.id, **({"signal": 9} if call == "Kill" else {}))
    except RpcError as error:
        print(task.id, call, error)
        return call, (error.code, None)
    return call, (OK, reply.status if call == "State" else None)


def exercise(task, chance):
    task.create()
    states, history = {(CREATED, False)}, []
    with ThreadPoolExecutor(5) as pool:
        waiting = pool.submit(task.api.Wait, id=task.id)
        try:
            for _ in range(25):
                calls = chance.choices(list(CALLS), list(CALLS.values()), k=chance.randint(1, 4))
                history.append(list(pool.map(lambda call: send(task, call), calls)))
                before, states = states, after_round(states, history[-1])
                assert states, f"from {before}, no order explains the last of {history}"
                if states == {(GONE, False)}:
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
        succeeded = list(pool.map(exercise, bundles, chances))
    for task, calls in zip(bundles, succeeded, strict=True):
        topics = tasks.events.topics(task.id)
        assert (topics[0], topics[-1]) == ("create", "delete")
        for call, topic in ("Start", "start"), ("Pause", "paused"), ("Resume", "resumed"):
            assert topics.count(topic) == calls.count(call), topics
        if "start" in topics:
            assert topics.count("exit") == 1 and topics[-2] == "exit", topics
    keeper.kill()
    assert keeper.finish().returncode == 137
    tasks.close()
    assert [report.read_text() for report in tasks.folder.glob("report*")] == []


def test_the_model_rejects_what_no_order_explains():
    created = {(CREATED, False)}
    assert not after_round(created, [("Start", (OK, None)), ("Start", (OK, None))])
    assert not after_round(created, [("State", (OK, STOPPED))])
    assert after_round(created, [("State", (OK, STOPPED)), ("Kill", (OK, None))]) == {(STOPPED, False)}
    assert after_round(created, [("State", (OK, STOPPED)), ("Delete", (OK, None))]) == {(GONE, False)}
    assert not after_round(created, [("Start", (OK, None)), ("Delete", (OK, None))])
