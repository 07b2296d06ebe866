"""Finds the addresses of a DNS name, since gRPC lets no caller choose among those that it finds."""

import ipaddress
import os
import re
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import urlsplit

_TIMEOUT = 2.0
_A, _AAAA = 1, 28
_HEADER_BYTES = 12
_LARGEST_ANSWER = 4096
_WANTS_RECURSION, _TRUNCATED = 0x0100, 0x0200
# An EDNS record, without which an answer holds about 30 addresses at most.
_TAKES_LARGE_ANSWERS = struct.pack(">BHHIH", 0, 41, _LARGEST_ANSWER, 0, 0)


class Name(NamedTuple):
    server: str | None  # To ask instead of the system's resolver, from `dns://SERVER/HOST:PORT`.
    host: str
    port: str


def parse(address: str) -> Name | None:
    """None for an IP address or a Unix socket."""
    match = re.fullmatch(r"(?:dns:(?://([^/]*)/)?)?([^/:]+):(\d+)", address)
    if not match or match[2] in ("unix", "unix-abstract") or re.fullmatch(r"[\d.]+", match[2]):
        return None
    return Name(match[1], match[2], match[3])


def look_up(name: Name) -> list[str]:
    """Blocks, and returns each address as IP:PORT; or none, if the look-up fails."""
    try:
        if name.server:
            hosts = [host for kind in (_A, _AAAA) for host in _ask(name.server, name.host, kind)]
        else:
            found = socket.getaddrinfo(name.host, None, type=socket.SOCK_STREAM)
            hosts = [str(entry[4][0]) for entry in found]
    except (OSError, ValueError, IndexError, struct.error):
        return []
    return sorted({(f"[{host}]" if ":" in host else host) + f":{name.port}" for host in hosts})


def _ask(server: str, host: str, kind: int) -> list[str]:
    labels = [*host.rstrip(".").encode("idna").split(b"."), b""]
    question = b"".join(bytes([len(label)]) + label for label in labels)
    question += struct.pack(">HH", kind, 1)
    header = os.urandom(2) + struct.pack(">5H", _WANTS_RECURSION, 1, 0, 0, 1)
    url = urlsplit(f"//{server}")
    family, *_, target = socket.getaddrinfo(url.hostname, url.port or 53, type=socket.SOCK_DGRAM)[0]
    with socket.socket(family, socket.SOCK_DGRAM) as channel:
        channel.settimeout(_TIMEOUT)
        channel.connect(target)
        channel.send(header + question + _TAKES_LARGE_ANSWERS)
        answer = channel.recv(_LARGEST_ANSWER)
    flags, _, count = struct.unpack_from(">3H", answer, 2)
    if answer[:2] != header[:2] or flags & _TRUNCATED:
        raise ValueError("the answer is to another question, or incomplete")
    records = _records(answer, _HEADER_BYTES + len(question), count)
    return [str(ipaddress.ip_address(data)) for found, data in records if found == kind]


def _records(answer: bytes, at: int, count: int) -> Iterator[tuple[int, bytes]]:
    for _ in range(count):
        # A record's name is labels, which end with a zero or with a pointer of two bytes.
        while 0 < answer[at] < 0xC0:
            at += 1 + answer[at]
        at += 2 if answer[at] else 1
        kind, size = struct.unpack_from(">H6xH", answer, at)
        at += 10 + size
        yield kind, answer[at - size : at]
