"""The replicas behind one of the addresses given to `connect`."""

import math
import threading
import time
from functools import partial

from linalgd import _dns, _proxy
from linalgd._replica import Replica
from linalgd._settings import Settings
from linalgd._transport import Transport

_LOOK_UP_PAUSE = 5.0
_LOOK_UP_PAUSE_IN_TROUBLE = 1.0


class ReplicaGroup:
    """One replica, unless affinity needs to tell a DNS name's addresses apart.

    Until a look-up succeeds the name is one replica too, and gRPC reports why calls to it fail.
    """

    def __init__(self, address: str, settings: Settings, transport: Transport) -> None:
        alone = len(settings.addresses) == 1
        self.replicas = [Replica(address, transport, settings.files, alone)]
        # Through a proxy, it is the proxy that looks the name up.
        expanding = settings.affinity and not _proxy.proxy_for(address)
        self.name = _dns.parse(address) if expanding else None
        self.looked_up = -math.inf
        self._files = settings.files
        self._transport = transport
        self._looking = threading.Lock()
        self._failed = False

    def refresh(self, now: float) -> None:
        """Starts a look-up, if one is due. So an idle client does nothing."""
        if self.name is None:
            return
        trouble = self._failed or any(replica.avoided_since for replica in self.replicas)
        pause = _LOOK_UP_PAUSE_IN_TROUBLE if trouble else _LOOK_UP_PAUSE
        if now >= self.looked_up + pause and self._looking.acquire(blocking=False):
            try:
                self._transport.spawn(partial(self._look_up, self.name))
            except BaseException:
                self._looking.release()
                raise

    async def _look_up(self, name: _dns.Name) -> None:
        try:
            addresses = await self._transport.offload(partial(_dns.look_up, name))
            self._failed = not addresses
            if addresses:
                self._replace(addresses, authority=f"{name.host}:{name.port}")
        finally:
            self.looked_up = time.monotonic()
            self._looking.release()

    def _replace(self, addresses: list[str], authority: str) -> None:
        old = {replica.address: replica for replica in self.replicas}
        self.replicas = [
            old.pop(address)
            if address in old
            else Replica(address, self._transport, self._files, alone=False, authority=authority)
            for address in addresses
        ]
        for replica in old.values():
            replica.retire()
