"""Whether and when a call is tried again."""

import logging
import random
import time

from linalgd import _errors, _proxy
from linalgd._balancer import Balancer
from linalgd._errors import Error
from linalgd._replica import Replica, is_down

_FIRST_DELAY = 0.005
_LONGEST_DELAY = 0.5
_WARN_AFTER_SECONDS = 3.0
# A later attempt could only expire, and would hide why the earlier ones failed.
_SHORTEST_ATTEMPT = 0.02
_DEVICE_LOST_RETRIES = 2

_log = logging.getLogger("linalgd")
_jitter = random.SystemRandom()  # Leaves the application's seeded sequence alone.


class Retries:
    """One call's attempts. Each ready replica gets one, then it backs off and starts over.

    A call that is `searching` asks the other replicas for a tensor that it cannot restore.
    """

    def __init__(self, balancer: Balancer, deadline: float, searching: bool = False) -> None:
        self._balancer = balancer
        self._deadline = deadline
        self._searching = searching
        self._lacking: list[Replica] = []
        self.tried: list[Replica] = []
        self._delay = _FIRST_DELAY
        self._devices_lost = 0
        self._hopeless: set[Replica] = set()
        self._warn_at = time.monotonic() + _WARN_AFTER_SECONDS

    def after(self, error: Error, replica: Replica) -> tuple[float, Error | None]:
        """Returns the seconds to wait, and the error to raise then if no attempt is to follow."""
        self._devices_lost += error.reason == "DEVICE_LOST"
        retryable = error.code == "UNAVAILABLE" or is_down(error)
        if self._searching and error.reason == "TENSOR_MISSING":
            self._lacking.append(replica)
            retryable = self._balancer.has_untried(self._lacking)
        if not retryable or self._devices_lost > _DEVICE_LOST_RETRIES:
            return 0, error
        now = time.monotonic()
        if error.reason == "UNREACHABLE":
            error = self._explain(error, replica)
            if self._hopeless.issuperset(self._balancer.replicas):
                return 0, error
        self.tried.append(replica)
        if self._balancer.has_untried(self.tried):
            return 0, None

        if error.reason == "UNREACHABLE" and now > self._warn_at:
            self._warn_at = self._deadline
            _log.warning("%s; trying for another %.0f s", error.message, self._deadline - now)
        delay = self._delay * _jitter.uniform(0.5, 1)
        self._delay = min(2 * self._delay, _LONGEST_DELAY)
        if now + delay + _SHORTEST_ATTEMPT > self._deadline:
            return max(self._deadline - now, 0), error
        self.tried = list(self._lacking)
        return delay, None

    def _explain(self, error: Error, replica: Replica) -> Error:
        if cause := self._balancer.handshake.explain(error.message):
            if cause.certain:
                self._hopeless.add(replica)
            return _errors.unreachable(f"{cause.text} ({error.message})")
        addresses = self._balancer.addresses
        if any(map(_proxy.proxy_for, addresses)):
            advice = "and that the proxy can reach it, or list the host in no_proxy"
        else:
            advice = "or start one with `linalgd`"
        return _errors.unreachable(
            f"no server answers at {','.join(map(_proxy.describe, addresses))}: "
            f"check the address and any TLS settings, {advice} ({error.message})"
        )
