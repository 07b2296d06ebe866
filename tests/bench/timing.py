"""Times several ways of doing the same work in turns, so that all meet the same noise."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

from bench.results import Comparison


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
