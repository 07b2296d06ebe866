"""The benchmark measures what it says, and notices a wrong answer."""

import json

import numpy as np
import pytest
from scipy.linalg import solve_triangular

import linalgd
from bench import hard_points, one_caller, scaling, stacks, tensor
from bench.results import (
    Comparison,
    Figure,
    Growth,
    Limit,
    MemoryUse,
    Suite,
    as_json,
    as_text,
    mean_case,
    worst_case,
)
from bench.systems import BLOCK, VARIANTS, Systems
from bench.timing import TURN_SECONDS, Side, WrongAnswer, checked_turn, compare, repeated
from support.triangles import pack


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


def test_the_stacks_suites_rows_that_need_no_mkl_run_at_a_small_size(server):
    with linalgd.connect(server.address) as client:
        kernels = stacks.our_kernels(client, *stacks.definite_systems(9, 4, "float32"))
        assert checked_turn("work", kernels) > 0
        rows = [stacks.compare_solve(client, 9, 1), stacks.compare_bandit(client, 9, 1)]
        rows += stacks.function_rows(client, 3000, 1)
    assert [row.target for row in rows] == [2, 1, 1, 1, 1, 1]


def test_the_hard_searches_run_at_a_small_size():
    suite = hard_points.run(1, points=3000, query_counts=[40])
    assert [row.target for row in suite.comparisons] == [0.5] * len(hard_points.KINDS)


def test_the_chain_is_the_same_on_the_server_and_in_place(server):
    inputs = np.random.default_rng(0).standard_normal((3, 100))
    with linalgd.connect(server.address) as client:
        total = one_caller.chain_on_server(client, *inputs)
    assert total == pytest.approx(one_caller.chain_in_place(*inputs, np.empty(100)))


def test_a_row_with_a_limit_shows_our_share_of_it():
    row = Comparison("work", "peer", [4], [1]).within(Limit("memory", 1))
    assert "| 25% of memory " in as_text(Suite("How.", comparisons=[mean_case("all", [row])]))


def test_a_row_without_a_target_has_no_verdict():
    suite = Suite("How.", comparisons=[Comparison("work", "peer", [2.5e-7], [0.0009996])])
    assert as_json(suite)["comparisons"][0]["met"] is None
    cells = [cell.strip() for cell in as_text(suite).splitlines()[-1].split("|")[1:-1]]
    assert (cells[2:4], cells[-1]) == (["250 ns", "1 ms"], "")


def test_cases_are_summed_up_by_their_geometric_mean_and_their_worst():
    cases = [Comparison("a", "peer", [1, 1], [8, 2]), Comparison("b", "peer", [4, 4], [2, 2])]
    spread = {"median": 1.5, "least": 1, "greatest": 2}
    assert mean_case("all", cases).ratios() == pytest.approx(spread)
    worst = worst_case(cases, target=0.9)
    assert (worst.work, worst.ratios()["median"], worst.met()) == ("worst: b", 0.5, False)


@pytest.mark.parametrize(("larger", "met"), [(19, True), (21, False)])
def test_a_cost_may_grow_as_fast_as_its_work(larger, met):
    assert Growth("work", "seconds", [2], [larger], work_growth=10, target=1).met() == met


def test_a_figure_is_judged_in_its_own_direction():
    figures = [Figure("bytes", 1.7, 1.6, at_most=True), Figure("hits", 0.96, 0.95), Figure("x", 1)]
    suite = Suite("How.", figures=figures)
    assert [row["met"] for row in as_json(suite)["figures"]] == [False, True, None]
    assert "| bytes   | 1.7   | 1.6, MISSED |" in as_text(suite)


def test_short_work_is_repeated_and_must_write_its_answer_in_the_timed_turn():
    out, asked = np.ones(1), []

    def mean_seconds(repeats):
        asked.append(repeats)
        return TURN_SECONDS / 3

    with pytest.raises(WrongAnswer):
        checked_turn("work", repeated("idle", mean_seconds, out, lambda x: x[0] == 1))
    assert asked == [1, 2, 4, 4]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_systems_have_their_solution_and_refuse_a_slightly_wrong_one(dtype):
    systems = Systems(BLOCK + 9, 2, dtype)
    a = systems.full()
    for variant in VARIANTS:
        lower, trans, unit = variant
        assert np.array_equal(systems.packed(lower), pack(a, lower))
        x = solve_triangular(a, systems.b[variant], int(trans), lower, unit)
        assert systems.is_right(x)
        for error in (1e-3, np.nan):
            x[-1, -1] += error
            assert not systems.is_right(x)


@pytest.mark.full
def test_the_scaling_suite_runs_at_a_small_size():
    suite = scaling.run(1, shrink=32)
    assert [row.unit for row in suite.growth] == ["seconds", "bytes"] * len(scaling.WORKLOADS)
    assert all(row.ratios()["median"] > 0 for row in suite.growth)
