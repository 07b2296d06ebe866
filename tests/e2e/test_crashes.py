"""The server is killed at each system call of a change to its data folder."""

import signal

import numpy as np
import pytest

from support.checks import metric_sum, outcome, wait_for_metrics
from support.data_folder import assert_durable
from support.disk_changes import CHANGES
from support.strace import WRITER, traced
from support.stub import Stub


def crash(server, folder, change, call):
    """Returns whether the change was acknowledged before the server died."""
    with Stub(server.address) as stub:
        change.prepare(stub)
        with traced(server, WRITER, folder.path, call.injection("signal=KILL")):
            reason, _ = outcome(change.make, stub)
            assert server.wait() == -signal.SIGKILL
    return reason == "OK"


def assert_recovered(stub, folder, change, acknowledged):
    """The change is whole or absent, and if absent it can be made again."""
    happened = acknowledged or set(stub.durable_ids()) == change.after.keys()
    held, other = (change.after, change.before) if happened else (change.before, change.after)
    assert_durable(stub, held, absent=other.keys() - held.keys())
    folder.assert_holds_only(held)
    if not happened:
        change.make(stub)
        assert_durable(stub, change.after)


def cases():
    """Dying at a call that changes no file leaves what dying at the next one does."""
    for name in CHANGES:
        yield pytest.param(name, "start-up", "changing")
        for sweeper in ("start-up", "another replica"):
            yield pytest.param(name, sweeper, "all", marks=pytest.mark.full)
    yield pytest.param("append", "another replica", "changing")


@pytest.mark.parametrize(("name", "sweeper", "which_calls"), list(cases()))
def test_nothing_is_lost_or_wrong_or_left_over(serve, folder, name, sweeper, which_calls):
    change = CHANGES[name]
    server, stub = serve(*folder.flags)
    survivor = serve(*folder.flags)[1] if sweeper == "another replica" else None
    calls = change.system_calls(server, stub, folder)
    bytes_after = metric_sum(server, "data_bytes")
    assert any(call.changes_a_file for call in calls), calls
    for call in calls:
        if which_calls == "changing" and not call.changes_a_file:
            continue
        print("Killing it at", call.line)
        acknowledged = crash(server, folder, change, call)
        if survivor:
            survivor.delete(survivor.put(np.int8([1]), durable=True), durable=True)
            assert_recovered(survivor, folder, change, acknowledged)
            survivor.empty_memory()
        server.restart()
        if not survivor:
            with Stub(server.address) as restarted:
                assert_recovered(restarted, folder, change, acknowledged)
        wait_for_metrics(server, data_bytes=bytes_after)


def synced(place):
    return lambda call: call.syncs and place in call.line


def changed(place):
    return lambda call: call.changes_a_file and place in call.line


WRITING = [synced("/linalgd.incoming-"), changed("/tensors/"), synced("/tensors>")]
STAGES = {
    "write": WRITING,
    "append": [synced("/children>"), changed("/children/"), synced("/children/"), *WRITING],
    "delete a parent": [changed("/parents/"), synced("/parents>"), synced("/tensors>")],
    "delete the last child": [changed("/tensors/"), synced("/tensors>"), changed("/parents/")],
}


@pytest.mark.parametrize("name", CHANGES)
def test_each_stage_of_a_change_is_synced_before_the_next(disk_server, disk, module_folder, name):
    """A kill leaves the page cache alone, so only this order guards against a loss of power."""
    calls = CHANGES[name].system_calls(disk_server, disk, module_folder)
    remaining = iter(calls)
    assert all(any(map(stage, remaining)) for stage in STAGES[name]), [call.line for call in calls]
