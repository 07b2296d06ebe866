"""Two replicas share one data folder, and nothing else."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.checks import assert_same_bits, metric_sum, outcome, wait_for_metrics
from support.data_folder import assert_durable
from support.ids import append_id, plain_id
from support.server import Server, wait_until
from support.stub import Stub

X = np.arange(24, dtype="float32").reshape(8, 3)


@pytest.fixture(scope="module")
def other_server(module_folder):
    with Server(*module_folder.flags) as running:
        yield running


@pytest.fixture
def other(other_server, disk):
    with Stub(other_server.address) as connected:
        yield connected


def wait_until_gone(stub, resident):
    wait_until(lambda: outcome(stub.get, resident)[0] == "TENSOR_MISSING", "the deletion")


def test_a_bare_id_works_on_a_replica_that_has_just_missed_it(disk, other):
    assert outcome(other.get, plain_id(X))[0] == "TENSOR_MISSING"
    base = disk.put(X, durable=True)
    child = other.append(base, -X, durable=True)
    assert_same_bits(disk.get(child), np.vstack([X, -X]))


def test_a_deletion_reaches_the_replicas_that_read_or_wrote_the_tensor(disk, other):
    read, written, spared = (x + 100 for x in (X, 2 * X, 3 * X))
    other.get(disk.put(read, durable=True))
    for x in (written, spared):
        other.put(x, durable=True)
    for x in (read, written):
        disk.delete(plain_id(x), durable=True)
        wait_until_gone(other, plain_id(x))
    assert plain_id(spared) in other.resident_ids()


def test_a_replica_does_not_trust_its_memory_of_what_is_on_disk(disk, other):
    """Each write comes before the writer can have heard of the other's deletion."""
    for x in (X + 200 + k for k in range(10)):
        base = disk.put(x, durable=True)
        other.delete(base, durable=True)
        disk.put(x, durable=True)
        assert_same_bits(other.get(base), x)

        other.delete(base, durable=True)
        child = disk.append(x, X, durable=True)
        assert_same_bits(other.get(child), np.vstack([x, X]))


def churn(stub, seed, shared):
    """Writes and deletes versions that others do too. Returns its own branches, which must last."""
    rng, own = np.random.default_rng(seed), {}
    ids = list(shared)
    for turn in range(60):
        resident = ids[rng.integers(len(ids))]
        array = shared[resident]
        match rng.integers(4):
            case 0 if resident == ids[0]:
                reason, _ = outcome(stub.put, array, durable=True)
            case 0:
                reason, _ = outcome(stub.append, shared[ids[0]], array[2:], durable=True)
            case 1:
                reason, _ = outcome(stub.delete, resident, durable=True)
            case 2:
                row = np.float32([[seed, turn, -1]])
                reason, branch = outcome(stub.append, resident, row, durable=True)
                if branch:
                    own[branch] = np.vstack([array, row])
            case _:
                outcome(stub.delete, resident)
                reason, found = outcome(stub.get, resident)
                assert found is None or found.tobytes() == array.tobytes()
        assert reason in ("OK", "TENSOR_MISSING")
    return own


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 20))]
)
def test_both_write_and_delete_at_once(disk_server, disk, other_server, other, module_folder, seed):
    shared = {plain_id(X[:2]): X[:2]} | {append_id(X[:rows], 2): X[:rows] for rows in (4, 6, 8)}
    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(churn, (disk, other)[k % 2], 4 * seed + k, shared) for k in range(4)]
        own = {branch: array for run in runs for branch, array in run.result().items()}
    assert own
    expected = own | {key: shared[key] for key in shared.keys() & disk.durable_ids()}
    for stub in (disk, other):
        assert_durable(stub, expected)
    module_folder.assert_holds_only(expected)
    last = disk.put(-X, durable=True)
    wait_for_metrics(other_server, data_bytes=metric_sum(disk_server, "data_bytes"))
    assert_same_bits(other.get(last), -X)
