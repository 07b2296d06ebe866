"""One attempt at a request: its encoding as a job, and the decoding of the result."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from linalgd import _affinity, _encoding, _errors, _wire
from linalgd._graph import Appended, Handle, Node, Output, Request, Resident, Step, not_run
from linalgd._origins import Origins, append_step
from linalgd._tensor import Payload, dtype_name

# More than the fields around one input's bytes take.
_INPUT_OVERHEAD = 128


class Reply(NamedTuple):
    result: _wire.Message
    payloads: list[Payload]
    small: bool = False  # Whether `result` is known to take little memory.


def to_outputs(payloads: Sequence[Payload]) -> Any:
    if len(payloads) == 1:
        return payloads[0].to_output()
    return tuple(payload.to_output() for payload in payloads) or None


def versions_used(result: _wire.Message) -> dict[str, Resident]:
    """What each of a job's preloaded names stood for."""
    residents = map(Resident.decode, result.preloaded[:])
    return {name: resident for resident in residents for name in resident.preloaded_names}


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
        self._names: dict[Payload | Handle | Step | Appended, str] = {}
        self._references: list[bytes] = []
        self._program: list[bytes] = []
        self.inline: list[tuple[str, Payload]] = []
        # The handles sent by id, with that id and the count of their repairs at the time.
        self.by_id: list[tuple[Handle, str, int]] = []
        self.named: list[Handle] = []
        self.restored: list[Handle] = []
        self.request_bytes = 0

        if restoring:
            for handle in request.handles():  # Their recipes go ahead of the caller's steps.
                self._name(handle)
        for step in request.steps:
            self._add_step(step)
        returns = tuple(map(self._name, request.returns))
        self._keeps: tuple[str, ...] = ()
        durable: tuple[str, ...] = ()
        self._origins: Origins | None = None
        self._kept_again = self.restored if keep_restored else []
        if request.keeps or self._kept_again:
            self._origins = Origins(request)
            returns += tuple(map(self._name, self._origins.to_fetch))
            self._keeps = self._unique_names([*(n for n, _ in request.keeps), *self._kept_again])
            durable = self._unique_names([n for n, h in request.keeps if h in request.durable])
        self._ending = _encoding.ending(returns, self._keeps, durable, request.priority)
        self.request_bytes += len(self._ending)

    def within_limits(self) -> bool:
        names = max(len(self._keeps), len(self.inline) + len(self._references))
        return len(self._program) <= _wire.MAX_STEPS and names <= _wire.MAX_NAMES

    def _unique_names(self, nodes: Sequence[Node]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._name, nodes)))

    def _name(self, node: Node | Appended) -> str:
        if isinstance(node, Output):
            return f"{self._add_step(node._step)}.{node._index}"
        if name := self._names.get(node):
            return name
        name = f"input{len(self.inline) + len(self._references)}"
        if isinstance(node, Payload):
            self.inline.append((name, node))
            self.request_bytes += _INPUT_OVERHEAD + node.array.nbytes
        elif isinstance(node, Appended):
            name = self._name(Output(append_step(node.base, node.tail()), 0))
        elif node in self._restoring and node._origin is not None:
            name = self._name(node._origin)
            self.restored.append(node)
        else:
            self._add_reference(name, node)
        self._names[node] = name
        return name

    def _add_reference(self, name: str, handle: Handle) -> None:
        repairs, id = handle._repairs, handle._id
        if handle._name is not None:
            encoded = _encoding.resident_input(name, None, handle._name)
            self.named.append(handle)
        elif id is not None:
            encoded = _encoding.resident_input(name, id, None)
            self.by_id.append((handle, id, repairs))
        else:
            raise not_run()
        self._references.append(encoded)
        self.request_bytes += len(encoded)

    def _add_step(self, step: Step) -> str:
        if name := self._names.get(step):
            return name
        inputs = tuple([self._name(node) for node in step.inputs])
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
        parts = [*self._references, *self._program, self._ending]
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
        origins, payloads, asked = self._origins, reply.payloads, len(self._request.returns)
        if len(payloads) != asked + (len(origins.to_fetch) if origins else 0):
            raise _errors.bad_reply(f"it has {len(payloads)} tensors")
        if self._restoring or len(self._program) != len(self._request.steps):
            self._keep_own_times(reply.result.report)
        versions = self._follow_names(reply.result) if self.named else {}
        if origins is None:
            return reply
        if len(reply.result.kept) != len(self._keeps):
            raise _errors.bad_reply(f"it has {len(reply.result.kept)} ids")
        kept = dict(zip(self._keeps, map(Resident.decode, reply.result.kept[:]), strict=True))
        origins.receive(payloads[asked:], versions)
        request, route_key = self._request, _affinity.job_key(self._request)
        for node, handle in request.keeps:
            handle._origin = None if handle in request.durable else origins.of(node)
            handle._route_key = _affinity.inherited_key(node, route_key)
            handle._describe(kept[self._name(node)])
        for handle in self._kept_again:
            handle._describe(kept[self._name(handle)])
            handle._repairs += 1
        return Reply(reply.result, payloads[:asked])

    def _keep_own_times(self, report: _wire.Message) -> None:
        """Drops the times of the steps that the client added, so the rest match the caller's."""
        times = {f"step{place}": seconds for place, seconds in enumerate(report.step_seconds)}
        names = [self._names[step] for step in self._request.steps]
        report.step_seconds[:] = [times[name] for name in names if name in times]

    def _follow_names(self, result: _wire.Message) -> dict[Handle, Handle]:
        """Updates the named handles. Returns, for each, a handle to the version that was used."""
        used = versions_used(result)
        versions = {}
        for handle in self.named:
            # An older server does not say, and changes its names only when it starts.
            if resident := used.get(handle._name or "", handle._resident):
                if resident.id != handle._id:
                    handle._describe(resident)
                versions[handle] = Handle(resident=resident)
        return versions
