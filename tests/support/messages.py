"""Builds wire messages from NumPy arrays, and arrays from replies."""

import numpy as np

from support.dtypes import DTYPES, FLOATS, INTEGERS, dtype_name, numpy_dtype
from support.protos import pb

KIB = 1 << 10
MIB = 1 << 20


def dtype_number(dtype):
    return getattr(pb, f"DTYPE_{dtype_name(dtype).upper()}")


INTEGER_DTYPES, FLOAT_DTYPES = INTEGERS, FLOATS
_DTYPES = {dtype_number(dtype): dtype for dtype in map(numpy_dtype, DTYPES)}


def tensor(array):
    array = np.asarray(array)
    return pb.Tensor(dtype=dtype_number(array.dtype), shape=array.shape, data=array.tobytes())


def chunked(array):
    """Declares `array`, whose bytes are to follow in chunks."""
    return pb.Tensor(dtype=dtype_number(array.dtype), shape=array.shape, chunked=True)


def to_array(message):
    return np.frombuffer(message.data, _DTYPES[message.dtype]).reshape(message.shape)


def source(value, name=""):
    """An Input from an array, a Tensor, an id or "@preloaded"."""
    if isinstance(value, str):
        field = {"preloaded": value[1:]} if value.startswith("@") else {"id": value}
        return pb.Input(name=name, **field)
    return pb.Input(name=name, tensor=value if isinstance(value, pb.Tensor) else tensor(value))


def _attribute(value):
    if isinstance(value, list):
        return pb.AttributeValue(integers=pb.IntegerList(values=value))
    field = {bool: "flag", int: "integer", float: "real", str: "text"}[type(value)]
    return pb.AttributeValue(**{field: value})


def step(op, inputs, outputs, **attributes):
    """`inputs` and `outputs` are names separated by spaces."""
    values = {name: _attribute(value) for name, value in attributes.items()}
    return pb.Step(op=op, inputs=inputs.split(), outputs=outputs.split(), attributes=values)


def job(inputs, *steps, returns="", keeps="", **fields):
    return pb.Job(
        inputs=[source(value, name) for name, value in inputs.items()],
        steps=steps,
        returns=returns.split(),
        keeps=keeps.split(),
        **fields,
    )


def one_step(op, inputs, outputs=1, **attributes):
    """A job that applies `op` to a list of inputs, and returns that many outputs."""
    named = {f"in{k}": value for k, value in enumerate(inputs)}
    results = " ".join(f"out{k}" for k in range(outputs))
    return job(named, step(op, " ".join(named), results, **attributes), returns=results)


def solve_job(a, b, *, timeout_seconds=0, **attributes):
    solve = step("solve_triangular", "a b", "x", **attributes)
    return job({"a": a, "b": b}, solve, returns="x", timeout_seconds=timeout_seconds)


def argmin_job(x, *, op="argmin", timeout_seconds=0, **attributes):
    outputs = "indices values" if attributes.get("values") is True else "indices"
    search = step(op, "x", outputs, **attributes)
    return job({"x": x}, search, returns=outputs, timeout_seconds=timeout_seconds)


def put_job(x, durable=False):
    return job({"x": x}, keeps="x", durable=["x"] * durable)


def append_job(parent, *parts, durable=False):
    inputs = {"parent": parent} | {f"part{k}": rows for k, rows in enumerate(parts)}
    join = step("concatenate", " ".join(inputs), "child", append=True)
    return job(inputs, join, keeps="child", durable=["child"] * durable)


def get_job(x):
    return job({"x": x}, returns="x")
