"""Collects the steps of a job, for either client."""

from collections.abc import Sequence
from typing import Any

from linalgd import _errors
from linalgd._call import Call
from linalgd._core import Core
from linalgd._graph import Handle, Node, Output, Request, Step, known_shape, outputs_of
from linalgd._info import Report
from linalgd._operands import Operand, to_node
from linalgd._operations import Operations
from linalgd._plan import to_outputs, versions_used
from linalgd._settings import Priority, to_option, to_priority
from linalgd._tensor import Payload
from linalgd._value import Value


class JobBuilder(Operations[Value, tuple[Value, ...]]):
    def __init__(self, core: Core, priority: Priority | None = None) -> None:
        self._core = core
        self._priority = core.settings.priority if priority is None else to_priority(priority)
        self._steps: list[Step] = []
        self._keeps: dict[Handle, Node] = {}
        self._durable: set[Handle] = set()
        self._assumed_shapes: set[tuple[str, tuple[int, ...]]] = set()  # Of preloaded names.
        self._copies: dict[int, Payload] = {}  # By the identity of the array, and of its copy.
        self.report: Report | None = None
        """Where and how the job ran, once it has."""

    def input(self, x: Operand) -> Value:
        """Turns an array or a handle into a value of this job, which takes Python's operators.

        >>> job = client.job()
        >>> x = job.input([1.0, 2.0])
        >>> job.run(x @ x + 1)
        array(6.)
        """
        return Value(self, self._adopt(to_node(x)))

    def keep(self, value: Operand, *, durable: bool = False) -> Handle:
        """Leaves a value on the server. The handle is usable once the job has run.

        With `durable`, the value is in the server's data folder by then, as for `Client.put`.

        >>> job = client.job()
        >>> y = job.keep(job.solve_triangular([[2.0]], [6.0]))
        >>> job.run()
        >>> client.get(y)
        array([3.])
        """
        handle = Handle()
        if to_option("durable", durable):
            self._durable.add(handle)
        node = self._keeps[handle] = self._adopt(to_node(value))
        # So that later steps know its dtype before the job has run.
        handle._origin = node._origin if isinstance(node, Handle) else node
        return handle

    def _apply(self, steps: Sequence[Step], timeout: float | None) -> Value | tuple[Value, ...]:
        if timeout is not None:
            raise _errors.invalid("BAD_REQUEST", "a step has no timeout; pass it to job.run()")
        for step in steps:
            step.inputs = [self._adopt(node) for node in step.inputs]
            self._steps.append(step)
        values = [Value(self, output) for output in outputs_of(steps[-1])]
        return values[0] if len(values) == 1 else tuple(values)

    def _assume_shape(self, node: Node) -> tuple[int, ...] | None:
        """For steps that are right only for this shape. `run` fails if a name has had another."""
        if isinstance(node, Handle) and node._name is not None:
            self._assumed_shapes.add((node._name, node.shape))
        return known_shape(node)

    def _adopt(self, node: Node) -> Node:
        if isinstance(node, Handle):
            return self._keeps.get(node, node)
        if isinstance(node, Output):
            if node._step not in self._steps:
                raise _errors.invalid("BAD_REQUEST", f"{node} belongs to another job")
            return node
        # The caller may refill its array before `run`, and a recipe needs it long afterwards.
        copy = self._copies.get(id(node.array))
        if copy is node:
            return node
        if copy is None or copy.dtype != node.dtype or not copy.has_same_bits(node):
            copy = node.copy()
            self._copies[id(node.array)] = self._copies[id(copy.array)] = copy
        return copy

    async def _run(self, values: Sequence[Operand], timeout: float | None) -> Any:
        with Call("job") as call:
            returns = [self._adopt(to_node(value)) for value in values]
            keeps = [(node, handle) for handle, node in self._keeps.items()]
            request = Request(
                tuple(self._steps), returns, keeps, self._durable, priority=self._priority
            )
            reply = await self._core.execute(request, timeout)
            for name, shape in self._assumed_shapes:
                if (used := versions_used(reply.result).get(name)) and used.shape != shape:
                    raise _errors.invalid(
                        "BAD_SHAPE",
                        f"{name!r} now has shape {used.shape}, but the job indexes it as {shape}; "
                        "build the job again",
                    )
            call.note_reply(reply, request.steps)
            self.report = Report._decode(reply.result.report)
            return to_outputs(reply.payloads)
