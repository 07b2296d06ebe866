"""One timer ends each asyncio call at its own deadline."""

import asyncio
import time

from linalgd._watchdog import Watchdog
from support.server import HANG_SECONDS


def test_each_call_is_cancelled_at_its_own_deadline_unless_it_has_ended():
    async def main():
        watchdog, start = Watchdog(), time.monotonic()
        distant, late, early, ended = (asyncio.Future() for _ in range(4))
        for call, seconds in {distant: 3600, late: 0.1, early: 0.02, ended: 0.01}.items():
            watchdog.watch(call, start + seconds)
        watchdog.forget(ended)
        await asyncio.wait([late], timeout=HANG_SECONDS)
        assert time.monotonic() >= start + 0.1
        return [call.cancelled() for call in (distant, late, early, ended)]

    assert asyncio.run(main()) == [False, True, True, False]
