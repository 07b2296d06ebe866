"""Turns what callers pass into the inputs of steps."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from linalgd._array_like import to_payload
from linalgd._graph import Handle, Node, Step, dtype_of, shared_dtype
from linalgd._literals import to_literal
from linalgd._tensor import Payload, Tensor
from linalgd._value import Value


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


# A string is the id of a resident tensor.
Operand: TypeAlias = ArrayLike | SupportsDLPack | Tensor | Handle | Value | str


class _NamedLiteral(Payload):
    """A scalar or list in the dtype of a named handle, which the server's operator may change."""

    __slots__ = ("handle", "handle_dtype", "operand")

    def __init__(self, operand: Operand, handle: Handle) -> None:
        self.handle_dtype = dtype_of(handle)
        payload = to_literal(operand, self.handle_dtype)
        super().__init__(payload.dtype, payload.array)
        self.operand = operand
        self.handle = handle


def retype_literals(steps: Sequence[Step]) -> bool:
    """Converts again those whose named handle has a new dtype. Returns whether there were any."""
    changed = False
    for step in steps:
        inputs = list(step.inputs)
        for place, node in enumerate(inputs):
            if isinstance(node, _NamedLiteral) and node.handle_dtype != dtype_of(node.handle):
                inputs[place], changed = _NamedLiteral(node.operand, node.handle), True
        step.inputs = inputs
    return changed


def to_nodes(operands: Sequence[Operand], default_dtype: str | None = None) -> list[Node]:
    """Python scalars and lists take the dtype of the first operand that has one.

    If none has, they take `default_dtype`, or else the one that NumPy would give them all.
    """
    typed = list(map(_typed_node, operands))
    if typed and not any(typed) and default_dtype is None:
        arrays = [to_payload(operand).array for operand in operands]
        default_dtype = np.result_type(*arrays).name
    return _with_literals(operands, typed, default_dtype)


def to_float_nodes(operands: Sequence[Operand]) -> list[Node]:
    """As `to_nodes`, but operands that are all integer arrays or lists become float64."""
    typed = list(map(_typed_node, operands))
    for node in typed:
        if node and not (isinstance(node, Payload) and node.dtype.startswith(("int", "uint"))):
            return _with_literals(operands, typed, "float64")
    return [
        to_literal(node.array if isinstance(node, Payload) else operand, "float64")
        for operand, node in zip(operands, typed, strict=True)
    ]


def _with_literals(
    operands: Sequence[Operand], typed: list[Node | None], default_dtype: str | None
) -> list[Node]:
    nodes = list(filter(None, typed))
    if len(nodes) == len(typed):
        return nodes
    pairs = zip(operands, typed, strict=True)
    if nodes and isinstance(first := nodes[0], Handle) and first._name is not None:
        return [node or _NamedLiteral(operand, first) for operand, node in pairs]
    dtype = shared_dtype(nodes) or default_dtype
    return [node or to_literal(operand, dtype) for operand, node in pairs]


def to_node(operand: Operand, default_dtype: str | None = None) -> Node:
    return _typed_node(operand) or to_literal(operand, default_dtype)


def _typed_node(operand: Any) -> Node | None:
    """None for a Python scalar or list, which has no dtype of its own."""
    if type(operand) is np.ndarray:
        return Payload.of_array(operand)
    if isinstance(operand, Handle):
        return operand
    if isinstance(operand, Value):
        return operand._node
    if isinstance(operand, str):
        return Handle(id=operand)
    if isinstance(operand, Tensor):
        return Payload.of_bytes(operand.dtype, operand.shape, operand.data)
    if isinstance(operand, int | float | complex | list | tuple | range) and not isinstance(
        operand, np.generic
    ):
        return None
    return to_payload(operand)
