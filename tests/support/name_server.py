"""A DNS server on loopback, which gRPC asks when an address starts with `dns://HOST:PORT/`."""

import socketserver
import struct
import threading
from ipaddress import IPv4Address

_HEADER_BYTES, _TYPE_A = 12, 1
_ANSWERED, _NO_SUCH_NAME = 0x8180, 0x8183


class NameServer:
    """Gives every name the same IPv4 addresses, once it has denied `denials` look-ups."""

    def __init__(self, *hosts, denials=0):
        self.hosts = hosts
        self.denials = denials
        self._server = socketserver.UDPServer(("127.0.0.1", 0), self._answer)

    def address(self, port, name="linalgd.test"):
        return f"dns://127.0.0.1:{self._server.server_address[1]}/{name}:{port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request, client, _):
        query, channel = request
        name_end = query.index(0, _HEADER_BYTES) + 1
        wants_ipv4 = struct.unpack_from(">H", query, name_end) == (_TYPE_A,)
        denied = self.denials > 0
        self.denials -= denied and wants_ipv4
        records = [
            struct.pack(">HHHIH", 0xC000 | _HEADER_BYTES, _TYPE_A, 1, 0, 4)
            + IPv4Address(host).packed
            for host in (self.hosts if wants_ipv4 and not denied else ())
        ]
        header = struct.pack(">5H", _NO_SUCH_NAME if denied else _ANSWERED, 1, len(records), 0, 0)
        question = query[_HEADER_BYTES : name_end + 4]
        channel.sendto(query[:2] + header + question + b"".join(records), client)
