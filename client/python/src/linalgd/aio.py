"""The asyncio twin of `linalgd`: every call that reaches the server is awaited.

>>> import asyncio
>>> async def main():
...     async with linalgd.aio.connect("127.0.0.1:50051") as client:
...         L = await client.put([[2.0]])
...         return await asyncio.gather(*(client.solve_triangular(L, [b]) for b in (2, 4)))
>>> asyncio.run(main())
[array([1.]), array([2.])]
"""

from collections.abc import Coroutine, Sequence
from typing import Any

from linalgd._asyncio_transport import AsyncioTransport
from linalgd._core import Core
from linalgd._credentials import Pem
from linalgd._graph import Handle, Step
from linalgd._info import JobInfo, ServerInfo
from linalgd._job import JobBuilder
from linalgd._operands import Operand
from linalgd._operations import Operations
from linalgd._settings import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, Priority, Settings
from linalgd._tensor import Array

__all__ = ["Client", "Job", "connect"]


def connect(
    address: str = DEFAULT_ADDRESS,
    timeout: float = DEFAULT_TIMEOUT,
    *,
    token: str | None = None,
    ca: Pem | None = None,
    cert: Pem | None = None,
    key: Pem | None = None,
    affinity: bool = False,
    priority: Priority = "normal",
) -> "Client":
    """As `linalgd.connect`. It does no I/O, so it is not awaited."""
    return Client(Settings(address, timeout, token, ca, cert, key, affinity, priority))


class Job(JobBuilder):
    """As `linalgd.Job`. Only `run` is awaited."""

    async def run(self, *values: Operand, timeout: float | None = None) -> Any:
        """As `linalgd.Job.run`."""
        return await self._run(values, timeout)


class Client(Operations[Coroutine[Any, Any, Array], Coroutine[Any, Any, tuple[Array, ...]]]):
    """As `linalgd.Client`, for the tasks of one event loop. Cancelling a task cancels its job.

    Leave an array unchanged until the call that was given it has finished.
    """

    def __init__(self, settings: Settings) -> None:
        self._transport = AsyncioTransport(settings)
        self._core = Core(settings, self._transport)

    async def put(
        self, array: Operand, *, durable: bool = False, timeout: float | None = None
    ) -> Handle:
        """As `linalgd.Client.put`."""
        return await self._core.put(array, durable, timeout)

    async def append(
        self, handle: Operand, rows: Operand, *, durable: bool = False, timeout: float | None = None
    ) -> Handle:
        """As `linalgd.Client.append`."""
        return await self._core.append(handle, rows, durable, timeout)

    async def get(self, tensor: Handle | str, *, timeout: float | None = None) -> Any:
        """As `linalgd.Client.get`."""
        return await self._core.get(tensor, timeout)

    async def delete(
        self,
        tensor: Handle | str,
        *,
        durable: bool = False,
        tenant: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """As `linalgd.Client.delete`."""
        await self._core.delete(tensor, durable, tenant, timeout)

    async def named(self, name: str, *, timeout: float | None = None) -> Handle:
        """As `linalgd.Client.named`."""
        return await self._core.named(name, timeout)

    async def tensors(self, *, durable: bool = False, timeout: float | None = None) -> list[Handle]:
        """As `linalgd.Client.tensors`."""
        return await self._core.tensors(durable, timeout)

    async def jobs(self, *, timeout: float | None = None) -> list[JobInfo]:
        """As `linalgd.Client.jobs`."""
        return await self._core.jobs(timeout)

    async def cancel(self, job_id: str, *, timeout: float | None = None) -> bool:
        """As `linalgd.Client.cancel`."""
        return await self._core.cancel(job_id, timeout)

    async def info(self, *, timeout: float | None = None) -> ServerInfo:
        """As `linalgd.Client.info`."""
        return await self._core.info(timeout)

    def job(self, *, priority: Priority | None = None) -> Job:
        """As `linalgd.Client.job`."""
        return Job(self._core, priority)

    async def close(self) -> None:
        """As `linalgd.Client.close`."""
        await self._transport.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._core.settings,)

    async def __aenter__(self) -> "Client":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _apply(self, steps: Sequence[Step], timeout: float | None) -> Any:
        return self._core.apply(steps, timeout)
