"""Which replica a call goes to."""

import itertools
import time
from collections.abc import Sequence

from linalgd._replica import Replica
from linalgd._settings import Settings
from linalgd._transport import Transport

_LONGEST_WAIT = 1.0  # A probe that takes longer holds up no more calls.
_POLL_SECONDS = 0.001


class Balancer:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self.handshake = settings.handshake
        alone = len(settings.addresses) == 1
        self.replicas = [
            Replica(address, transport, settings.files, alone) for address in settings.addresses
        ]
        self._transport = transport
        self._turns = itertools.count()

    async def pick(self, deadline: float, tried: Sequence[Replica] = ()) -> Replica:
        """Takes turns among the ready replicas, and prefers those not yet tried."""
        if ready := self._ready() or await self._wait_for(1, deadline):
            ready = [replica for replica in ready if replica not in tried] or ready
            return ready[next(self._turns) % len(ready)]
        untried = [replica for replica in self.replicas if replica not in tried] or self.replicas
        # The one that was well most lately is the least likely to be frozen.
        return max(untried, key=lambda replica: replica.avoided_since or deadline)

    def has_untried(self, tried: Sequence[Replica]) -> bool:
        return any(replica not in tried for replica in self._ready() or self.replicas)

    async def all_up(self, deadline: float) -> list[Replica]:
        """Leaves out the replicas that still answer no probe, unless none does."""
        await self._wait_for(len(self.replicas), deadline)
        up = [replica for replica in self.replicas if replica.avoided_since is None]
        return up or self.replicas

    def _ready(self) -> list[Replica]:
        self._transport.check_usable()
        now = time.monotonic()
        return [replica for replica in self.replicas if replica.is_ready(now)]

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
