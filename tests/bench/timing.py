"""Times several ways of doing the same work in turns, so that all meet the same noise."""

import multiprocessing
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from bench.results import Comparison
from support.server import wait_until

# Long enough that the clock's own cost does not count.
TURN_SECONDS = 0.002
# A thread that has just woken may share its waker's core for some milliseconds.
THREADED_TURN_SECONDS = 0.015
COPY_SECONDS = 0.5


class WrongAnswer(Exception):
    pass


class Side(NamedTuple):
    name: str
    turn: Callable[[], tuple[float, Any]]  # Does the work once; returns its seconds and its answer.
    is_right: Callable[[Any], bool]


def timed(call):
    start = time.perf_counter()
    answer = call()
    return time.perf_counter() - start, answer


def warm_up(call):
    """Uses a resident input until the server has had cause and time to make its copy."""
    for _ in range(20):
        call()
    time.sleep(COPY_SECONDS)


def repeated(name, mean_seconds, out, is_right, threads=1):
    """A Side for short work: `mean_seconds(repeats)` does it so often, into the array `out`."""
    repeats, least = 1, TURN_SECONDS if threads == 1 else THREADED_TURN_SECONDS

    def turn():
        nonlocal repeats
        # Another side's idle threads spin for a while, and would take a core from this one.
        wait_until(lambda: _running_threads() == 1, "idle threads to sleep")
        while repeats * mean_seconds(repeats) < least:  # This also warms it up.
            repeats *= 2
        out.fill(-1)  # So that an earlier answer cannot pass for this one.
        return mean_seconds(repeats), out

    return Side(name, turn, is_right)


def _running_threads():
    running = 0
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            running += ") R " in (thread / "stat").read_text()
    return running


def mean_of(call):
    """Makes `call()` a `mean_seconds` for `repeated`."""
    return lambda repeats: timeit.timeit(call, number=repeats) / repeats


def mean_in_place(call, array, start):
    """As `mean_of`, for a call that overwrites `array`. Setting it to `start` is not timed."""

    def mean_seconds(repeats):
        total = 0
        for _ in range(repeats):
            array[...] = start
            total += timed(call)[0]
        return total / repeats

    return mean_seconds


def checked_turn(work, side):
    seconds, answer = side.turn()
    if not side.is_right(answer):
        raise WrongAnswer(f"{work}: {side.name} gave a wrong answer")
    return seconds


def take_turns(work, sides, rounds):
    """Each side's seconds. The order flips each round. An uncounted first round warms them up."""
    seconds = {side: [] for side in sides}
    for index in range(1 + rounds):
        for side in sides if index % 2 else reversed(sides):
            seconds[side].append(checked_turn(work, side))
    return [seconds[side][1:] for side in sides]


def compare_all(work, ours, targets, rounds):
    """A Comparison with each peer. `targets` maps a peer's Side to its target, or to None."""
    our_seconds, *peers_seconds = take_turns(work, [ours, *targets], rounds)
    return [
        Comparison(work, peer.name, our_seconds, seconds, target)
        for (peer, target), seconds in zip(targets.items(), peers_seconds, strict=True)
    ]


def compare(work, ours, peer, rounds, target=None):
    return compare_all(work, ours, {peer: target}, rounds)[0]


def in_own_process(function, *arguments):
    """Calls it in a new interpreter, so that the libraries and threads it brings end with it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
