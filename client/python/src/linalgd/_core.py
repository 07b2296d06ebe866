"""All that the two clients do, as coroutines over a transport.

The blocking transport never suspends them, so the blocking client needs no event loop.
"""

import hashlib
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from linalgd import _errors, _wire
from linalgd._balancer import Balancer
from linalgd._call import Call
from linalgd._errors import Error
from linalgd._graph import DEFAULT_TENANT, Handle, Node, Output, Request, Resident, Step, outputs_of
from linalgd._info import JobInfo, ServerInfo
from linalgd._operands import Operand, retype_literals, to_node, to_nodes
from linalgd._origins import append_step
from linalgd._plan import Reply, to_outputs
from linalgd._replica import Replica, is_down
from linalgd._retry import Retries
from linalgd._runner import Runner
from linalgd._settings import Settings, to_name, to_option, to_seconds
from linalgd._tensor import Payload
from linalgd._transport import Transport

T = TypeVar("T")

# From this size, `put` asks for a tensor by its id before it sends it.
_LARGE_TENSOR = 1 << 20


class Core:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self.settings = settings
        self._priority = settings.priority
        self._transport = transport
        self._balancer = Balancer(settings, transport)
        self._runner = Runner(self._balancer, transport, settings.affinity)

    async def apply(self, steps: Sequence[Step], timeout: float | None) -> Any:
        with Call(steps[-1].op) as call:
            for step in steps:
                for node in step.inputs:
                    _refuse_value(node, steps)
            request = Request(steps, outputs_of(steps[-1]), priority=self._priority)
            deadline = self._deadline(timeout)
            while True:
                try:
                    reply = await self._runner.run(request, deadline)
                except Error as error:
                    if error.reason != "BAD_DTYPE" or not retype_literals(steps):
                        raise
                else:
                    call.note_reply(reply, steps)
                    return to_outputs(reply.payloads)

    async def put(self, operand: Operand, durable: bool, timeout: float | None) -> Handle:
        with Call("put") as call:
            durable, handle = to_option("durable", durable), Handle()
            id: str | None = None
            node = _to_source(to_node(operand), durable)
            if isinstance(node, Payload):
                large = node.array.nbytes >= _LARGE_TENSOR
                if large or self.settings.affinity:
                    id = await self._id_of(node)
                if large:
                    # If the server lacks it, the upload is an ordinary repair.
                    by_id = Handle(id=id)
                    by_id._origin, node = node, by_id
            on_disk = [handle] if durable else ()
            request = Request((), (), [(node, handle)], on_disk, id, self._priority)
            call.note_reply(await self.execute(request, timeout), ())
            return handle

    async def append(
        self, parent: Operand, rows: Operand, durable: bool, timeout: float | None
    ) -> Handle:
        with Call("append") as call:
            durable, handle = to_option("durable", durable), Handle()
            step = append_step(*(_to_source(node, durable) for node in to_nodes((parent, rows))))
            keeps, on_disk = [(Output(step, 0), handle)], [handle] if durable else ()
            request = Request([step], (), keeps, on_disk, priority=self._priority)
            call.note_reply(await self.execute(request, timeout), [step])
            return handle

    async def named(self, name: str, timeout: float | None) -> Handle:
        with Call("named") as call:
            handle = Handle(name=name)
            request = Request((), (), [(handle, handle)], priority=self._priority)
            call.note_reply(await self.execute(request, timeout), ())
            return handle

    async def get(self, tensor: Handle | str, timeout: float | None) -> Any:
        with Call("get") as call:
            request = Request((), [_to_handle(tensor)], priority=self._priority)
            reply = await self.execute(request, timeout)
            call.note_reply(reply, ())
            return to_outputs(reply.payloads)

    async def delete(
        self, tensor: Handle | str, durable: bool, tenant: str | None, timeout: float | None
    ) -> None:
        with Call("delete"):
            handle, deadline = _to_handle(tensor), self._deadline(timeout)
            id = tensor if isinstance(tensor, str) else tensor.id
            request = _wire.DeleteTensorRequest(id=id, durable=to_option("durable", durable))
            if tenant is not None:
                request.tenant = to_name("tenant", tenant)
            elif isinstance(tensor, Handle) and tensor.tenant not in (None, DEFAULT_TENANT):
                request.tenant = tensor.tenant  # Several tenants may have the id.

            async def delete_from(replica: Replica) -> Error | None:
                try:
                    await replica.unary("DeleteTensor", request.SerializeToString, deadline)
                except Error as error:
                    if error.reason != "TENSOR_MISSING":
                        raise
                    return error
                return None

            misses = await self._on_every_replica(delete_from, deadline)
            # The owner of a handle that can be restored never hears of evictions.
            if misses[0] and all(misses) and handle._origin is None:
                raise misses[0]

    async def tensors(self, durable: bool, timeout: float | None) -> list[Handle]:
        with Call("tensors"):
            durable, deadline = to_option("durable", durable), self._deadline(timeout)

            async def list_from(replica: Replica) -> list[Resident]:
                found: list[Resident] = []
                request = _wire.ListTensorsRequest(durable=durable)
                while True:
                    answer = await replica.unary("ListTensors", request.SerializeToString, deadline)
                    page = _wire.ListTensorsResponse.FromString(answer)
                    found += map(Resident.decode_listed, page.tensors)
                    if not page.next_page_token:
                        return found
                    request.page_token = page.next_page_token

            lists = await self._on_every_replica(list_from, deadline)
            unique = {(each.id, each.tenant): each for found in lists for each in found}
            return [Handle(resident=unique[key]) for key in sorted(unique)]

    async def jobs(self, timeout: float | None) -> list[JobInfo]:
        with Call("jobs"):
            deadline = self._deadline(timeout)
            answers = await self._on_every_replica(
                lambda replica: replica.unary("ListJobs", bytes, deadline), deadline
            )
            lists = [_wire.ListJobsResponse.FromString(answer).jobs for answer in answers]
            # Two addresses may lead to one server.
            unique = {job.id: JobInfo._decode(job) for found in lists for job in found}
            return sorted(unique.values(), key=lambda job: (-job.device_seconds, -job.age_seconds))

    async def cancel(self, job_id: str, timeout: float | None) -> bool:
        with Call("cancel"):
            deadline = self._deadline(timeout)
            encode = _wire.CancelJobRequest(id=to_name("job_id", job_id)).SerializeToString
            answers = await self._on_every_replica(
                lambda replica: replica.unary("CancelJob", encode, deadline), deadline
            )
            return any(_wire.CancelJobResponse.FromString(answer).found for answer in answers)

    async def info(self, timeout: float | None) -> ServerInfo:
        with Call("info"):
            deadline = self._deadline(timeout)
            retries = Retries(self._balancer, deadline)
            while True:
                replica = await self._balancer.pick(deadline, retries.tried)
                try:
                    answer = await replica.unary("GetServerInfo", bytes, deadline)
                    return ServerInfo._decode(_wire.ServerInfo.FromString(answer))
                except Error as error:
                    await self._runner.back_off(retries, error, replica)

    async def execute(self, request: Request, timeout: float | None) -> Reply:
        return await self._runner.run(request, self._deadline(timeout))

    async def _id_of(self, payload: Payload) -> str:
        """As the server works it out. Were the two to differ, `put` would only upload more."""
        shape = ",".join(map(str, payload.array.shape))
        digest = hashlib.sha256(f"{payload.dtype}[{shape}]".encode())
        for piece in payload.pieces(_LARGE_TENSOR):
            digest.update(piece)
            await self._transport.sleep(0)  # Lets an event loop's other tasks run.
        return f"sha256:{digest.hexdigest()}"

    async def _on_every_replica(
        self, action: Callable[[Replica], Awaitable[T]], deadline: float
    ) -> list[T]:
        """Passes over replicas that are down, unless all are."""
        retries = Retries(self._balancer, deadline)
        while True:
            answers: list[T] = []
            down: list[tuple[Error, Replica]] = []
            for replica in await self._balancer.all_up(deadline):
                try:
                    answers.append(await action(replica))
                except Error as error:
                    if not is_down(error):
                        raise
                    down.append((error, replica))
            if answers:
                return answers
            for failure, replica in down:
                await self._runner.back_off(retries, failure, replica)

    def _deadline(self, timeout: float | None) -> float:
        seconds = self.settings.timeout if timeout is None else to_seconds(timeout)
        return time.monotonic() + seconds


def _to_source(node: Node, durable: bool) -> Node:
    """A handle that may have to restore its tensor needs a copy that the caller cannot change."""
    _refuse_value(node)
    return node.copy() if isinstance(node, Payload) and not durable else node


def _refuse_value(node: object, own_steps: Sequence[Step] = ()) -> None:
    if isinstance(node, Output) and node._step not in own_steps:
        raise _errors.invalid("BAD_REQUEST", f"{node} belongs to a job; use job.run or job.keep")


def _to_handle(tensor: object) -> Handle:
    if isinstance(tensor, str):
        return Handle(id=tensor)
    if isinstance(tensor, Handle):
        return tensor
    kind = type(tensor).__name__
    raise _errors.invalid("BAD_REQUEST", f"the tensor is a {kind}; expected a handle or an id")
