"""Tensors that grow, searches that are filtered, and matrices spread over replicas."""

from bench import appends, hits, masks
from bench.results import Suite
from bench.workload import embeddings

ROWS, ORDER = 100_000, 2000

METHOD = f"""\
The corpus is {ROWS:,} random unit vectors of 384 float32 values. Times are the Python caller's, for
each call, unless stated.

An append adds one row, in memory. Its peer is a job that does nothing, which fetches one resident
number. The first append to a tensor copies it once, and falls in the round that is not counted.

An observation is a kept cholesky_append to a packed upper float64 factor, which starts at order
{ORDER:,}. SciPy solves with the full triangle of the same order, in process.

The mask allows a random {masks.ALLOWED:.0%} of the rows, and k is {masks.K}. Faiss's IndexFlatL2
takes it as a bitmap, in process, on the better of one and two threads. The {masks.CALLERS} callers
are a bare C++ client's, on one stream, with k from 1 to {masks.CALLERS} or all with {masks.K}.

Hits are counted by {hits.REPLICAS} servers that each have room for half of {hits.MATRICES}
matrices, while {hits.CALLERS} threads of one client solve with matrices chosen at random."""


def run(rounds):
    corpus, suite = embeddings(ROWS), Suite(METHOD)
    comparison, growth = appends.time_appends(corpus, rounds)
    suite.growth.append(growth)
    suite.comparisons += [comparison, appends.compare_observations(ORDER, rounds)]
    suite.figures.append(appends.store_after_appends(corpus))
    suite.comparisons += masks.compare_masked(corpus, rounds, suite.settings)
    suite.comparisons.append(masks.compare_own_k(corpus, rounds))
    suite.figures += hits.hit_rates()
    return suite
