"""What jobs are made of: payloads, handles, and steps that turn them into outputs.

A computed handle points at the output that it was kept from, so its recipe is part of this graph.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeAlias

import numpy as np

from linalgd import _errors, _wire
from linalgd._tensor import LAYOUTS, Payload, dtype_name, has_numpy_type

AttributeValue: TypeAlias = bool | int | float | str | tuple[int, ...]

# A handle whose recipe would be longer holds its bytes instead.
MAX_RECIPE_STEPS = 16


class Resident(NamedTuple):
    """What a server says of a tensor that it holds."""

    id: str
    dtype: str
    shape: tuple[int, ...]
    preloaded_names: tuple[str, ...]

    @staticmethod
    def decode(message: _wire.Message) -> "Resident":
        names = tuple(message.preloaded_names)
        return Resident(message.id, dtype_name(message.dtype), tuple(message.shape), names)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * LAYOUTS[self.dtype].itemsize


class Remote:
    """Its elements are on the server. NumPy would take it for an array of one object."""

    __slots__ = ()
    _HOW_TO_FETCH: ClassVar[str]

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise TypeError(f"{self!r} is not in this process; {self._HOW_TO_FETCH}")

    def __array_function__(self, function: object, types: object, *arguments: object) -> Any:
        """Functions such as `array_equal` swallow the error of `__array__`, and answer."""
        if function is np.shape and isinstance(self, Handle):
            return self.shape
        self.__array__()


class Handle(Remote):
    """A tensor that is resident on the server. Pass it wherever an array goes.

    A handle from `put` or `keep` holds what it takes to restore the tensor, so it outlives
    evictions and restarts, works with any client, and can be pickled.

    >>> handle = client.put(np.ones((2, 3), np.float32))
    >>> handle.shape, handle.dtype, handle.id[:7]
    ((2, 3), dtype('float32'), 'sha256:')
    """

    _HOW_TO_FETCH = "download it with client.get(handle)"

    def __init__(
        self, *, resident: Resident | None = None, id: str | None = None, name: str | None = None
    ) -> None:
        self._resident = resident
        self._id = resident.id if resident else id
        self._name = name  # Set if jobs refer to it by a preloaded name.
        self._origin: Payload | Output | None = None
        self._repairs = 0

    @property
    def id(self) -> str:
        """Opaque, and equal for equal tensors. A recomputed tensor may get a new one."""
        return self._described().id

    @property
    def shape(self) -> tuple[int, ...]:
        return self._described().shape

    @property
    def dtype(self) -> np.dtype[Any] | str:
        """A NumPy dtype, or the name of a type that NumPy and ml_dtypes lack."""
        name = self._described().dtype
        return LAYOUTS[name] if has_numpy_type(name) else name

    @property
    def nbytes(self) -> int:
        return self._described().nbytes

    @property
    def preloaded_names(self) -> tuple[str, ...]:
        return self._described().preloaded_names

    def __repr__(self) -> str:
        if self._resident is None:
            return "<linalgd.Handle of a job that has not run>"
        return f"<linalgd.Handle {self.id[:19]}... {self.dtype} {self.shape}>"

    def _described(self) -> Resident:
        if self._resident is None:
            raise not_run()
        return self._resident

    def _describe(self, resident: Resident) -> None:
        self._resident = resident
        self._id = resident.id


def not_run() -> _errors.Error:
    return _errors.invalid("BAD_REQUEST", "a handle from job.keep() is usable only after job.run()")


class Step:
    __slots__ = ("attributes", "inputs", "op", "output_dtypes")

    def __init__(
        self,
        op: str,
        inputs: Sequence["Node"],
        attributes: Mapping[str, AttributeValue],
        output_dtypes: Sequence[str | None],
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.attributes = attributes
        # One for each output; None where only the server knows.
        self.output_dtypes = output_dtypes


class Output:
    """One output of a step. It knows no job, so a recipe neither keeps one alive nor pickles it."""

    __slots__ = ("_index", "_step")

    def __init__(self, step: Step, index: int) -> None:
        self._step = step
        self._index = index

    def __repr__(self) -> str:
        return f"<linalgd.Value: output {self._index} of {self._step.op}>"


Node: TypeAlias = Payload | Handle | Output


class Request(NamedTuple):
    """A job as the caller wrote it."""

    steps: Sequence[Step]
    returns: Sequence[Node]
    # Each handle is filled in from its node when the job succeeds.
    keeps: Sequence[tuple[Node, Handle]] = ()


def outputs_of(step: Step) -> list[Output]:
    return [Output(step, index) for index in range(len(step.output_dtypes))]


def dtype_of(node: Node) -> str | None:
    if isinstance(node, Payload):
        return node.dtype
    if isinstance(node, Output):
        return node._step.output_dtypes[node._index]
    if node._resident:
        return node._resident.dtype
    return dtype_of(node._origin) if node._origin else None


def shared_dtype(nodes: Sequence[Node]) -> str | None:
    """The dtype of operands that must all have the same, if any of them knows its own."""
    return next(filter(None, map(dtype_of, nodes)), None)


def known_shape(node: Node) -> tuple[int, ...] | None:
    """Only the server works out the shape of a step's output."""
    if isinstance(node, Payload):
        return node.array.shape
    return node._resident.shape if isinstance(node, Handle) and node._resident else None


def local_payload(node: Node) -> Payload | None:
    """The node's elements, if this process has them."""
    source = node._origin if isinstance(node, Handle) else node
    return source if isinstance(source, Payload) else None


def has_long_recipe(node: Node) -> bool:
    steps: set[Step] = set()
    unvisited: list[Node | None] = [node]
    while unvisited and len(steps) <= MAX_RECIPE_STEPS:
        source = unvisited.pop()
        if isinstance(source, Handle):
            unvisited.append(source._origin)
        elif isinstance(source, Output) and source._step not in steps:
            steps.add(source._step)
            unvisited.extend(source._step.inputs)
    return len(steps) > MAX_RECIPE_STEPS
