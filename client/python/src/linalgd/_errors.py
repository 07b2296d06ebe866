"""The exception that calls raise, and its decoding from the wire."""

from collections.abc import Iterable
from typing import Any

import grpc
import numpy as np

from linalgd import _wire


class Error(Exception):
    """A call failed.

    Errors with the code INVALID_ARGUMENT are also `ValueError`, and those with the reason
    SINGULAR, NOT_POSITIVE_DEFINITE or NOT_CONVERGED are also `numpy.linalg.LinAlgError`.

    Attributes:
        code: The name of the gRPC status code.
        reason: The stable name of the cause. Branch on this.
        message: The cause, for people.
        step: The position in its job of the step at fault, or None.
        index: The row for SINGULAR, the column for NOT_POSITIVE_DEFINITE, the flat position of
            a bad divisor, pivot or index, or None.
        matrix: The flat position of the bad matrix in its stack, or None.
        missing: The ids and names that were not found, for TENSOR_MISSING. For
            TENSOR_CORRUPT or NO_DATA_DIR, the id that could not be read, if any.
        job_id: The failed job's id in the server's log, or None if no server gave one.

    >>> try:
    ...     client.solve_triangular([[1, 2], [0, 0]], [1, 1])
    ... except linalgd.Error as error:
    ...     print(error.code, error.reason, error.index)
    INVALID_ARGUMENT SINGULAR 1
    """

    def __init__(self, code: str, reason: str, message: str) -> None:
        super().__init__(code, reason, message)
        self.code = code
        self.reason = reason
        self.message = message
        self.step: int | None = None
        self.index: int | None = None
        self.matrix: int | None = None
        self.missing: tuple[str, ...] = ()
        self.job_id: str | None = None

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class InvalidArgumentError(Error, ValueError):
    pass


class FactorError(InvalidArgumentError, np.linalg.LinAlgError):
    pass


class ConvergenceError(InvalidArgumentError, np.linalg.LinAlgError):
    pass


_KINDS: dict[str, type[Error]] = {
    "SINGULAR": FactorError,
    "NOT_POSITIVE_DEFINITE": FactorError,
    "NOT_CONVERGED": ConvergenceError,
}


def invalid(reason: str, message: str) -> Error:
    return _KINDS.get(reason, InvalidArgumentError)("INVALID_ARGUMENT", reason, message)


def expired(message: str) -> Error:
    return Error("DEADLINE_EXCEEDED", "EXPIRED", message)


def too_large(message: str) -> Error:
    return Error("RESOURCE_EXHAUSTED", "TOO_LARGE", message)


def unreachable(message: str) -> Error:
    return Error("UNAVAILABLE", "UNREACHABLE", message)


def bad_reply(message: str) -> Error:
    return Error("INTERNAL", "INTERNAL", f"the server's reply is malformed: {message}")


def closed() -> Error:
    return Error("CANCELLED", "CANCELLED", "the client is closed")


def is_cancelled_job(error: Error) -> bool:
    """Whether someone cancelled the job by its id. The client cancels none that it waits for."""
    return error.reason == "CANCELLED" and error.job_id is not None


_CODE_NAMES = {code.value[0]: code.name for code in grpc.StatusCode}
# gRPC reports a broken connection under any of these, depending on what it was doing.
_TRANSPORT_CODES = ("UNAVAILABLE", "CANCELLED", "INTERNAL", "UNKNOWN")
# For statuses that gRPC or a proxy made, which carry no reason.
_IMPLIED_REASONS = {
    "DEADLINE_EXCEEDED": "EXPIRED",
    "PERMISSION_DENIED": "NOT_ADMIN",
    "RESOURCE_EXHAUSTED": "TOO_LARGE",
    "UNAUTHENTICATED": "BAD_TOKEN",
}


def from_message(detail: _wire.Message) -> Error:
    code = _CODE_NAMES.get(detail.code, "UNKNOWN")
    if code == "INVALID_ARGUMENT":
        error = invalid(detail.reason, detail.message)
    else:
        error = Error(code, detail.reason, detail.message)
    error.step = detail.step if detail.HasField("step") else None
    error.index = detail.index if detail.HasField("index") else None
    error.matrix = detail.matrix if detail.HasField("matrix") else None
    error.missing = tuple(detail.missing)
    if detail.job_id:
        error.job_id = detail.job_id
        # Python 3.10 has no add_note.
        error.__notes__ = [f"The server knows this job as {detail.job_id}."]
    return error


def from_rpc(failure: Any, address: str) -> Error:
    """Converts a `grpc.RpcError`, blocking or asyncio."""
    trailers: Iterable[tuple[str, Any]] = failure.trailing_metadata() or ()
    for key, value in trailers:
        if key == "grpc-status-details-bin":
            for packed in _wire.Status.FromString(value).details:
                detail = _wire.Error()
                if packed.Unpack(detail):
                    return from_message(detail)
    code, text = failure.code().name, f"{address}: {failure.details()}"
    if code in _TRANSPORT_CODES:
        return unreachable(text)
    if code == "RESOURCE_EXHAUSTED" and "RST_STREAM" in text:
        # The server's gRPC sheds calls this way when the requests being received fill its buffers.
        return Error("UNAVAILABLE", "QUEUE_FULL", f"the server is short of buffers ({text})")
    return Error(code, _IMPLIED_REASONS.get(code, code), text)
