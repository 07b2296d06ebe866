"""Gets a tensor to the replicas that repairs keep passing over.

Behind a balancer that takes strict turns, a repair reaches the replica after the one that missed,
so a lone caller can miss at the same replica for ever. A handle that keeps missing is therefore
sent with a run of calls before any miss. The runs double until one spans the replicas.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from linalgd._graph import Handle, Request
from linalgd._plan import Plan

_MOST_REPLICAS = 64  # So the longest run, and the most uses between two misses of one streak.


@dataclass
class _Streak:
    repairs: int = 0
    run_left: int = 0
    uses_since_repair: int = 0


class Spread:
    """One address's record of the handles that were lately repaired there."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._streaks: WeakKeyDictionary[Handle, _Streak] = WeakKeyDictionary()

    def note_repaired(self, handles: Iterable[Handle]) -> None:
        with self._lock:
            for handle in handles:
                streak = self._streaks.setdefault(handle, _Streak())
                streak.repairs += 1
                streak.uses_since_repair = 0
                # At 2, 4, 8 and so on, so that a store that is merely too small costs fewer than
                # two early uploads for each needed one.
                if streak.repairs > 1 and streak.repairs.bit_count() == 1:
                    streak.run_left = min(streak.repairs, _MOST_REPLICAS)

    def early_repair(self, request: Request, plan: Plan) -> Plan | None:
        """A plan to try ahead of `plan`, if one of its handles is in a run."""
        if not self._streaks:
            return None
        used = {handle for handle, _, _ in plan.by_id}
        with self._lock:
            restoring = {handle for handle in used if self._use(handle)}
        while restoring:
            early = Plan(request, restoring, keep_restored=True)
            # A replica that lacks a computed tensor may lack its ingredients too.
            ingredients = {handle for handle, _, _ in early.by_id if handle._origin} - used
            if not ingredients:
                return early
            restoring |= ingredients
        return None

    def _use(self, handle: Handle) -> bool:
        """Returns whether to send the tensor."""
        streak = self._streaks.get(handle)
        if streak is None:
            return False
        if streak.run_left:
            streak.run_left -= 1
            return True
        streak.uses_since_repair += 1
        if streak.uses_since_repair > _MOST_REPLICAS:
            del self._streaks[handle]
        return False
