"""argmin, argmax and nearest."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from support.references.expected import Within, eps, least, widened


def _arg_extreme(find, x, axis=-1, index_dtype="int64", values=False):
    found = find(x if x.dtype.kind in "iu" else widened(x), axis, keepdims=True)
    indices = found.squeeze(axis).astype(index_dtype)
    return (indices, np.take_along_axis(x, found, axis).squeeze(axis)) if values else indices


class Ranking:
    """The columns of each row's k least keys. One may stand in for another within their slack."""

    def __init__(self, keys, slack, k):
        self._keys, self._slack = keys, np.where(np.isfinite(keys), slack, 0)
        self.value = np.argsort(keys, axis=1, kind="stable")[:, :k]

    def wrong(self, actual):
        columns = actual.clip(0, self._keys.shape[1] - 1)
        keys, best_keys, slack, best_slack = (
            np.take_along_axis(table, chosen, 1)
            for table in (self._keys, self._slack)
            for chosen in (columns, self.value)
        )
        with np.errstate(invalid="ignore"):
            near = abs(keys - best_keys) < slack + best_slack
        repeated = np.diff(np.sort(actual), prepend=-1) == 0
        return (actual != self.value) & ~near | (actual != columns) | repeated


def _scores(queries, points, metric):
    """Every score, and the sum of its terms' magnitudes."""
    if metric == "l2":
        scores = cdist(queries, points, "sqeuclidean")
        return scores, scores
    # Not by BLAS, which may skip zeros and so lose a NaN.
    scores = np.einsum("id,jd", queries, points) + 0.0
    sizes = np.einsum("id,jd", abs(queries), abs(points))
    if metric == "inner_product":
        return scores, sizes
    left, right = np.linalg.norm(queries, axis=1)[:, None], np.linalg.norm(points, axis=1)
    return tuple(
        np.where((left == 0) | (right == 0), 0, x / (left * right)) for x in (scores, sizes)
    )


def nearest(queries, points, k=1, metric="l2"):
    """As the CPU's, which ranks in float64."""
    queries, points = widened(queries), widened(points)
    scores, sizes = _scores(queries, points, metric)
    terms = queries.shape[1] + 4
    # Small integers score exactly, so their ties must go to the lowest index.
    exact = metric != "cosine" and all(
        (x == x.round().clip(-99, 99)).all() for x in (queries, points)
    )
    slack = 0 if exact else terms * eps("float64") * sizes
    if metric == "cosine":
        slack = slack + 2.0**-45  # It ranks cosines rounded to a multiple of twice this.
    ranking = Ranking(scores if metric == "l2" else -scores, slack, k)
    scores, sizes = (np.take_along_axis(x, ranking.value, 1) for x in (scores, sizes))
    return ranking, Within(scores, terms * (eps("float32") * sizes + least("float32")), "float32")


REFERENCES = {
    "argmin": partial(_arg_extreme, np.argmin),
    "argmax": partial(_arg_extreme, np.argmax),
    "nearest": nearest,
}
