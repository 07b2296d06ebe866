"""Each kind of change to a data folder, for the tests that interrupt one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from support.ids import append_id, plain_id
from support.strace import WRITER, traced

_X = np.arange(60, dtype="float32").reshape(20, 3)
_BYSTANDER = np.arange(5)
_BASE, _CHILD, _GRANDCHILD = plain_id(_X[:8]), append_id(_X[:12], 8), append_id(_X, 8)
_ARRAYS = {plain_id(_BYSTANDER): _BYSTANDER, _BASE: _X[:8], _CHILD: _X[:12], _GRANDCHILD: _X}


def _with_bystander(*ids):
    return {tensor_id: _ARRAYS[tensor_id] for tensor_id in (plain_id(_BYSTANDER), *ids)}


class Change(NamedTuple):
    make: Callable  # Takes a stub.
    before: dict  # The durable arrays, by id.
    after: dict

    def prepare(self, stub):
        """Brings the folder to `before`, from any sound state."""
        for tensor_id in stub.durable_ids():
            stub.delete(tensor_id, durable=True)
        stub.put(_BYSTANDER, durable=True)
        if _CHILD in self.before:
            stub.append(stub.put(_X[:8], durable=True), _X[8:12], durable=True)
            if _BASE not in self.before:
                stub.delete(_BASE, durable=True)

    def system_calls(self, server, stub, folder):
        """Makes the change once, undisturbed, to see which calls it takes."""
        self.prepare(stub)
        with traced(server, WRITER, folder.path) as calls:
            self.make(stub)
            return calls()


CHANGES = {
    "write": Change(
        lambda stub: stub.put(_X[:8], durable=True), _with_bystander(), _with_bystander(_BASE)
    ),
    "append": Change(
        lambda stub: stub.append(_CHILD, _X[12:], durable=True),
        _with_bystander(_BASE, _CHILD),
        _with_bystander(_BASE, _CHILD, _GRANDCHILD),
    ),
    "delete a parent": Change(
        lambda stub: stub.delete(_BASE, durable=True),
        _with_bystander(_BASE, _CHILD),
        _with_bystander(_CHILD),
    ),
    "delete the last child": Change(
        lambda stub: stub.delete(_CHILD, durable=True), _with_bystander(_CHILD), _with_bystander()
    ),
}
