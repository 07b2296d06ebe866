"""Sees a request through: picks a replica, repairs what it lacks, and retries."""

import contextlib

from linalgd import _affinity, _errors, _wire
from linalgd._balancer import Balancer
from linalgd._errors import Error
from linalgd._graph import Appended, Handle, Output, Request
from linalgd._plan import Plan, Reply, decode_inline
from linalgd._repair import Claims, Repair, restorable
from linalgd._replica import Replica
from linalgd._retry import Retries
from linalgd._stream import Exchange
from linalgd._transport import Transport, time_left

_SMALL = 4096  # Bytes in a reply.


class Runner:
    def __init__(self, balancer: Balancer, transport: Transport, affinity: bool) -> None:
        self._balancer = balancer
        self._transport = transport
        self._affinity = affinity
        self._claims = Claims()

    async def run(self, request: Request, deadline: float, replica: Replica | None = None) -> Reply:
        """The first attempt goes to `replica`, if one is given."""
        key = _affinity.job_key(request) if self._affinity else None
        route = _affinity.route_of(key) if key else None
        replica = replica or await self._balancer.pick(deadline, (), route)
        plan = Plan(request, (), keep_restored=False)
        if early := replica.spread.early_repair(request, plan):
            try:
                return early.finish(await _send(replica, early, route, deadline))
            except Error as error:
                # Whatever else goes wrong, the ordinary attempt that follows deals with it.
                if _errors.is_cancelled_job(error):
                    raise
        try:
            return plan.finish(await _send(replica, plan, route, deadline))
        except Error as error:
            failure = _without_frames(error)
        try:
            return await self._recover(request, route, deadline, replica, plan, failure)
        except Error as error:
            if plan.named and request.steps and error.reason.startswith("BAD_"):
                # A refusal does not say what the names stand for now, which may be its cause.
                keeps = [(handle, handle) for handle in plan.named]
                look_up = Request((), (), keeps, priority=request.priority)
                with contextlib.suppress(Error):
                    await self.run(look_up, deadline, replica)
            raise

    async def back_off(self, retries: Retries, failure: Error, replica: Replica) -> None:
        """Waits for the next attempt, or raises if there is to be none."""
        self._transport.check_usable()
        seconds, error = retries.after(failure, replica)
        if seconds:
            await self._transport.sleep(seconds)
        if error:
            raise error from None

    async def _recover(
        self,
        request: Request,
        route: str | None,
        deadline: float,
        replica: Replica,
        plan: Plan,
        failure: Error,
    ) -> Reply:
        """Repairs and retries a request whose first attempt failed."""
        retries = Retries(self._balancer, deadline, searching=route is not None)
        repair = Repair(self._claims)
        try:
            while True:
                if lost := restorable(plan, failure):
                    if other_repair := repair.extend(lost):
                        await self._transport.wait(other_repair, time_left(deadline))
                elif failure.reason == "TOO_LARGE" and repair.handles:
                    await self._lighten(repair, request, deadline, replica, failure)
                else:
                    if failure.reason == "QUEUE_FULL" and repair.handles:
                        repair.note_full()
                    repair.release()
                    await self.back_off(retries, failure, replica)
                    replica = await self._balancer.pick(deadline, retries.tried, route)
                plan = Plan(request, repair.handles, repair.keeping)
                try:
                    if repair.handles and not plan.within_limits():
                        raise _errors.too_large("the job and its repairs exceed a job's limits")
                    reply = plan.finish(await _send(replica, plan, route, deadline))
                except Error as error:
                    plan.renumber_step(error)
                    failure = _without_frames(error)
                else:
                    replica.spread.note_repaired(plan.restored if repair.keeping else ())
                    return reply
        finally:
            repair.release()

    async def _lighten(
        self, repair: Repair, request: Request, deadline: float, replica: Replica, failure: Error
    ) -> None:
        """Shrinks a repair that made its job too large, or raises `failure`."""
        alone = not request.steps and len(request.returns) + len(request.keeps) == 1
        appended = [
            handle
            for handle in repair.handles
            if isinstance(handle._origin, Appended) and handle not in repair.restored_apart
        ]
        downloading = not request.steps and len(request.returns) == 1
        computed = [
            handle
            for handle in repair.handles
            if isinstance(handle._origin, Output)
            and not (downloading and handle in request.returns)
        ]
        if appended and not alone:
            # In a job of its own, it takes no more room than the append that made it.
            repair.release()
            repair.restored_apart.add(appended[-1])
            restore = Request((), (), [(appended[-1], Handle())], priority=request.priority)
            await self.run(restore, deadline, replica)
        elif computed:
            # Each recipe fits a job of its own, whose result then stands in for it.
            repair.release()
            reply = await self.run(Request((), computed[-1:], priority=request.priority), deadline)
            computed[-1]._origin = reply.payloads[0]
        elif repair.keeping:
            repair.keeping = False
        else:
            raise failure


async def _send(replica: Replica, plan: Plan, route: str | None, deadline: float) -> Reply:
    limit = replica.message_limit
    if plan.request_bytes <= limit and plan.known_reply_bytes() < limit:
        try:
            answer = await replica.unary("Execute", plan.encode, deadline, route)
        except Error as error:
            # Nothing ran. The reply needs chunks, or the server's limit has been lowered.
            if error.reason != "TOO_LARGE":
                raise
        else:
            result = _wire.Result.FromString(answer)
            return Reply(result, list(map(decode_inline, result.tensors[:])), len(answer) < _SMALL)
    exchange = Exchange(plan)
    reply = await replica.stream(exchange, deadline, route)
    replica.message_limit = exchange.message_limit
    return reply


def _without_frames(error: Error) -> Error:
    """A stored error's traceback makes a cycle, which would keep the call's arrays alive."""
    error.__traceback__ = error.__context__ = None
    return error
