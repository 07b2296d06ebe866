"""What the proxy variables apply to, and what errors say of them."""

import socketserver
import threading

import pytest

import linalgd
from linalgd._proxy import proxy_for
from support.name_server import NameServer
from support.sdk import port_of, raises, refusing_address

VARIABLES = ("grpc_proxy", "https_proxy", "http_proxy")
REMOTE = "linalgd.test:50051"  # Only the proxy ever hears this name.


class Proxy(socketserver.ThreadingTCPServer):
    """Notes each request, and refuses it or stays silent."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self._handle)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.requests = []
        self.answer = b"HTTP/1.1 403 Forbidden\r\n\r\n"

    def _handle(self, connection, *_):
        self.requests.append(connection.recv(4096).split()[:2])
        connection.sendall(self.answer)
        connection.recv(1)


@pytest.fixture
def proxy(monkeypatch):
    for name in (*VARIABLES, "no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(name, raising=False)
    with Proxy() as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("variable", VARIABLES)
def test_loopback_and_unix_sockets_bypass_it(
    connect, serve, server, proxy, monkeypatch, tmp_path, variable
):
    path, port = f"unix:{tmp_path}/s", port_of(server)
    serve("--listen", path)
    hosts = ["127.0.0.1", "localhost", "dns:///localhost", "ipv4:127.0.0.1", "[::ffff:127.0.0.1]"]
    monkeypatch.setenv(variable, f"http://{proxy.address}")
    for address in (*(f"{host}:{port}" for host in hosts), path):
        assert connect(address, timeout=10).argmin([2, 1]) == 1
    assert proxy.requests == []


@pytest.mark.parametrize("answer", [b"HTTP/1.1 403 No\r\n\r\n", b""], ids=["refuses", "is silent"])
def test_an_error_names_the_proxy_but_not_its_password(connect, proxy, monkeypatch, answer):
    proxy.answer = answer
    monkeypatch.setenv("https_proxy", f"http://someone:hunter2@{proxy.address}/")
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    with pytest.raises(linalgd.Error, match=rf"the proxy {proxy.address} \(from https_") as raised:
        connect(REMOTE, timeout=1).argmin([2, 1])
    assert proxy.requests[0] == [b"CONNECT", REMOTE.encode()]
    for unwanted in ("hunter2", "someone", "start one"):
        assert unwanted not in str(raised.value)


def test_a_password_that_grpc_would_take_for_a_host_is_refused(connect, proxy, monkeypatch):
    # gRPC would stop at the slash, and so dial our proxy.
    monkeypatch.setenv("http_proxy", f"http://{proxy.address}/hunter2@{proxy.address}")
    with raises("BAD_REQUEST", "http_proxy.*percent-encode") as raised:
        connect(REMOTE, timeout=1).argmin([2, 1])
    assert proxy.address not in str(raised.value)


@pytest.mark.parametrize(
    "variables",
    [
        {"no_proxy": "elsewhere.test"},
        {"no_proxy": "elsewhere.test, LINALGD.test"},
        {"no_proxy": ".test"},
        {"no_proxy": "gd.test"},
        {"no_proxy": "*"},
        {"no_proxy": ""},
        {"no_proxy": "test", "no_grpc_proxy": "elsewhere"},
        {"grpc_proxy": ""},
        {"grpc_proxy": "socks5://PROXY"},
        {"grpc_proxy": "PROXY"},
        {"grpc_proxy": "http://someone:a%40b@PROXY"},
    ],
    ids=str,
)
def test_a_proxy_is_named_only_if_grpc_used_it(proxy, monkeypatch, variables):
    for name, value in {"http_proxy": "http://PROXY", **variables}.items():
        monkeypatch.setenv(name, value.replace("PROXY", proxy.address))
    with refusing_address() as nobody, NameServer("127.0.0.1") as names:
        address = names.address(nobody.partition(":")[2])
        with linalgd.connect(address, timeout=0.5) as client, raises("UNREACHABLE") as raised:
            client.info()
    assert ("the proxy" in str(raised.value)) == bool(proxy.requests)


def test_networks_in_no_proxy_and_other_spellings_of_loopback(proxy, monkeypatch):
    """Nothing is dialled, since some of these addresses are not ours."""
    monkeypatch.setenv("http_proxy", f"http://{proxy.address}")
    monkeypatch.setenv("no_proxy", "192.0.2.0/25")
    for direct in ("192.0.2.127:1", "[::1]:1", "127.9.9.9:1", "0.0.0.0:1", "a.LOCALHOST.:1"):
        assert proxy_for(direct) is None
    assert proxy_for("unix-abstract:linalgd") is None
    for proxied in ("192.0.2.128:1", "localhost.test:1", "dns://127.0.0.1:53/linalgd.test:1"):
        assert proxy.address in proxy_for(proxied)
