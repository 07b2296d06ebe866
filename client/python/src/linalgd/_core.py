"""All that the two clients do, as coroutines over a transport.

The blocking transport never suspends them, so the blocking client needs no event loop.
"""

import contextlib
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from linalgd import _errors, _wire
from linalgd._balancer import Balancer
from linalgd._errors import Error
from linalgd._graph import Handle, Output, Request, Resident, Step, outputs_of
from linalgd._info import ServerInfo
from linalgd._operands import Operand, to_node
from linalgd._plan import Plan, Reply, decode_inline, to_outputs
from linalgd._repair import Claims, Repair
from linalgd._replica import Replica, is_down
from linalgd._retry import Retries
from linalgd._settings import Settings, to_seconds
from linalgd._stream import Exchange
from linalgd._tensor import Payload
from linalgd._transport import Transport, time_left

T = TypeVar("T")


class Core:
    def __init__(self, settings: Settings, transport: Transport) -> None:
        self._timeout = settings.timeout
        self._transport = transport
        self._balancer = Balancer(settings, transport)
        self._claims = Claims()

    async def apply(self, steps: Sequence[Step], timeout: float | None) -> Any:
        for step in steps:
            for node in step.inputs:
                _refuse_value(node, steps)
        reply = await self._execute(Request(steps, outputs_of(steps[-1])), self._deadline(timeout))
        return to_outputs(reply.payloads)

    async def put(self, operand: Operand, timeout: float | None) -> Handle:
        node, handle = to_node(operand), Handle()
        _refuse_value(node)
        source = node.copy() if isinstance(node, Payload) else node
        await self.execute(Request((), (), [(source, handle)]), timeout)
        return handle

    async def named(self, name: str, timeout: float | None) -> Handle:
        handle = Handle(name=name)
        await self.execute(Request((), (), [(handle, handle)]), timeout)
        return handle

    async def get(self, tensor: Handle | str, timeout: float | None) -> Any:
        reply = await self.execute(Request((), [_to_handle(tensor)]), timeout)
        return to_outputs(reply.payloads)

    async def delete(self, tensor: Handle | str, timeout: float | None) -> None:
        handle, deadline = _to_handle(tensor), self._deadline(timeout)
        request = _wire.DeleteTensorRequest(id=tensor if isinstance(tensor, str) else tensor.id)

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

    async def tensors(self, timeout: float | None) -> list[Handle]:
        deadline = self._deadline(timeout)

        async def list_from(replica: Replica) -> list[Resident]:
            found: list[Resident] = []
            request = _wire.ListTensorsRequest()
            while True:
                answer = await replica.unary("ListTensors", request.SerializeToString, deadline)
                page = _wire.ListTensorsResponse.FromString(answer)
                found += map(Resident.decode, page.tensors)
                if not page.next_page_token:
                    return found
                request.page_token = page.next_page_token

        lists = await self._on_every_replica(list_from, deadline)
        by_id = {resident.id: resident for found in lists for resident in found}
        return [Handle(resident=by_id[id]) for id in sorted(by_id)]

    async def info(self, timeout: float | None) -> ServerInfo:
        deadline = self._deadline(timeout)
        retries = Retries(self._balancer, deadline)
        while True:
            replica = await self._balancer.pick(deadline, retries.tried)
            try:
                answer = await replica.unary("GetServerInfo", bytes, deadline)
                return ServerInfo._decode(_wire.ServerInfo.FromString(answer))
            except Error as error:
                await self._back_off(retries, error, replica)

    async def execute(self, request: Request, timeout: float | None) -> Reply:
        return await self._execute(request, self._deadline(timeout))

    async def _execute(self, request: Request, deadline: float) -> Reply:
        replica, plan = await self._balancer.pick(deadline), Plan(request, (), keep_restored=False)
        if early := replica.spread.early_repair(request, plan):
            # Whatever goes wrong, the ordinary attempt that follows deals with it.
            with contextlib.suppress(Error):
                return early.finish(await self._send(replica, early, deadline))
        try:
            return plan.finish(await self._send(replica, plan, deadline))
        except Error as error:
            failure = _without_frames(error)
        return await self._recover(request, deadline, replica, plan, failure)

    async def _recover(
        self, request: Request, deadline: float, replica: Replica, plan: Plan, failure: Error
    ) -> Reply:
        """Repairs and retries a request whose first attempt failed."""
        retries, repair = Retries(self._balancer, deadline), Repair(self._claims)
        try:
            while True:
                if failure.reason == "TENSOR_MISSING":
                    if other_repair := repair.extend(plan, failure):
                        await self._transport.wait(other_repair, time_left(deadline))
                elif failure.reason == "TOO_LARGE" and repair.handles:
                    await self._lighten(repair, request, deadline, failure)
                else:
                    if failure.reason == "QUEUE_FULL" and repair.handles:
                        repair.note_full()
                    repair.release()
                    await self._back_off(retries, failure, replica)
                    replica = await self._balancer.pick(deadline, retries.tried)
                plan = Plan(request, repair.handles, repair.keeping)
                try:
                    if repair.handles and not plan.within_limits():
                        raise _errors.too_large("the job and its repairs exceed a job's limits")
                    reply = plan.finish(await self._send(replica, plan, deadline))
                except Error as error:
                    plan.renumber_step(error)
                    failure = _without_frames(error)
                else:
                    replica.spread.note_repaired(plan.restored if repair.keeping else ())
                    return reply
        finally:
            repair.release()

    async def _lighten(
        self, repair: Repair, request: Request, deadline: float, failure: Error
    ) -> None:
        """Shrinks a repair that made its job too large, or raises `failure`."""
        downloading = not request.steps and len(request.returns) == 1
        computed = [
            handle
            for handle in repair.handles
            if isinstance(handle._origin, Output)
            and not (downloading and handle in request.returns)
        ]
        if computed:
            # Each recipe fits a job of its own, whose result then stands in for it.
            repair.release()
            reply = await self._execute(Request((), computed[-1:]), deadline)
            computed[-1]._origin = reply.payloads[0]
        elif repair.keeping:
            repair.keeping = False
        else:
            raise failure

    async def _send(self, replica: Replica, plan: Plan, deadline: float) -> Reply:
        limit = replica.message_limit
        if plan.request_bytes <= limit and plan.known_reply_bytes() < limit:
            try:
                answer = await replica.unary("Execute", plan.encode, deadline)
            except Error as error:
                # Nothing ran. The reply needs chunks, or the server's limit has been lowered.
                if error.reason != "TOO_LARGE":
                    raise
            else:
                result = _wire.Result.FromString(answer)
                return Reply(result, list(map(decode_inline, result.tensors[:])))
        exchange = Exchange(plan)
        reply = await replica.stream(exchange, deadline)
        replica.message_limit = exchange.message_limit
        return reply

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
                await self._back_off(retries, failure, replica)

    async def _back_off(self, retries: Retries, failure: Error, replica: Replica) -> None:
        self._transport.check_usable()
        seconds, error = retries.after(failure, replica)
        if seconds:
            await self._transport.sleep(seconds)
        if error:
            raise error from None

    def _deadline(self, timeout: float | None) -> float:
        return time.monotonic() + (self._timeout if timeout is None else to_seconds(timeout))


def _without_frames(error: Error) -> Error:
    """A stored error's traceback makes a cycle, which would keep the call's arrays alive."""
    error.__traceback__ = error.__context__ = None
    return error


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
