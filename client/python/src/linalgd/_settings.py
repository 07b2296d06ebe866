"""The arguments of `connect`, checked, and the gRPC channels that they describe."""

import os
import re
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from linalgd import _errors, _fork
from linalgd._handshake import Handshake

# A path, or the PEM text itself as bytes.
Pem: TypeAlias = str | os.PathLike[str] | bytes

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
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_pings_without_data", 0),
)


class Settings:
    def __init__(
        self,
        address: str,
        timeout: float,
        token: str | None,
        ca: Pem | None,
        cert: Pem | None,
        key: Pem | None,
    ) -> None:
        self.addresses = _split_addresses(address)
        self.timeout = to_seconds(timeout)
        if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise _bad("token must be printable ASCII without spaces")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else None
        if (cert is None) != (key is None):
            raise _bad("cert and key must be given together")
        self._tls = (_read_pem("ca", ca), _read_pem("key", key), _read_pem("cert", cert))
        self.handshake = Handshake(tls=any(self._tls), certificate=cert is not None)

    def open_channel(self, api: Any, address: str) -> Any:
        """`api` is `grpc` or `grpc.aio`."""
        _fork.note_grpc_use()
        if self.handshake.tls:
            credentials = grpc.ssl_channel_credentials(*self._tls)
            return api.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        return api.insecure_channel(address, _CHANNEL_OPTIONS)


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


def _read_pem(name: str, source: Pem | None) -> bytes | None:
    if source is None:
        return None
    if isinstance(source, str) and "-----BEGIN" in source:
        raise _bad(f"{name} must be a path, or PEM text as bytes")
    try:
        pem = source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as cause:
        raise _bad(f"cannot read {name}: {cause}") from cause
    if b"-----BEGIN" not in pem:
        raise _bad(f"{name} is not in PEM format")
    return pem


def _bad(message: str) -> _errors.Error:
    return _errors.invalid("BAD_REQUEST", message)
