"""Seeded runs of appends, branches, deletes, evictions and restarts, against a model in NumPy."""

from typing import NamedTuple

import numpy as np
import pytest

from support.cases import Case
from support.checks import assert_same_bits, metric_sum, outcome, wait_for_metrics
from support.data_folder import assert_durable
from support.ids import append_id, plain_id
from support.messages import KIB, one_step
from support.stub import Stub

WIDTH, MOST_ROWS = 32, 400  # 50 KiB, so that any one job fits the store.
STORE_BYTES = 512 * KIB


class Version(NamedTuple):
    array: np.ndarray
    base_rows: int

    @property
    def id(self):
        grown = len(self.array) > self.base_rows
        return append_id(self.array, self.base_rows) if grown else plain_id(self.array)


class Model:
    """A durable version must be there, a gone one must not, and any other may have been evicted."""

    def __init__(self, rng):
        self.rng = rng
        self.stub = None
        self.versions, self.durable, self.gone = [], {}, set()

    def put(self):
        array = self._rows(self.rng.integers(1, 200))
        self._send(Version(array, len(array)))

    def append(self):
        self._append_to(self.versions[-1])

    def branch(self):
        self._append_to(self._any())

    def send_again(self):
        self._send(self._any())

    def make_durable(self):
        version = self._any()
        if self._try(version, self.stub.put, version.id, durable=True) is not None:
            self.durable[version.id] = version.array

    def drop(self):
        version = self._any()
        self._try(version, self.stub.delete, version.id)
        if version.id not in self.durable:
            self.gone.add(version.id)

    def delete(self):
        version = self._any()
        self._try(version, self.stub.delete, version.id, durable=True)
        self.durable.pop(version.id, None)
        self.gone.add(version.id)

    def evict(self):
        self.stub.put(self.rng.integers(100, size=150 * KIB, dtype="int8"))

    def read(self):
        version = self._any()
        if (array := self._try(version, self.stub.get, version.id)) is not None:
            assert_same_bits(array, version.array)

    def search(self):
        version, queries = self._any(), self._rows(2)
        job = one_step("nearest", [queries, version.id], 2)
        if (arrays := self._try(version, self.stub.run, job)) is not None:
            Case("nearest", [queries, version.array], {"k": 1}, exact=True).check(arrays)

    def forget_memory(self):
        self.gone = {version.id for version in self.versions} - self.durable.keys()

    def _rows(self, count):
        return self.rng.integers(-9, 9, (count, WIDTH)).astype("float32")

    def _any(self):
        """Mostly a recent one, which is likelier to share its memory and its files."""
        return self.versions[-min(self.rng.geometric(0.15), len(self.versions))]

    def _try(self, version, call, *arguments, **options):
        reason, result = outcome(call, *arguments, **options)
        if version.id in self.durable:
            assert reason == "OK"
        elif version.id in self.gone:
            assert reason == "TENSOR_MISSING"
        else:
            assert reason in ("OK", "TENSOR_MISSING")
        return result

    def _append_to(self, parent):
        rows = self._rows(self.rng.integers(1, 30))
        child = Version(np.vstack([parent.array, rows]), parent.base_rows)
        if len(child.array) > MOST_ROWS:
            self.put()
            return
        durable = bool(self.rng.integers(2))
        if resident := self._try(parent, self.stub.append, parent.id, rows, durable=durable):
            self._record(child, resident, durable)
        else:
            self._send(child)

    def _send(self, version):
        """As a repair does: the base, and one tail."""
        base, tail = np.split(version.array, [version.base_rows])
        durable = bool(self.rng.integers(2))
        if len(tail):
            self._record(version, self.stub.append(base, tail, durable=durable), durable)
        else:
            self._record(version, self.stub.put(base, durable=durable), durable)

    def _record(self, version, resident, durable):
        assert resident == version.id
        self.versions.append(version)
        self.gone.discard(resident)
        if durable:
            self.durable[resident] = version.array


WEIGHTS = {
    Model.put: 1,
    Model.append: 6,
    Model.branch: 4,
    Model.send_again: 1,
    Model.make_durable: 1,
    Model.drop: 2,
    Model.delete: 3,
    Model.evict: 2,
    Model.read: 5,
    Model.search: 2,
}
ACTIONS = [action for action, weight in WEIGHTS.items() for _ in range(weight)]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(2, 40))]
)
def test_nothing_is_lost_and_no_answer_is_wrong(serve, folder, seed):
    server, _ = serve(*folder.flags, "--store-bytes", STORE_BYTES)
    model = Model(np.random.default_rng(seed))
    for _ in range(3):
        with Stub(server.address) as model.stub:
            model.put()
            for action in model.rng.choice(ACTIONS, 250):
                action(model)
        assert metric_sum(server, "store_evictions_total") > 0
        assert metric_sum(server, "store_bytes") <= STORE_BYTES
        folder.assert_holds_only(model.durable)
        server.restart()
        model.forget_memory()
    with Stub(server.address) as stub:
        assert_durable(stub, model.durable, absent=model.gone)
        for resident in model.durable:
            stub.delete(resident, durable=True)
    folder.assert_holds_only([])
    wait_for_metrics(server, store_bytes=0, queue_bytes=0)
