"""The operations that copy bits."""

import numpy as np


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


REFERENCES = {
    "fill": fill,
    "masked_fill": masked_fill,
    "broadcast_lane": broadcast_lane,
    "interleave": interleave,
    "deinterleave": deinterleave,
    "slice": lambda x, start, stop, axis=0: np.split(x, [start, stop], axis)[1],
    "update_slice": update_slice,
    "reshape": lambda x, shape: x.reshape(shape),
    "transpose": lambda x, axes=(): x.transpose(axes or None),
}
