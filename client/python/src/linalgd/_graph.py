"""What jobs are made of: payloads, handles, and steps that turn them into outputs.

A computed handle points at the output that it was kept from, so its recipe is part of this graph.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, NoReturn, TypeAlias

import numpy as np

from linalgd import _errors, _wire
from linalgd._tensor import LAYOUTS, Payload, dtype_name, has_numpy_type

AttributeValue: TypeAlias = bool | int | float | str | tuple[int, ...]

DEFAULT_TENANT = "default"


class Resident(NamedTuple):
    """What a server says of a tensor that it holds."""

    id: str
    dtype: str
    shape: tuple[int, ...]
    preloaded_names: tuple[str, ...]
    durable: bool = False
    tenant: str | None = None  # Only a listing says.

    @staticmethod
    def decode(message: _wire.Message) -> "Resident":
        dtype, names = dtype_name(message.dtype), tuple(message.preloaded_names[:])
        return Resident(message.id, dtype, tuple(message.shape[:]), names, message.durable)

    @staticmethod
    def decode_listed(message: _wire.Message) -> "Resident":
        return Resident.decode(message)._replace(tenant=message.tenant or DEFAULT_TENANT)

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

    A handle from `put`, `append` or `keep` holds what it takes to restore the tensor, so it
    outlives evictions and restarts, works with any client, and can be pickled. A durable one holds
    only the id, since the server has the tensor on disk.

    >>> handle = client.put(np.ones((2, 3), np.float32))
    >>> handle.shape, handle.dtype, handle.id[:7]
    ((2, 3), dtype('float32'), 'sha256:')
    """

    _HOW_TO_FETCH = "download it with client.get(handle)"
    # The id or name whose route it shares. The default also serves pickles that lack it.
    _route_key: str | None = None

    def __init__(
        self, *, resident: Resident | None = None, id: str | None = None, name: str | None = None
    ) -> None:
        self._resident = resident
        self._id = resident.id if resident else id
        self._name = name  # Set if jobs refer to it by a preloaded name.
        self._origin: Origin | None = None
        self._repairs = 0

    @property
    def id(self) -> str:
        """Opaque. Equal tensors have equal ids, unless one was made by an append or recomputed."""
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

    @property
    def durable(self) -> bool:
        """Whether the tensor was in the server's data folder when this handle was made."""
        return self._described().durable

    @property
    def tenant(self) -> str | None:
        """The tensor's owner if the handle is from `tensors`, and otherwise None."""
        return self._described().tenant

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


class Appended:
    """A base, and the rows appended since. Versions share their older rows, as a linked list."""

    __slots__ = ("base", "previous", "rows")

    def __init__(self, base: Node, rows: Payload, previous: "Appended | None" = None) -> None:
        self.base = base
        self.rows = rows
        self.previous = previous

    def tail(self) -> Payload:
        """All the rows after the base."""
        pieces, link = [self.rows.array], self.previous
        while link:
            pieces.append(link.rows.array)
            link = link.previous
        array = np.concatenate(pieces[::-1]) if self.previous else self.rows.array
        return Payload(self.rows.dtype, array)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would follow the links by recursion."""
        return Appended, (self.base, self.tail())


# What a handle's tensor can be restored from.
Origin: TypeAlias = Payload | Output | Appended


class Request(NamedTuple):
    """A job as the caller wrote it."""

    steps: Sequence[Step]
    returns: Sequence[Node]
    # Each handle is filled in from its node when the job succeeds.
    keeps: Sequence[tuple[Node, Handle]] = ()
    # Those of the handles in `keeps` whose tensors go to disk.
    durable: Collection[Handle] = ()
    # The id of a tensor being put, which routes the job as a resident input would.
    route_key: str | None = None
    priority: int = 0  # As on the wire.

    def handles(self) -> list[Handle]:
        """The resident inputs."""
        nodes = [node for step in self.steps for node in step.inputs]
        nodes += self.returns
        nodes += [node for node, _ in self.keeps]
        return [node for node in nodes if isinstance(node, Handle)]


def outputs_of(step: Step) -> list[Output]:
    return [Output(step, index) for index in range(len(step.output_dtypes))]


def dtype_of(node: Node | Appended) -> str | None:
    if isinstance(node, Appended):
        return node.rows.dtype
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


def fixed_shape(node: Node) -> tuple[int, ...] | None:
    """As `known_shape`, but a name may have come to mean a tensor of another shape."""
    return None if isinstance(node, Handle) and node._name is not None else known_shape(node)


def local_payload(node: Node) -> Payload | None:
    """The node's elements, if this process has them."""
    source = node._origin if isinstance(node, Handle) else node
    return source if isinstance(source, Payload) else None
