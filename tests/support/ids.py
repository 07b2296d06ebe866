"""Tensors' ids, by the formulas of docs/data.md."""

from hashlib import sha256

from support.dtypes import dtype_name


def _spec(x):
    return f"{dtype_name(x.dtype)}[{','.join(map(str, x.shape))}]".encode()


def plain_id(x):
    return "sha256:" + sha256(_spec(x) + x.tobytes()).hexdigest()


def append_id(x, base_rows):
    """The id of `x` if it grew, by any number of appends, from its first `base_rows` rows."""
    base, tail = plain_id(x[:base_rows]), sha256(x[base_rows:].tobytes()).digest()
    return "append:" + sha256(b"append:" + base.encode() + _spec(x) + tail).hexdigest()
