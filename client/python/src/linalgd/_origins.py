"""What the handles that a job keeps are restored from, and what the job must fetch for that."""

import math
from collections.abc import Mapping, Sequence

from linalgd import _wire
from linalgd._graph import (
    Appended,
    Handle,
    Node,
    Origin,
    Output,
    Request,
    Step,
    fixed_shape,
    local_payload,
    shared_dtype,
)
from linalgd._tensor import Payload

# A handle whose recipe would be longer holds its bytes instead.
_MAX_RECIPE_STEPS = 16


class Origins:
    """An append remembers its new rows, and any other value its recipe."""

    def __init__(self, request: Request) -> None:
        kept = [node for node, handle in request.keeps if handle not in request.durable]
        self._new_rows = _new_rows(request.steps)
        self.to_fetch = self._lacking(kept)
        if self._new_rows and not _has_room(request, self.to_fetch):
            self._new_rows = {}
            self.to_fetch = self._lacking(kept)
        self._fetched: Mapping[Node, Payload] = {}
        self._versions: Mapping[Handle, Handle] = {}
        self._pinned_steps: dict[Step, Step] = {}

    def receive(self, payloads: Sequence[Payload], versions: Mapping[Handle, Handle]) -> None:
        """Takes the tensors of `to_fetch`, and what each named handle stood for in the job."""
        self._fetched = dict(zip(self.to_fetch, payloads, strict=True))
        self._versions = versions

    def of(self, node: Node) -> Origin | None:
        start, pieces = self._split(node)
        base = self._fetched.get(start) or self._pin(start)
        origin = base._origin if isinstance(base, Handle) else base
        for piece in pieces:
            rows = piece if isinstance(piece, Payload) else self._fetched[piece]
            if isinstance(origin, Appended):
                origin = Appended(origin.base, rows, origin)
            else:
                origin = Appended(base, rows)
        return origin

    def _split(self, node: Node) -> tuple[Node, list[Node]]:
        """Returns what the job's appends started from, and their rows in order."""
        pieces: list[Node] = []
        while isinstance(node, Output) and node._step in self._new_rows:
            pieces += reversed(self._new_rows[node._step])
            node = node._step.inputs[0]
        return node, pieces[::-1]

    def _lacking(self, kept: Sequence[Node]) -> list[Node]:
        lacking: list[Node] = []
        for start, pieces in map(self._split, kept):
            # Fetching it ends a chain of recipes, which would otherwise grow for ever.
            if isinstance(start, Output) and _has_long_recipe(start):
                lacking.append(start)
            lacking += [piece for piece in pieces if not isinstance(piece, Payload)]
        return list(dict.fromkeys(lacking))

    def _pin(self, node: Node) -> Node:
        """A recipe must give the same tensor again, even if a name has come to mean another."""
        if not self._versions or isinstance(node, Payload):
            return node
        if isinstance(node, Handle):
            return self._versions.get(node, node)
        # The job may run again, so its own steps must go on using the names.
        if (step := node._step) not in self._pinned_steps:
            inputs = list(map(self._pin, step.inputs))
            self._pinned_steps[step] = Step(step.op, inputs, step.attributes, step.output_dtypes)
        return Output(self._pinned_steps[step], node._index)


def append_step(parent: Node, rows: Node) -> Step:
    inputs = [parent, rows]
    return Step("concatenate", inputs, {"axis": 0, "append": True}, [shared_dtype(inputs)])


def is_append(step: Step) -> bool:
    """For `cholesky_append`, only if the factor also turns out to be packed."""
    if len(step.inputs) < 2:
        return False
    if step.op == "cholesky_append":
        return step.attributes.get("lower") is False
    return step.op == "concatenate" and step.attributes.get("append") is True


def _new_rows(steps: Sequence[Step]) -> dict[Step, list[Node]]:
    """What each append adds. A factor's new column is a slice that the job does not have yet."""
    rows: dict[Step, list[Node]] = {}
    shapes: dict[Step, tuple[int, ...]] = {}
    for step in filter(is_append, steps):
        if step.op == "concatenate":
            rows[step] = [local_payload(node) or node for node in step.inputs[1:]]
            continue
        factor = step.inputs[0]
        shape = shapes.get(factor._step) if isinstance(factor, Output) else fixed_shape(factor)
        if shape is not None and len(shape) == 1:
            stop = shape[0] + math.isqrt(2 * shape[0]) + 1
            bounds = {"axis": 0, "start": shape[0], "stop": stop}
            rows[step] = [Output(Step("slice", [Output(step, 0)], bounds, step.output_dtypes), 0)]
            shapes[step] = (stop,)
    return rows


def _has_room(request: Request, to_fetch: Sequence[Node]) -> bool:
    steps = {*request.steps, *(node._step for node in to_fetch if isinstance(node, Output))}
    return len(steps) <= _wire.MAX_STEPS and len(request.returns) + len(to_fetch) <= _wire.MAX_NAMES


def _has_long_recipe(output: Output) -> bool:
    steps: set[Step | Appended] = set()
    unvisited: list[Node | Appended | None] = [output]
    while unvisited and len(steps) <= _MAX_RECIPE_STEPS:
        source = unvisited.pop()
        if isinstance(source, Handle):
            unvisited.append(source._origin)
        elif isinstance(source, Appended) and source not in steps:
            steps.add(source)
            unvisited.append(source.base)
        elif isinstance(source, Output) and source._step not in steps:
            steps.add(source._step)
            unvisited.extend(source._step.inputs)
    return len(steps) > _MAX_RECIPE_STEPS
