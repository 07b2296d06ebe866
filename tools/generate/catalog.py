"""The operations, as running servers describe them."""

# The tests' support code has no types, so no other module here imports it.
# mypy: disable-error-code="import-not-found"

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from support.ascend import AscendServer, stand_in
from support.dtypes import DTYPES, FLOATS, INTEGERS, dtype_name, numpy_dtype
from support.messages import one_step
from support.protos import pb
from support.references import ROWS
from support.server import Server
from support.stub import Stub

CPU = "CPU"
_CHIPS = {"Ascend 910B, 910C": "Ascend910B4", "Ascend 950": "Ascend950PR_9599"}

DTYPE_GROUPS: dict[str, list[str]] = {
    "all": DTYPES,
    "integers": INTEGERS,
    "floats": FLOATS,
    "small floats": [name for name in DTYPES if "float4" in name or "float8" in name],
}


@dataclass(frozen=True)
class Elementwise:
    """What the methods of an elementwise operation need, beyond the catalog."""

    output_dtype: str | None  # None if it is that of the inputs.
    examples: list[str]  # The Python arguments of each.


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str  # Whole sentences.
    inputs: list[str]
    min_inputs: int  # The later ones may be left out.
    variadic: bool  # The last may be repeated.
    attributes: dict[str, object]  # The default of each, or None.
    dtypes: dict[str, list[str]]  # Of the first input, on each kind of device.
    elementwise: Elementwise | None


@contextmanager
def serve() -> Iterator[tuple[str, list[Operation]]]:
    """Gives the address of a new server, and its operations."""
    npus = {}
    for title, chip in _CHIPS.items():
        with AscendServer(env=stand_in(chip=chip, devices=1)) as npu, Stub(npu.address) as stub:
            npus[title] = {op.name: _dtypes(op, "ascend:0") for op in stub.info().operations}
    with Server() as server, Stub(server.address) as stub:
        yield server.address, [_describe(op, stub, npus) for op in stub.info().operations]


def _describe(op: Any, stub: Any, npus: dict[str, dict[str, list[str]]]) -> Operation:
    dtypes = {CPU: _dtypes(op, "cpu")} | {title: npu[op.name] for title, npu in npus.items()}
    summary, elementwise = f"{op.summary}.", None
    if _is_elementwise(op):
        if op.name not in ROWS:
            raise SystemExit(f"{op.name} needs a row in tests/support/references/")
        row = ROWS[op.name]
        elementwise = Elementwise(_output_dtype(op, stub), row.examples)
        if row.ulps:
            summary += f" The error is at most {row.ulps} ulp{'s' if row.ulps > 1 else ''}."
    attributes = {attribute.name: _default(attribute) for attribute in op.attributes}
    inputs = list(op.inputs)
    least = op.min_inputs if op.HasField("min_inputs") else len(inputs)
    return Operation(op.name, summary, inputs, least, op.variadic, attributes, dtypes, elementwise)


def _is_elementwise(op: Any) -> bool:
    """Whether it is a function of x alone, or of two inputs that broadcast and of flags."""
    if len(op.outputs) != 1:
        return False
    if op.inputs == ["x"]:
        return not op.attributes and not op.input_ranks
    broadcasts: bool = op.input_ranks == [pb.INPUT_RANK_BROADCAST] * 2
    return broadcasts and all(isinstance(_default(flag), bool) for flag in op.attributes)


def _output_dtype(op: Any, stub: Any) -> str | None:
    """The catalog does not say, so this tries each dtype."""
    outputs: dict[str, str] = {}
    for dtype in _dtypes(op, "cpu"):
        (result,) = stub.run(one_step(op.name, [np.ones(1, numpy_dtype(dtype))] * len(op.inputs)))
        outputs[dtype] = dtype_name(result.dtype)
    if all(given == made for given, made in outputs.items()):
        return None
    if len(set(outputs.values())) > 1:
        raise SystemExit(f"{op.name} must keep its input's dtype or always give one: {outputs}")
    return outputs.popitem()[1]


def _default(attribute: Any) -> object:
    field = attribute.default_value.WhichOneof("value")
    if field == "integers":
        return list(attribute.default_value.integers.values)
    return getattr(attribute.default_value, field) if field else None


def _dtypes(op: Any, device: str) -> list[str]:
    numbers = {dtype for each in op.support if each.device == device for dtype in each.dtypes}
    return [name for name in DTYPES if getattr(pb, f"DTYPE_{name.upper()}") in numbers]
