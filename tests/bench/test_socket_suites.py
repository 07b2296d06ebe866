"""The suites across a socket read their figures rightly, and give peers their best settings."""

from bench import python
from bench.clients import sdk_client
from bench.timing import checked_turn
from bench.tuning import best_settings, one_of
from bench.workload import CLIENTS


def test_a_turn_of_load_gives_its_figures_in_seconds(server):
    side = sdk_client("linalgd", server.address, n=32, rate=100, seconds=0.195)  # Twenty jobs.
    figures = checked_turn("work", side)
    assert figures.per_job >= 0.195 / 20
    assert 0 < figures.p50 <= figures.p99 <= 20 * figures.per_job


def test_the_search_keeps_each_gain_and_moves_paired_settings_together():
    options = [one_of(batch=[1, 8, 64]), one_of(processes=[1, 2], connections=[1, 32])]
    seconds = {(1, 1, 1): 5, (8, 1, 1): 3, (64, 1, 1): 4, (8, 2, 32): 2}
    best = best_settings(options, lambda settings: seconds[tuple(settings.values())])
    assert best == {"batch": 8, "processes": 2, "connections": 32}


def test_the_python_suite_runs_at_a_small_size():
    assert [row.peer for row in python.run(1, calls=CLIENTS).comparisons] == ["bare stub"] * 3
