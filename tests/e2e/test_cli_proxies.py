"""linalgctl, and so the C++ SDK, where the environment names an HTTP proxy."""

import socketserver
import threading

import pytest

from support.cli import Linalgctl
from support.server import HANG_SECONDS, Server

VARIABLES = ["http_proxy", "https_proxy", "grpc_proxy"]
PASSWORD = "0pen-sesame"


class Refusal(socketserver.StreamRequestHandler):
    timeout = HANG_SECONDS

    def handle(self):
        self.server.requests.append(self.rfile.readline().decode())
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")


@pytest.fixture
def proxy():
    """Notes each request's first line, and forwards nothing."""
    with socketserver.TCPServer(("127.0.0.1", 0), Refusal) as mock:
        mock.requests = []
        mock.address = "{}:{}".format(*mock.server_address)
        thread = threading.Thread(target=mock.serve_forever, args=[0.01])
        thread.start()
        yield mock
        mock.shutdown()
        thread.join()


@pytest.fixture
def through_proxy(proxy, tmp_path, monkeypatch):
    for name in [*VARIABLES, "no_proxy", "no_grpc_proxy"]:
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    url = f"http://someone:{PASSWORD}@{proxy.address}"
    return lambda variable, address: Linalgctl(address, tmp_path, {variable: url})


@pytest.mark.parametrize(
    ("listen", "host"),
    [("127.0.0.1:0", None), ("127.0.0.1:0", "localhost"), ("[::1]:0", None), ("unix:{}", None)],
    ids=["ipv4", "localhost", "ipv6", "unix"],
)
def test_local_addresses_bypass_the_proxy(proxy, through_proxy, tmp_path_factory, listen, host):
    with Server("--listen", listen.format(tmp_path_factory.mktemp("unix") / "socket")) as server:
        address = server.address.replace("127.0.0.1", host) if host else server.address
        for variable in VARIABLES:
            status, stdout, stderr = through_proxy(variable, address).run("argmin -", b"3 1 2")
            assert proxy.requests == []
            assert (status, stdout) == (0, "1\n"), stderr


@pytest.mark.parametrize("variable", VARIABLES)
def test_error_names_the_proxy_that_was_used(proxy, through_proxy, variable):
    stderr = through_proxy(variable, "linalgd.invalid:50051").failure("info")
    assert proxy.requests[0].startswith("CONNECT linalgd.invalid:50051 ")
    assert "UNREACHABLE" in stderr and "proxy" in stderr and proxy.address in stderr
    assert PASSWORD not in stderr
    assert "start" not in stderr.lower()
