"""Decides which missing tensors a call restores, so that each id has one repair at a time."""

import threading
from concurrent.futures import Future

from linalgd._errors import Error
from linalgd._graph import Handle
from linalgd._plan import Plan

# In a store too small for its users, other calls' repairs could be undone for ever.
_MAX_SECOND_LOOKS = 8
_MAX_REFUSALS = 3


def restorable(plan: Plan, error: Error) -> list[tuple[Handle, str, int]]:
    """The entries of `plan.by_id` whose repair would cure the error. Empty if no repair would."""
    if error.reason not in ("TENSOR_MISSING", "TENSOR_CORRUPT", "NO_DATA_DIR"):
        return []
    lost = [entry for entry in plan.by_id if entry[1] in error.missing]
    whole = {id for _, id, _ in lost} == set(error.missing)
    return lost if whole and all(handle._origin is not None for handle, _, _ in lost) else []


class Claims:
    """The ids that a client's calls are restoring, each with a future for the end of the repair."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.by_id: dict[str, Future[None]] = {}


class Repair:
    """One call's repairs. They accumulate, since each attempt may reach another replica."""

    def __init__(self, claims: Claims) -> None:
        self._claims = claims
        self._claimed: set[str] = set()
        self._second_looks = 0
        self._refusals = 0
        self.handles: list[Handle] = []
        self.restored_apart: set[Handle] = set()  # In jobs of their own, which is tried once.
        self.keeping = True

    def extend(self, missing: list[tuple[Handle, str, int]]) -> Future[None] | None:
        """Takes on what `restorable` found, or returns another call's repair to wait for."""
        ids = {id for _, id, _ in missing}
        claims = self._claims
        with claims.lock:
            ids -= self._claimed
            other = next((claims.by_id[id] for id in ids if id in claims.by_id), None)
            if other is None:
                # The refusal may have crossed a repair that has just ended.
                outdated = any(handle._repairs != repairs for handle, _, repairs in missing)
                if outdated and self._second_looks < _MAX_SECOND_LOOKS:
                    self._second_looks += 1
                else:
                    claims.by_id.update({id: Future() for id in ids})
                    self._claimed |= ids
                    self.handles += [handle for handle, _, _ in missing]
                return None
        self.release()  # Two calls that waited while holding claims could wait for each other.
        return other

    def note_full(self) -> None:
        """If the store keeps having no room, the job can still run on inline tensors."""
        self._refusals += 1
        self.keeping &= self._refusals < _MAX_REFUSALS

    def release(self) -> None:
        with self._claims.lock:
            ended = [self._claims.by_id.pop(id) for id in self._claimed]
        self._claimed = set()
        self.handles = []
        for future in ended:
            future.set_result(None)
