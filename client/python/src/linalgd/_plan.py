"""One attempt at a request: its encoding as a job, and the decoding of the result."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from linalgd import _encoding, _errors, _wire
from linalgd._graph import (
    Handle,
    Node,
    Output,
    Request,
    Resident,
    Step,
    has_long_recipe,
    not_run,
)
from linalgd._tensor import Payload, dtype_name

# More than the fields around one input's bytes take.
_INPUT_OVERHEAD = 128


class Reply(NamedTuple):
    result: _wire.Message
    payloads: list[Payload]


def to_outputs(payloads: Sequence[Payload]) -> Any:
    if len(payloads) == 1:
        return payloads[0].to_output()
    return tuple(payload.to_output() for payload in payloads) or None


def decode_inline(tensor: _wire.Message) -> Payload:
    try:
        # A slice of a repeated field is quicker than a loop, which ends with an exception.
        view = Payload.of_bytes(dtype_name(tensor.dtype), tensor.shape[:], data := tensor.data)
    except (TypeError, ValueError) as cause:
        raise _errors.bad_reply(str(cause)) from cause
    if view.array.nbytes != len(data):
        raise _errors.bad_reply(f"{len(data)} bytes for a tensor of {view.array.nbytes}")
    view.array = view.array.copy()  # Callers expect to write to their results.
    return view


class Plan:
    """Handles in `restoring` are replaced by their bytes or recipes; the rest go by reference."""

    def __init__(self, request: Request, restoring: Collection[Handle], keep_restored: bool):
        self._request = request
        self._restoring = restoring
        self._names: dict[Payload | Handle | Step, str] = {}
        self._names_in_recipes: dict[Payload | Handle | Step, str] = {}
        self._references: list[bytes] = []
        self._program: list[bytes] = []
        self.inline: list[tuple[str, Payload]] = []
        # The handles sent by id, with that id and the count of their repairs at the time.
        self.by_id: list[tuple[Handle, str, int]] = []
        self.restored: list[Handle] = []
        self.request_bytes = 0

        if restoring:
            self._add_recipes()
        for step in request.steps:
            self._add_step(step)
        returns = tuple(map(self._name, request.returns))
        self._keeps: tuple[str, ...] = ()
        # Fetching these ends a chain of recipes, which would otherwise grow for ever.
        self._fetched: list[Node] = []
        self._kept_again = self.restored if keep_restored else []
        if request.keeps or self._kept_again:
            self._keeps = tuple(self._name(node) for node, _ in request.keeps)
            self._fetched = [node for node, _ in request.keeps if has_long_recipe(node)]
            returns += tuple(map(self._name, self._fetched))
            self._keeps += tuple(map(self._name, self._kept_again))
        self._results = _encoding.results(returns, self._keeps)
        self.request_bytes += len(self._results)

    def within_limits(self) -> bool:
        names = max(len(self._keeps), len(self.inline) + len(self._references))
        return len(self._program) <= _wire.MAX_STEPS and names <= _wire.MAX_NAMES

    def _add_recipes(self) -> None:
        request = self._request
        inputs = [node for step in request.steps for node in step.inputs]
        for node in (*inputs, *request.returns, *(node for node, _ in request.keeps)):
            if isinstance(node, Handle):
                self._name(node)

    def _name(self, node: Node, in_recipe: bool = False) -> str:
        if isinstance(node, Output):
            step = self._names.get(node._step) or self._add_step(node._step, in_recipe)
            return f"{step}.{node._index}"
        # A preloaded tensor may be two inputs: by id for recipes, and by name for the caller.
        pinned = in_recipe and isinstance(node, Handle) and node._name is not None
        names = self._names_in_recipes if pinned else self._names
        if name := names.get(node):
            return name
        name = f"input{len(self.inline) + len(self._references)}"
        if isinstance(node, Payload):
            self.inline.append((name, node))
            self.request_bytes += _INPUT_OVERHEAD + node.array.nbytes
        elif node in self._restoring and node._origin is not None:
            name = self._name(node._origin, in_recipe=True)
            self.restored.append(node)
        else:
            self._add_reference(name, node, in_recipe)
        names[node] = name
        return name

    def _add_reference(self, name: str, handle: Handle, in_recipe: bool) -> None:
        repairs, id = handle._repairs, handle._id
        # A recipe must give the same tensor again, even if a name has come to mean another.
        if handle._name is not None and not in_recipe:
            encoded = _encoding.resident_input(name, None, handle._name)
        elif id is not None:
            encoded = _encoding.resident_input(name, id, None)
            self.by_id.append((handle, id, repairs))
        else:
            raise not_run()
        self._references.append(encoded)
        self.request_bytes += len(encoded)

    def _add_step(self, step: Step, in_recipe: bool = False) -> str:
        if name := self._names.get(step):
            return name
        inputs = tuple([self._name(node, in_recipe) for node in step.inputs])
        name = self._names[step] = f"step{len(self._program)}"
        outputs = len(step.output_dtypes)
        encoded = _encoding.step(step.op, inputs, name, outputs, **step.attributes)
        self._program.append(encoded)
        self.request_bytes += len(encoded)
        return name

    def known_reply_bytes(self) -> int:
        """A lower bound: only the server knows the sizes of the steps' outputs."""
        total = 0
        for node in self._request.returns:
            if isinstance(node, Handle) and node._resident:
                total += node._resident.nbytes
        return total

    def encode(self, chunked: bool = False) -> bytes:
        parts = [*self._references, *self._program, self._results]
        for name, payload in self.inline:
            shape, size = payload.array.shape, payload.array.nbytes
            parts.append(_encoding.tensor_input(name, payload.dtype, shape, size, chunked))
            if not chunked:
                parts.append(payload.dense())
        return b"".join(parts)

    def renumber_step(self, error: _errors.Error) -> None:
        """Makes the error's step, in its text too, the caller's own. A recipe's step has none."""
        if error.step is None:
            return
        own = {self._names[step]: place for place, step in enumerate(self._request.steps)}
        sent, error.step = f"step {error.step} ", own.get(f"step{error.step}")
        if error.message.startswith(sent):
            subject = "a handle's step " if error.step is None else f"step {error.step} "
            error.message = subject + error.message.removeprefix(sent)
            error.args = (error.code, error.reason, error.message)

    def finish(self, reply: Reply) -> Reply:
        """Updates the handles, and returns the part of the reply that the caller asked for."""
        request, payloads = self._request, reply.payloads
        asked = len(request.returns)
        if len(payloads) != asked + len(self._fetched):
            raise _errors.bad_reply(f"it has {len(payloads)} tensors")
        if not self._keeps:
            return reply
        kept = [Resident.decode(message) for message in reply.result.kept]
        if len(kept) != len(request.keeps) + len(self._kept_again):
            raise _errors.bad_reply(f"it has {len(kept)} ids")
        fetched = dict(zip(self._fetched, payloads[asked:], strict=True))
        for (node, handle), resident in zip(request.keeps, kept, strict=False):
            origin = fetched.get(node, node)
            handle._origin = origin._origin if isinstance(origin, Handle) else origin
            handle._describe(resident)
        for handle, resident in zip(self._kept_again, kept[len(request.keeps) :], strict=True):
            handle._describe(resident)
            handle._repairs += 1
        return Reply(reply.result, payloads[:asked])
