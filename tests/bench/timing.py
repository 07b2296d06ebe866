"""Times two ways of doing the same work in turns, so that both meet the same noise."""

import time
from collections.abc import Callable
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


def compare(work, ours, peer, rounds, target):
    """The sides swap places each round. A first round, not counted, warms them up."""
    seconds = {ours: [], peer: []}
    for index in range(1 + rounds):
        for side in (ours, peer) if index % 2 else (peer, ours):
            seconds[side].append(checked_turn(work, side))
    return Comparison(work, peer.name, seconds[ours][1:], seconds[peer][1:], target)
