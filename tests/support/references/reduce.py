"""Sums."""

import numpy as np

from support.references.expected import Within, eps, widened


def total(x, axis=-1):
    if x.dtype.kind in "iu":
        return x.sum(axis)
    terms = widened(x).astype(np.longdouble)
    precise = terms.sum(axis)
    # The server adds pairwise, in float32 at least.
    accumulation = 16 * min(eps(x.dtype), eps("float32")) * abs(terms).sum(axis)
    return Within(widened(precise), accumulation + eps(x.dtype) * abs(precise), x.dtype)


REFERENCES = {"sum": total}
