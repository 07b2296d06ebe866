"""The growth suite's rows run at a small size, and notice a wrong answer."""

import numpy as np
import pytest

from bench import appends, hits, masks
from bench.timing import WrongAnswer, checked_turn
from bench.workload import embeddings

CORPUS = embeddings(2000)


def brute_force(corpus, mask, settings, spoil=lambda indices: indices):
    """Takes Faiss's place, which only scripts/bench installs."""

    def search(query):
        table = np.where(mask, masks.distances(query, corpus), np.inf)
        return spoil(np.argsort(table)[:, : masks.K]), np.sort(table)[:, : masks.K]

    return masks.searching("NumPy", search, corpus, mask)


def test_a_neighbour_that_the_mask_excludes_is_a_wrong_answer():
    corpus, mask = CORPUS[:100], np.arange(100) % 2 == 0
    assert checked_turn("work", brute_force(corpus, mask, {})) > 0
    with pytest.raises(WrongAnswer):
        checked_turn("work", brute_force(corpus, mask, {}, lambda indices: indices + 1))


@pytest.mark.full
def test_the_timed_rows():
    rows = [
        *appends.time_appends(CORPUS, 1, count=5),
        appends.compare_observations(30, 1),
        *masks.compare_masked(CORPUS, 1, {}, brute_force),
        masks.compare_own_k(CORPUS, 1, seconds=0.1),
    ]
    assert [row.target for row in rows] == [0.25, 1.05, 0.5, 1, 1, 0.8]
    assert all(row.ratios()["median"] > 0 for row in rows)


def test_the_store_stays_near_the_size_of_the_corpus():
    figure = appends.store_after_appends(CORPUS, count=20)
    assert figure.met() and figure.value > 1


def test_affinity_gives_hits_directly_and_through_haproxy():
    direct, proxied, in_turns = hits.hit_rates(calls=300)
    assert direct.met() and proxied.met()
    assert in_turns.value < 0.8
