"""Turns what callers pass into the inputs of steps."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from linalgd._array_like import to_payload
from linalgd._graph import Handle, Node, shared_dtype
from linalgd._literals import to_literal
from linalgd._tensor import Payload, Tensor
from linalgd._value import Value


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


# A string is the id of a resident tensor.
Operand: TypeAlias = ArrayLike | SupportsDLPack | Tensor | Handle | Value | str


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
    dtype = shared_dtype(nodes) or default_dtype
    return [
        node or to_literal(operand, dtype) for operand, node in zip(operands, typed, strict=True)
    ]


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
