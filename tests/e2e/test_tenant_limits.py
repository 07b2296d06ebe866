"""What one tenant may take of the store, the data folder and the queue."""

import itertools
from contextlib import ExitStack

import numpy as np
import pytest

from support.checks import (
    assert_error,
    assert_same_bits,
    assert_serving,
    outcome,
    refusal,
    wait_for_idle,
)
from support.ids import plain_id
from support.messages import KIB, MIB
from support.server import wait_until
from support.teams import SMALL, Teams, activity, hold, release, usage

UNIT = 64 * KIB
FILE = UNIT + 4 * KIB  # A unit's file has a header, and counts in whole pages.

_numbers = itertools.count()


def units(count=1):
    return np.full(count * UNIT // 8, next(_numbers), "int64")


def fill(stub, count):
    return [stub.put(units()) for _ in range(count)]


@pytest.fixture(scope="module")
def shared_teams(tmp_path_factory):
    holders = {
        "search": f"name=search store={4 * UNIT}",
        "training": "name=training weight=3",
        "ranking": "name=ranking",
        "root": "admin",
    }
    flags = ("--store-bytes", 12 * UNIT, "--queue-jobs", 24, "--queue-bytes", "12MiB")
    with Teams(tmp_path_factory.mktemp("limits"), holders, *flags) as teams:
        yield teams


@pytest.fixture
def teams(shared_teams):
    """Its store has 8 units beside the reserve. A weight is worth 4 queued jobs and 2 MiB."""
    wait_for_idle(shared_teams.server)
    for holder in ("search", "training", "ranking"):
        shared_teams[holder].empty_memory()
    return shared_teams


def test_nobody_else_evicts_within_a_reserve(teams):
    corpus = fill(teams["search"], 4)
    fill(teams["training"], 20)
    teams["ranking"].put(units(8))
    assert teams["search"].resident_ids() == sorted(corpus)


def test_an_unused_reserve_is_not_lent(teams):
    assert_error(refusal(teams["training"].put, units(9)), "TOO_LARGE", "reserves")
    kept = fill(teams["training"], 12)
    assert teams["training"].resident_ids() == sorted(kept[-8:])


def test_past_its_reserve_a_tenant_evicts_its_own_least_recently_used(teams):
    others, search = fill(teams["training"], 2), teams["search"]
    first = fill(search, 4)
    search.get(first[0])
    later = fill(search, 2)
    assert search.resident_ids() == sorted([first[0], first[3], *later])
    assert teams["training"].resident_ids() == sorted(others)
    info = usage(search, "search")
    assert (info.store_bytes, info.store_limit) == (4 * UNIT, 4 * UNIT)


def test_a_tensor_beyond_the_reserve_is_refused_and_evicts_nothing(teams):
    kept = fill(teams["search"], 1)
    assert_error(refusal(teams["search"].put, units(5)), "TOO_LARGE", "store=", 4 * UNIT)
    assert teams["search"].resident_ids() == kept


def test_without_reserves_the_fullest_for_its_weight_gives_way(teams):
    light = fill(teams["ranking"], 8)
    heavy = fill(teams["training"], 20)
    assert teams["ranking"].resident_ids() == sorted(light[-2:])
    assert teams["training"].resident_ids() == sorted(heavy[-6:])
    fill(teams["ranking"], 20)
    assert teams["training"].resident_ids() == sorted(heavy[-6:])


def flood(stack, stub, size):
    """Holds jobs on one stream after another until a new stream's first is refused."""
    for _ in range(24):
        stream = stack.enter_context(stub.stream())
        if error := hold(stream, 1, size):
            return error
    raise AssertionError("the flood was never refused")


@pytest.mark.parametrize(("size", "fitting"), [(1, 4), (600 * KIB, 3)], ids=["jobs", "bytes"])
def test_a_flood_fills_only_its_tenants_share_of_the_queue(teams, size, fitting):
    before = usage(teams["root"], "ranking").jobs_turned_away
    with ExitStack() as stack:
        assert_error(flood(stack, teams["ranking"], size), "QUEUE_FULL", "tenant's share")
        assert usage(teams["root"], "ranking").jobs_turned_away == before + 1
        flood(stack, teams["training"], size)
        admitted = {t.name: t.jobs_admitted for t in activity(teams["root"]).tenants}
        assert admitted["ranking"] == fitting
        assert admitted["training"] in (3 * fitting, 3 * fitting + 1)
        assert_serving(teams["search"])
        assert teams["root"].run(SMALL)[0].tolist() == [1]


def test_a_large_job_gets_in_beside_steady_callers(serve):
    _, stub = serve("--queue-bytes", "8MiB")
    with ExitStack() as stack:
        large, *steady = (stack.enter_context(stub.stream()) for _ in range(7))
        holding = [hold(stream, 1, MIB) is None for stream in steady]
        assert all(holding)
        assert_error(hold(large, 1, 5 * MIB), "QUEUE_FULL")
        turns = itertools.cycle(range(len(steady)))

        # Each caller in turn ends its job and at once sends another, so room never frees itself.
        def gets_in():
            k = next(turns)
            if holding[k]:
                assert release(steady[k], 1, MIB).reason == "OK"
            holding[k] = hold(steady[k], 1, MIB) is None
            return hold(large, 1, 5 * MIB) is None

        wait_until(gets_in, "the large job to be admitted")
        assert release(large, 1, 5 * MIB).arrays[0] == 0
        assert hold(steady[holding.index(False)], 1, MIB) is None


def test_disk_limits_count_the_whole_folder_and_outlast_a_restart(tmp_path, folder):
    holders = {"search": f"name=search disk={3 * FILE}", "training": "name=training"}
    flags = (*folder.flags, "--data-bytes", 5 * FILE)
    with Teams(tmp_path, holders, *flags) as one, Teams(tmp_path, holders, *flags) as two:
        corpus = [units() for _ in range(3)]
        for replica, x in zip((one, two, one), corpus, strict=True):
            replica["search"].put(x, durable=True)
        for replica in (one, two):
            assert_error(refusal(replica["search"].put, units(), True), "DISK_FULL", "disk=")
        assert two["search"].put(corpus[0], durable=True) == plain_id(corpus[0])

        # Another's copy of the same tensor takes room of its own.
        for replica, x in zip((one, two), corpus, strict=False):
            replica["training"].put(x, durable=True)
        error = refusal(one["training"].put, corpus[2], True)
        assert_error(error, "DISK_FULL", "--data-bytes")
        assert error.message == refusal(one["training"].put, units(), True).message
        assert str(3 * FILE) not in error.message

        one.restart()
        info = usage(one["search"], "search")
        assert (info.store_bytes, info.disk_bytes, info.disk_limit) == (0, 3 * FILE, 3 * FILE)
        assert_error(refusal(one["search"].put, units(), True), "DISK_FULL", "disk=")
        assert_error(refusal(one["training"].get, plain_id(corpus[2])), "TENSOR_MISSING")
        for x in corpus:
            assert_same_bits(one["search"].get(plain_id(x)), x)

        two["search"].delete(plain_id(corpus[0]), durable=True)
        one["training"].put(units(), durable=True)
        assert_error(refusal(one["search"].put, units(), True), "DISK_FULL", "--data-bytes")
        wait_until(
            lambda: outcome(one["search"].get, plain_id(corpus[0]))[0] == "TENSOR_MISSING",
            "the other replica to drop the deleted tensor",
        )
        assert_same_bits(one["training"].get(plain_id(corpus[0])), corpus[0])
