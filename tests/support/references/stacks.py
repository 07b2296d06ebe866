"""Turns the reference for one matrix into the reference for a stack."""

import math

import numpy as np

from support.references.expected import judge


class Stack:
    """One output of each matrix, judged as it would be alone."""

    def __init__(self, shape, parts, like):
        self._parts = parts
        values = np.array([part.value for part in parts], like.dtype)
        self.value = values.reshape(shape + like.shape)

    def wrong(self, actual):
        if not actual.size:
            return np.zeros(actual.shape, bool)
        items = actual.reshape(len(self._parts), *self._parts[0].value.shape)
        marks = [part.wrong(items[at, ...]) for at, part in enumerate(self._parts)]
        return np.reshape(marks, actual.shape)


def _harmless(shape, dtype):
    """Any reference takes it, so it tells the shapes of an empty stack's outputs."""
    return np.eye(*shape, dtype=dtype) if len(shape) == 2 else np.zeros(shape, dtype)


def over_stacks(reference, *ranks):
    """`ranks` says how many of each input's last axes belong to one matrix, at most."""

    def judges(inputs, attributes):
        outputs = reference(*inputs, **attributes)
        return [judge(x) for x in (outputs if isinstance(outputs, tuple) else [outputs])]

    def stacked(*inputs, **attributes):
        cores = [x.shape[-rank:] for x, rank in zip(inputs, ranks, strict=True)]
        pairs = list(zip(inputs, cores, strict=True))
        shape = np.broadcast_shapes(*(x.shape[: -len(core)] for x, core in pairs))
        if not shape:
            return reference(*inputs, **attributes)
        whole = [np.broadcast_to(x, shape + core) for x, core in pairs]
        each = [judges([x[at] for x in whole], attributes) for at in np.ndindex(shape)]
        if math.prod(shape):
            first = each[0]
        else:
            first = judges([_harmless(core, x.dtype) for x, core in pairs], attributes)
        return tuple(
            Stack(shape, [outputs[at] for outputs in each], like.value)
            for at, like in enumerate(first)
        )

    return stacked
