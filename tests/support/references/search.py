"""argmin, argmax, top_k, nearest and cdist."""

from functools import partial

import numpy as np
from scipy.spatial import distance

from support.references.expected import Within, eps, least, widened
from support.references.stacks import over_stacks


def arg_extreme(find, x, axis=-1, index_dtype="int64", values=False):
    found = find(x if x.dtype.kind in "iu" else widened(x), axis, keepdims=True)
    indices = found.squeeze(axis).astype(index_dtype)
    return (indices, np.take_along_axis(x, found, axis).squeeze(axis)) if values else indices


def top_k(x, k, axis=-1, largest=True):
    if x.dtype.kind in "iu":
        keys = [~x if largest else x]
    else:
        wide = widened(x)
        keys = [np.where(np.isnan(wide), 0, -wide if largest else wide), ~np.isnan(wide)]
    indices = np.lexsort(keys, axis).take(np.arange(k), axis)
    return indices, np.take_along_axis(x, indices, axis)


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


class MaskedRanking:
    """A Ranking of the points that a mask allows, as rows of all the points, and then -1."""

    def __init__(self, ranking, mask, shape):
        self._ranking, self._mask = ranking, mask
        queries, self._found = ranking.value.shape
        rows = np.full((queries, shape[-1]), -1)
        rows[:, : self._found] = np.flatnonzero(mask)[ranking.value]
        self.value = rows.reshape(shape)

    def wrong(self, actual):
        rows = np.atleast_2d(actual)
        marks = rows != -1
        if self._found:
            given = rows[:, : self._found]
            known = given.clip(0, len(self._mask) - 1)
            places = np.where(self._mask[known] & (given == known), self._mask.cumsum()[known], 0)
            marks[:, : self._found] = self._ranking.wrong(places - 1)
        return marks.reshape(actual.shape)


def _scores(queries, points, metric):
    """Every score, and the sum of its terms' magnitudes."""
    if metric == "l2":
        scores = distance.cdist(queries, points, "sqeuclidean")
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


def cdist(a, b, metric="l2"):
    scores, sizes = _scores(widened(a), widened(b), metric)
    terms = a.shape[1] + 4
    summing = terms * (eps("float64") * sizes + least("float64"))
    return Within(scores, summing + eps(a.dtype) * abs(scores) + least(a.dtype), a.dtype)


def nearest(queries, points, mask=None, k=1, metric="l2"):
    """As the CPU's, which ranks in float64."""
    shape = (*queries.shape[:-1], k)
    mask = np.ones(len(points), bool) if mask is None else mask
    queries, points = np.atleast_2d(widened(queries)), widened(points)[mask]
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
    left_over, worst = [(0, 0), (0, k - scores.shape[1])], np.inf if metric == "l2" else -np.inf
    scores = np.pad(scores, left_over, constant_values=worst).reshape(shape)
    bound = terms * (eps("float32") * np.pad(sizes, left_over).reshape(shape) + least("float32"))
    if metric == "cosine":
        bound += 2.0**-44  # Cosines that round alike go by their index.
    return MaskedRanking(ranking, mask, shape), Within(scores, bound, "float32")


REFERENCES = {
    "argmin": partial(arg_extreme, np.argmin),
    "argmax": partial(arg_extreme, np.argmax),
    "top_k": top_k,
    "nearest": nearest,
    "cdist": over_stacks(cdist, 2, 2),
}
