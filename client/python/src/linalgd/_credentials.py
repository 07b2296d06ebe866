"""A client's TLS files. grpcio takes their contents once for each channel, and watches nothing."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple, TypeAlias

from linalgd import _errors

# A path, or the PEM text itself as bytes.
Pem: TypeAlias = str | os.PathLike[str] | bytes


class Credentials(NamedTuple):
    """In the order of `grpc.ssl_channel_credentials`."""

    ca: bytes | None
    key: bytes | None
    cert: bytes | None


class CredentialFiles:
    def __init__(self, ca: Pem | None, cert: Pem | None, key: Pem | None) -> None:
        if (cert is None) != (key is None):
            raise _bad("cert and key must be given together")
        sources = {"ca": ca, "key": key, "cert": cert}
        self.latest = Credentials(*(_read_pem(name, source) for name, source in sources.items()))
        # A pipe can be read only once. Links stay unresolved, since swapping one is a change.
        self._paths = {
            name: Path(source).absolute()
            for name, source in sources.items()
            if isinstance(source, str | os.PathLike) and Path(source).is_file()
        }

    def read(self) -> Credentials:
        """While a file is missing or empty, as it may be mid-renewal, the last contents stand."""
        with contextlib.suppress(_errors.Error):
            contents = {name: _read_pem(name, path) for name, path in self._paths.items()}
            self.latest = self.latest._replace(**contents)
        return self.latest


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
