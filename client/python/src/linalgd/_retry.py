"""Which replica a call goes to, and whether and when it is tried again."""

import itertools
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from linalgd import _errors, _wire
from linalgd._errors import Error
from linalgd._handshake import Handshake
from linalgd._spread import Spread

_FIRST_DELAY = 0.005
_LONGEST_DELAY = 0.5
_AVOID_SECONDS = 0.25  # How long other calls pass over a replica that is down.
_WARN_AFTER_SECONDS = 3.0
# A later attempt could only expire, and would hide why the earlier ones failed.
_SHORTEST_ATTEMPT = 0.02
_DEVICE_LOST_RETRIES = 2
# The client never cancels a job that it still waits for, so CANCELLED means a shutdown.
_DOWN = ("UNREACHABLE", "DRAINING", "CANCELLED")

_log = logging.getLogger("linalgd")
_jitter = random.SystemRandom()  # Leaves the application's seeded sequence alone.


@dataclass(eq=False)
class Replica:
    address: str
    message_limit: int = _wire.SMALLEST_MESSAGE_LIMIT
    avoid_until: float = 0.0
    spread: Spread = field(default_factory=Spread)


class Balancer:
    def __init__(self, addresses: Sequence[str], handshake: Handshake) -> None:
        self.handshake = handshake
        self.replicas = [Replica(address) for address in addresses]
        self._turns = itertools.count()

    def pick(self, among: Sequence[Replica]) -> Replica:
        if len(among) == 1:
            return among[0]
        now = time.monotonic()
        candidates = [replica for replica in among if replica.avoid_until <= now] or among
        return candidates[next(self._turns) % len(candidates)]


def is_down(error: Error) -> bool:
    return error.reason in _DOWN


def time_left(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise _errors.expired("the call's timeout has passed")
    return seconds


class Retries:
    """One call's attempts. Every replica gets one, then the call backs off and starts over."""

    def __init__(self, balancer: Balancer, deadline: float) -> None:
        self._balancer = balancer
        self._deadline = deadline
        self._untried = list(balancer.replicas)
        self._delay = _FIRST_DELAY
        self._devices_lost = 0
        self._hopeless: set[Replica] = set()
        self._warn_at = time.monotonic() + _WARN_AFTER_SECONDS

    def after(self, error: Error, replica: Replica) -> tuple[float, Replica | Error]:
        """Returns the seconds to wait, and then the replica to try or the error to raise."""
        self._devices_lost += error.reason == "DEVICE_LOST"
        retryable = error.code == "UNAVAILABLE" or is_down(error)
        if not retryable or self._devices_lost > _DEVICE_LOST_RETRIES:
            return 0, error
        now = time.monotonic()
        if error.reason == "UNREACHABLE":
            error = self._explain(error, replica)
            if len(self._hopeless) == len(self._balancer.replicas):
                return 0, error
        if is_down(error):
            replica.avoid_until = now + _AVOID_SECONDS
        self._untried = [other for other in self._untried if other is not replica]
        if self._untried:
            return 0, self._balancer.pick(self._untried)

        if error.reason == "UNREACHABLE" and now > self._warn_at:
            self._warn_at = self._deadline
            _log.warning("%s; trying for another %.0f s", error.message, self._deadline - now)
        delay = self._delay * _jitter.uniform(0.5, 1)
        self._delay = min(2 * self._delay, _LONGEST_DELAY)
        if now + delay + _SHORTEST_ATTEMPT > self._deadline:
            return max(self._deadline - now, 0), error
        self._untried = list(self._balancer.replicas)
        return delay, self._balancer.pick(self._untried)

    def _explain(self, error: Error, replica: Replica) -> Error:
        if cause := self._balancer.handshake.explain(error.message):
            if cause.certain:
                self._hopeless.add(replica)
            return _errors.unreachable(f"{cause.text} ({error.message})")
        addresses = ",".join(other.address for other in self._balancer.replicas)
        return _errors.unreachable(
            f"no server answers at {addresses}: check the address and any TLS settings, "
            f"or start one with `linalgd` ({error.message})"
        )
