"""Which replica a call goes to."""

import itertools
import math
import time
from collections.abc import Sequence

from linalgd._affinity import preference
from linalgd._replica import Replica
from linalgd._replica_group import ReplicaGroup
from linalgd._settings import Settings
from linalgd._transport import Transport

_LONGEST_WAIT = 1.0  # A probe that takes longer holds up no more calls.
_POLL_SECONDS = 0.001
# A replica with this many of a route's calls has full batches, so further ones spill to the next.
_BUSY_CALLS = 8


class Balancer:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self.handshake = settings.handshake
        self.addresses = settings.addresses
        self._groups = [ReplicaGroup(address, settings, transport) for address in self.addresses]
        self._names = [group for group in self._groups if group.name]
        self._transport = transport
        self._turns = itertools.count()

    @property
    def replicas(self) -> list[Replica]:
        return [replica for group in self._groups for replica in group.replicas]

    async def pick(
        self, deadline: float, tried: Sequence[Replica] = (), route: str | None = None
    ) -> Replica:
        """Chooses among the ready replicas by route or else in turn, and prefers the untried."""
        if self._names:
            await self._wait_for_names(deadline)
        if ready := self._ready() or await self._wait_for(1, deadline):
            ready = [replica for replica in ready if replica not in tried] or ready
            return _by_route(ready, route) if route else ready[next(self._turns) % len(ready)]
        untried = [replica for replica in self.replicas if replica not in tried] or self.replicas
        # The one that was well most lately is the least likely to be frozen.
        return max(untried, key=lambda replica: replica.avoided_since or deadline)

    def has_untried(self, tried: Sequence[Replica]) -> bool:
        return any(replica not in tried for replica in self._ready() or self.replicas)

    async def all_up(self, deadline: float) -> list[Replica]:
        """Leaves out the replicas that still answer no probe, unless none does."""
        await self._wait_for_names(deadline)
        await self._wait_for(len(self.replicas), deadline)
        up = [replica for replica in self.replicas if replica.avoided_since is None]
        return up or self.replicas

    def _ready(self) -> list[Replica]:
        self._transport.check_usable()
        now = time.monotonic()
        return [r for group in self._groups for r in group.replicas if r.is_ready(now)]

    async def _wait_for_names(self, deadline: float) -> None:
        """Starts the look-ups that are due, and waits a while for each name's first."""
        self._transport.check_usable()
        start = time.monotonic()
        end = start + min((deadline - start) / 2, _LONGEST_WAIT)
        for group in self._names:
            group.refresh(start)
        while any(group.looked_up == -math.inf for group in self._names) and time.monotonic() < end:
            await self._transport.sleep(_POLL_SECONDS)

    async def _wait_for(self, count: int, deadline: float) -> list[Replica]:
        """Waits for probes until `count` replicas are ready, for at most half of the time left."""
        start = time.monotonic()
        end = start + min((deadline - start) / 2, _LONGEST_WAIT)
        while len(ready := self._ready()) < count:
            now = time.monotonic()
            starts = filter(None, [replica.probing_since for replica in self.replicas])
            if now >= end or all(now >= since + _LONGEST_WAIT for since in starts):
                break
            await self._transport.sleep(_POLL_SECONDS)
        return ready


def _by_route(ready: list[Replica], route: str) -> Replica:
    ranked = sorted(ready, key=lambda replica: preference(route, replica.address), reverse=True)
    for replica in ranked:
        if replica.calls_in_flight(route) < _BUSY_CALLS:
            return replica
    return min(ranked, key=lambda replica: replica.calls_in_flight(route))
