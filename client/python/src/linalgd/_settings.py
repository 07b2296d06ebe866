"""The arguments of `connect`, checked, and the gRPC channels that they describe."""

import re
from numbers import Real
from typing import Any, Literal, TypeAlias

import grpc
import numpy as np

from linalgd import _errors, _fork, _proxy, _wire
from linalgd._credentials import CredentialFiles, Credentials, Pem
from linalgd._handshake import Handshake

Metadata: TypeAlias = tuple[tuple[str, str], ...]
Priority: TypeAlias = Literal["high", "normal", "low"]

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_TIMEOUT = 60.0
_LONGEST_TIMEOUT = 1e7  # gRPC misreads deadlines that overflow its clock.

_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    # Spreads calls over all the addresses of a DNS name.
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    # The client retries by itself, also requests too large for gRPC's retry buffer.
    ("grpc.enable_retries", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Despite its name, the time allowed for making a connection.
    ("grpc.min_reconnect_backoff_ms", 5000),
    # A new client must not inherit another's backoff.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.keepalive_time_ms", 30_000),
    # The first limits how long sent bytes go unacknowledged, the second a ping unanswered.
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
)


class Settings:
    priority = 0  # For pickles that lack it.

    def __init__(
        self,
        address: str,
        timeout: float,
        token: str | None,
        ca: Pem | None,
        cert: Pem | None,
        key: Pem | None,
        affinity: bool,
        priority: Priority = "normal",
    ) -> None:
        self.addresses = _split_addresses(address)
        self.timeout = to_seconds(timeout)
        if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise _bad("token must be printable ASCII without spaces")
        self._metadata: Metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.affinity = to_option("affinity", affinity)
        self.priority = to_priority(priority)
        self.files = CredentialFiles(ca, cert, key)
        self.handshake = Handshake(tls=any(self.files.latest), certificate=cert is not None)

    def metadata(self, route: str | None, traceparent: str | None = None) -> Metadata | None:
        metadata = self._metadata
        if route:
            metadata += (("linalgd-route", route),)
        if traceparent:
            metadata += (("traceparent", traceparent),)
        return metadata or None


def open_channel(api: Any, address: str, credentials: Credentials, authority: str | None) -> Any:
    """`api` is `grpc` or `grpc.aio`. Whoever closes the channel calls `_fork.note_closed`.

    `authority` is the name that `address` was found under, which the server's certificate lists.
    """
    _fork.note_opened(for_asyncio=api is not grpc)
    direct = authority is not None or _proxy.is_local(address)
    options: list[tuple[str, int | str]] = [*_CHANNEL_OPTIONS]
    options.append(("grpc.enable_http_proxy", int(not direct)))
    if authority is not None:
        options.append(("grpc.default_authority", authority))
    if any(credentials):
        return api.secure_channel(address, grpc.ssl_channel_credentials(*credentials), options)
    return api.insecure_channel(address, options)


def to_option(name: str, value: object) -> bool:
    """A text such as "false", from the environment, would count as true."""
    if not isinstance(value, int | np.bool_):
        raise _bad(f"{name} is {value!r}; expected True or False")
    return bool(value)


def to_priority(priority: object) -> int:
    if not isinstance(priority, str) or priority not in _wire.PRIORITY_NUMBERS:
        raise _bad(f"priority is {priority!r}; expected 'high', 'normal' or 'low'")
    return _wire.PRIORITY_NUMBERS[priority]


def to_name(name: str, value: object) -> str:
    """An empty one would be left off the wire, and so mean something else."""
    if not isinstance(value, str) or not value or not value.isprintable():
        raise _bad(f"{name} is {value!r}; expected a printable text that is not empty")
    return value


def to_seconds(timeout: object) -> float:
    if not isinstance(timeout, Real) or not float(timeout) >= 0:
        raise _bad(f"timeout is {timeout!r}; expected a number of seconds, at least 0")
    return min(float(timeout), _LONGEST_TIMEOUT)


def _split_addresses(text: object) -> list[str]:
    addresses = [part.strip() for part in text.split(",")] if isinstance(text, str) else [""]
    for address in addresses:
        if not re.fullmatch(r"unix(-abstract)?:.+|(dns:(//[^/]*/)?)?[^\s/]+:\d+", address):
            raise _bad(f"address is {text!r}; expected HOST:PORT or unix:PATH, with commas between")
    return list(dict.fromkeys(addresses))


def _bad(message: str) -> _errors.Error:
    return _errors.invalid("BAD_REQUEST", message)
