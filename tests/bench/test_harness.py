"""The benchmark measures what it says, and notices a wrong answer."""

import json

import pytest

from bench import tensor
from bench.results import MemoryUse, Suite, as_json, as_text
from bench.timing import Side, WrongAnswer, compare


def scripted(name, seconds, log, answers=(42,) * 4):
    turns = zip(seconds, answers, strict=True)

    def turn():
        log.append(name)
        return next(turns)

    return Side(name, turn, lambda answer: answer == 42)


def test_sides_take_turns_and_ratios_stay_within_a_round():
    log = []
    ours, peer = scripted("ours", [99, 1, 2, 4], log), scripted("peer", [99, 3, 1, 8], log)
    comparison = compare("work", ours, peer, 3, target=2.5)
    assert log == ["peer", "ours", "ours", "peer"] * 2

    suite = Suite("How.", {"peer": "1.0"}, [comparison], [MemoryUse("peak", 10, 64)])
    found = json.loads(json.dumps(as_json(suite)))
    assert found["comparisons"][0]["ratio"] == {"median": 2, "least": 0.5, "greatest": 3}
    assert [row["met"] for row in found["comparisons"] + found["memory"]] == [False, True]
    assert "| 2 s      | 3 s      | 2.00 (0.50 to 3.00)  | 2.5, MISSED |" in as_text(suite)


@pytest.mark.parametrize("culprit", ["ours", "peer"])
def test_one_wrong_answer_from_either_side_ends_the_run(culprit):
    sides = [
        scripted(name, [1] * 4, [], [42, 42, 41 if name == culprit else 42, 42])
        for name in ("ours", "peer")
    ]
    with pytest.raises(WrongAnswer, match=f"work: {culprit}"):
        compare("work", *sides, 3, target=1)


def test_the_tensor_suite_runs_at_a_small_size():
    suite = tensor.run(1, size=3000)
    assert {row.peer for row in suite.comparisons} == {"memcpy", "NumPy", "ml_dtypes"}
    assert all(row.ratios()["median"] > 0 for row in suite.comparisons)
