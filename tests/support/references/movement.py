"""The operations that copy bits."""

import numpy as np

from support.dtypes import bits_of, numpy_dtype
from support.references.cast import cast


def fill(value, shape):
    return np.broadcast_to(value, shape)


def masked_fill(x, mask, value, mode="merge"):
    return np.where(mask, value, x if mode == "merge" else np.zeros(x.shape, x.dtype))


def broadcast_lane(x, lane="lowest"):
    return np.broadcast_to(x[..., :1] if lane == "lowest" else x[..., -1:], x.shape)


def interleave(a, b):
    woven = np.stack([a, b], -1).reshape(*a.shape[:-1], 2 * a.shape[-1])
    return tuple(np.split(woven, 2, -1))


def deinterleave(a, b):
    joined = np.concatenate([a, b], -1)
    return joined[..., ::2], joined[..., 1::2]


def update_slice(x, update, start, axis=0):
    before, _, after = np.split(x, [start, start + update.shape[axis]], axis)
    return np.concatenate([before, update, after], axis)


def eye(n, dtype="float64"):
    if dtype == "hifloat8":
        return cast(np.eye(n), dtype, "nearest_away")
    if dtype == "complex32":  # The real part is its low half.
        return bits_of(np.eye(n, dtype="float16")).astype("uint32").view(numpy_dtype(dtype))
    return np.eye(n, dtype="float32").astype(numpy_dtype(dtype))


def take(x, indices, axis=0):
    return x[(slice(None),) * (axis % x.ndim) + (indices.astype("int64"), ...)]


REFERENCES = {
    "fill": fill,
    "masked_fill": masked_fill,
    "broadcast_lane": broadcast_lane,
    "interleave": interleave,
    "deinterleave": deinterleave,
    "slice": lambda x, start, stop, axis=0: np.split(x, [start, stop], axis)[1],
    "update_slice": update_slice,
    "reshape": lambda x, shape: x.reshape(shape),
    "expand_dims": lambda x, axis=0: np.expand_dims(x, axis),
    "transpose": lambda x, axes=(): x.transpose(axes or None),
    "where": np.where,
    "concatenate": lambda *inputs, axis=0: np.concatenate(inputs, axis),
    "take": take,
    "eye": eye,
}
