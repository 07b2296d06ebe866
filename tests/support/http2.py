"""Just enough HTTP/2 to be the unreliable client that gRPC's own library never is.

It can stop in the middle of a message, and has room for only 64 KiB of replies that it has not
been asked to receive. It is also a cheap way to send load.
"""

import gzip
import select
import socket
import struct
from collections import defaultdict

from support.server import HANG_SECONDS

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _RESET, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_INITIAL_WINDOW_SETTING = 4
_DEFAULT_WINDOW = 65_535
_FRAME_BYTES = 16_384
_CONNECTION = 0


def framed(message, *, compressed=False):
    """A serialised message as gRPC sends it."""
    if compressed:
        message = gzip.compress(message)
    return struct.pack(">BI", compressed, len(message)) + message


class Http2Client:
    def __init__(self, address):
        host, port = address.rsplit(":", 1)
        self._socket = socket.create_connection((host, int(port)), HANG_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = bytearray()
        self._initial_window = _DEFAULT_WINDOW
        # Window updates received, less bytes sent.
        self._credit = {_CONNECTION: 0}
        self._taken = defaultdict(int)  # Bytes received that the server has yet to hear of.
        self._pinging = False
        self.replying = defaultdict(bytearray)  # The unreceived bytes of each reply that has begun.
        self.ended = set()  # The calls that the server has finished or reset.
        self._socket.sendall(_PREFACE)
        self._write(_SETTINGS, 0, _CONNECTION, b"")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """Drops the connection with a TCP reset, as when a client is killed."""
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self._socket.close()

    def start(self, method, metadata=None):
        """Starts a call and returns its number."""
        call = 2 * len(self._credit) - 1
        self._credit[call] = 0
        headers = {
            ":method": "POST",
            ":scheme": "http",
            ":path": f"/linalgd.v1.Linalg/{method}",
            ":authority": "localhost",
            "content-type": "application/grpc",
            "te": "trailers",
            **(metadata or {}),
        }
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items())
        self._write(_HEADERS, _END_HEADERS, call, block.encode())
        return call

    def send(self, call, data):
        """Sends as fast as the server allows, until the data or the call ends."""
        unsent = memoryview(data)
        while unsent and call not in self.ended:
            room = min(
                self._initial_window + self._credit[call],
                _DEFAULT_WINDOW + self._credit[_CONNECTION],
                _FRAME_BYTES,
                len(unsent),
            )
            if room <= 0:
                self._read_frame()
                continue
            self._write(_DATA, 0, call, unsent[:room])
            self._credit[call] -= room
            self._credit[_CONNECTION] -= room
            unsent = unsent[room:]

    def ask(self, method, message):
        """Sends a whole unary request, and returns the call's number."""
        call = self.start(method)
        self.send(call, framed(message.SerializeToString()))
        self._write(_DATA, _END_STREAM, call, b"")
        return call

    def receive(self, call, seconds):
        """Returns the small messages that have come, after waiting up to `seconds` for a frame."""
        unread, messages = self.replying[call], []
        if self._input or select.select([self._socket], [], [], 0 if unread else seconds)[0]:
            self._read_frame()
            while self._input:
                self._read_frame()
        while len(unread) >= 5 and len(unread) >= (end := 5 + int.from_bytes(unread[1:5], "big")):
            messages.append(bytes(unread[5:end]))
            del unread[:end]
            self._taken[call] += end
        if self._taken[call] > _FRAME_BYTES:
            room = struct.pack(">I", self._taken.pop(call))
            self._write(_WINDOW_UPDATE, 0, _CONNECTION, room)
            self._write(_WINDOW_UPDATE, 0, call, room)
        return messages

    def ping(self):
        """Returns once the server has read all that was sent."""
        self._pinging = True
        self._write(_PING, 0, _CONNECTION, bytes(8))
        self.read_until(lambda: not self._pinging)

    def read_until(self, condition):
        while not condition():
            self._read_frame()

    def _write(self, kind, flags, call, payload):
        header = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, call)
        self._socket.sendall(header + payload)

    def _read(self, size):
        while len(self._input) < size:
            if not (more := self._socket.recv(_DEFAULT_WINDOW)):
                raise ConnectionResetError("the server closed the connection")
            self._input += more
        data = bytes(self._input[:size])
        del self._input[:size]
        return data

    def _read_frame(self):
        header = self._read(9)
        kind, flags, call = struct.unpack(">BBI", header[3:])
        payload = self._read(int.from_bytes(header[:3], "big"))
        if kind == _SETTINGS and not flags & _ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self._initial_window = settings.get(_INITIAL_WINDOW_SETTING, self._initial_window)
            self._write(_SETTINGS, _ACK, _CONNECTION, b"")
        elif kind == _PING and not flags & _ACK:
            self._write(_PING, _ACK, _CONNECTION, payload)
        elif kind == _PING:
            self._pinging = False
        elif kind == _WINDOW_UPDATE:
            self._credit[call] += int.from_bytes(payload, "big")
        elif kind == _DATA:
            self.replying[call] += payload
        elif kind == _RESET or (kind == _HEADERS and flags & _END_STREAM):
            self.ended.add(call)
