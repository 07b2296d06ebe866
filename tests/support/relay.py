"""A TCP relay between a client and a test's server, which counts and throttles connections."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, server):
        host, port = server.address.rsplit(":", 1)
        self._target = (host, int(port))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self._closed = threading.Event()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.connections = 0
        self.hang_ups = 0  # By clients.
        self.bytes_to_server = 0
        self.stall_after = float("inf")  # Stops reading from clients after this many bytes.

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        for open_socket in self._sockets:
            with contextlib.suppress(OSError):
                open_socket.shutdown(socket.SHUT_RDWR)
            open_socket.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(self._target)
                self._sockets += [client, server]
                self.connections += 1
                for ends in [(client, server, True), (server, client, False)]:
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink, to_server):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 12):
                sink.sendall(data)
                self.bytes_to_server += len(data) * to_server
                if to_server and self.bytes_to_server > self.stall_after:
                    self._closed.wait()
            sink.shutdown(socket.SHUT_WR)
        self.hang_ups += to_server
