"""Sums, means and extremes along an axis."""

from functools import partial

import numpy as np

from support.references.expected import Within, eps, least, widened
from support.references.search import arg_extreme


def _precise(x):
    return (x if x.dtype.kind in "iu" else widened(x)).astype(np.longdouble)


def _accumulation(dtype):
    """The server adds pairwise, in float32 at least."""
    return 16 * min(eps(dtype), eps("float32"))


def total(x, axis=-1, keepdims=False):
    if x.dtype.kind in "iu":
        return x.sum(axis, keepdims=keepdims)
    precise, sizes = (y.sum(axis, keepdims=keepdims) for y in (_precise(x), abs(_precise(x))))
    bound = _accumulation(x.dtype) * sizes + eps(x.dtype) * abs(precise)
    return Within(widened(precise), bound, x.dtype)


def mean(x, axis=-1, keepdims=False):
    dtype = "float64" if x.dtype.kind in "iu" else x.dtype
    precise, sizes = (
        y.sum(axis, keepdims=keepdims) / x.shape[axis] for y in (_precise(x), abs(_precise(x)))
    )
    bound = _accumulation(dtype) * sizes + eps(dtype) * abs(precise) + least(dtype)
    return Within(widened(precise), bound, dtype)


def logsumexp(x, axis=-1, keepdims=False):
    terms = _precise(x)
    shift = terms.max(axis, keepdims=True, initial=-np.inf)
    shift[~np.isfinite(shift)] = 0
    precise = shift + np.log(np.exp(terms - shift).sum(axis, keepdims=True))
    precise = precise if keepdims else precise.squeeze(axis)
    bound = _accumulation(x.dtype) * (1 + abs(precise)) + eps(x.dtype) * abs(precise)
    return Within(widened(precise), bound, x.dtype)


def _extreme(find, x, axis=-1, keepdims=False):
    _, values = arg_extreme(find, x, axis, values=True)
    return np.expand_dims(values, axis) if keepdims else values


REFERENCES = {
    "sum": total,
    "mean": mean,
    "logsumexp": logsumexp,
    "min": partial(_extreme, np.argmin),
    "max": partial(_extreme, np.argmax),
}
