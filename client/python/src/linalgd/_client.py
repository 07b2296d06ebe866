"""The blocking client."""

from collections.abc import Sequence
from typing import Any

from linalgd._blocking_transport import BlockingTransport, complete
from linalgd._core import Core
from linalgd._credentials import Pem
from linalgd._graph import Handle, Step
from linalgd._info import JobInfo, ServerInfo
from linalgd._job import JobBuilder
from linalgd._linalg import Linalg
from linalgd._operands import Operand
from linalgd._operations import Operations
from linalgd._settings import DEFAULT_ADDRESS, DEFAULT_TIMEOUT, Priority, Settings
from linalgd._tensor import Array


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
    """Returns a client. It connects at its first call.

    Args:
        address: `HOST:PORT` or `unix:PATH`; or several replicas, with commas between them.
        timeout: Each call's deadline in seconds, retries included. Any call may override it.
        token: Sent with every call as a bearer token.
        ca: Turns TLS on, trusting these authorities: a PEM file's path, or its bytes.
        cert: With `key`, the client's own certificate. It also turns TLS on.
        key: The certificate's private key. Files are read again when they change.
        affinity: Sends the jobs on one resident tensor to one replica, unless it is busy or down.
        priority: "high", "normal" or "low". It orders the jobs of the token's tenant.

    >>> with linalgd.connect("127.0.0.1:50051", timeout=30) as client:
    ...     client.argmin([3, 1, 2])
    array(1)
    """
    return Client(Settings(address, timeout, token, ca, cert, key, affinity, priority))


class Job(JobBuilder):
    """Steps that run together, in one round trip. Build each job on one thread.

    An operation on a job copies its arrays and returns a `Value` for later steps to use.
    """

    def run(self, *values: Operand, timeout: float | None = None) -> Any:
        """Runs every step, and returns None, an array or a tuple for no, one or more values.

        >>> job = client.job()
        >>> x = job.solve_triangular([[2, 1], [0, 4]], [8, 8])
        >>> job.run(x, job.argmin(x))
        (array([3., 2.]), array(1))
        """
        return complete(self._run(values, timeout))


class Client(Operations[Array, tuple[Array, ...]]):
    """Calls one server or several replicas. Made by `connect`, and safe to share among threads.

    A pickle of it, even once it is closed, is a new client with the same settings and secrets.
    """

    def __init__(self, settings: Settings, transport: BlockingTransport | None = None) -> None:
        self._transport = transport or BlockingTransport(settings)
        self._core = Core(settings, self._transport)

    @property
    def linalg(self) -> Linalg:
        """Thirteen functions of `scipy.linalg`, with SciPy's signatures, run by this client.

        >>> linalg = client.linalg
        >>> linalg.cho_solve(linalg.cho_factor([[4, 2], [2, 10]]), [8, 22])
        array([1., 2.])
        """
        return Linalg(self)

    def put(self, array: Operand, *, durable: bool = False, timeout: float | None = None) -> Handle:
        """Makes an array resident. The handle owns a copy, to restore it if the server loses it.

        With `durable`, the server writes it to its data folder first, and the handle owns no copy.
        An array of 1 MiB or more is sent only if the server lacks it.

        >>> client.put(np.eye(3)).shape
        (3, 3)
        """
        return complete(self._core.put(array, durable, timeout))

    def append(
        self, handle: Operand, rows: Operand, *, durable: bool = False, timeout: float | None = None
    ) -> Handle:
        """Returns a handle to a tensor with more rows, at the cost of those rows alone.

        The old handle stays valid. `rows` has its rank, and `durable` is as for `put`.

        >>> client.get(client.append(client.put([[1, 2]]), [[3, 4]]))
        array([[1, 2],
               [3, 4]])
        """
        return complete(self._core.append(handle, rows, durable, timeout))

    def get(self, tensor: Handle | str, *, timeout: float | None = None) -> Any:
        """Downloads a handle or an id as an array, or as a `Tensor` if NumPy lacks its dtype.

        >>> client.get(client.put([1, 2, 3]))
        array([1, 2, 3])
        """
        return complete(self._core.get(tensor, timeout))

    def delete(
        self,
        tensor: Handle | str,
        *,
        durable: bool = False,
        tenant: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Frees a tensor at every address that is up. Using its handle again restores it.

        A bare id that none of them holds is TENSOR_MISSING. A durable tensor stays on disk unless
        `durable` is set. An admin with no name says whose tensor it is with `tenant`, or with a
        handle from `tensors`.

        >>> client.delete(client.put([1, 2, 3]))
        """
        complete(self._core.delete(tensor, durable, tenant, timeout))

    def named(self, name: str, *, timeout: float | None = None) -> Handle:
        """Looks up a tensor from the server's `--preload`, by its file's stem or STEM:NAME.

        Each job uses the file's current version, and brings the handle up to date with it.

        >>> client.named("factor").shape
        (3, 3)
        """
        return complete(self._core.named(name, timeout))

    def tensors(self, *, durable: bool = False, timeout: float | None = None) -> list[Handle]:
        """Lists the tensors resident at every address that is up, in order of id.

        With `durable`, it lists their data folders instead.

        >>> client.put([1, 2, 3]).id in [tensor.id for tensor in client.tensors()]
        True
        """
        return complete(self._core.tensors(durable, timeout))

    def jobs(self, *, timeout: float | None = None) -> list[JobInfo]:
        """Lists the unfinished jobs at every address that is up, those that have run longest first.

        They are the tenant's own, or everyone's for an admin with no name.

        >>> client.jobs()
        []
        """
        return complete(self._core.jobs(timeout))

    def cancel(self, job_id: str, *, timeout: float | None = None) -> bool:
        """Ends a job from `jobs` with CANCELLED. Returns whether an address that is up had it.

        >>> [client.cancel(job.id) for job in client.jobs() if job.device_seconds > 60]
        []
        """
        return complete(self._core.cancel(job_id, timeout))

    def info(self, *, timeout: float | None = None) -> ServerInfo:
        """Describes one replica: its version, devices, limits and operations.

        >>> client.info().limits["max_steps"]
        256
        """
        return complete(self._core.info(timeout))

    def job(self, *, priority: Priority | None = None) -> Job:
        """Starts a job of several steps, whose intermediates never leave the server.

        `priority` replaces the client's.

        >>> L = client.put([[2.0, 0.0], [1.0, 4.0]])
        >>> job = client.job()
        >>> y = job.solve_triangular(L, [8, 36], lower=True)
        >>> job.run(job.solve_triangular(L, y, lower=True, trans=True))
        array([1., 2.])
        """
        return Job(self._core, priority)

    def close(self) -> None:
        """Ends the connections and any calls in flight. Resident tensors stay."""
        self._transport.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._core.settings,)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _apply(self, steps: Sequence[Step], timeout: float | None) -> Any:
        return complete(self._core.apply(steps, timeout))
