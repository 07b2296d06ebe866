"""The arguments of `connect`: addresses, timeouts, tokens and TLS."""

import subprocess

import grpc
import numpy as np
import pytest

import linalgd
from python.mock_server import ANSWER, MockServer, refuse
from support.protos import pb
from support.sdk import raises


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder of self-signed certificates, NAME.crt, and their keys, NAME.key."""
    folder = tmp_path_factory.mktemp("pem")
    for name in ("server", "client", "stranger"):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
            f" -subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
            f" -keyout {name}.key -out {name}.crt"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder


def tls_server(pem, mutual=False):
    identity = [((pem / "server.key").read_bytes(), (pem / "server.crt").read_bytes())]
    clients = (pem / "client.crt").read_bytes() if mutual else None
    return MockServer(credentials=grpc.ssl_server_credentials(identity, clients, mutual))


def test_tls_trusts_only_the_authority_given(connect, pem):
    with tls_server(pem) as mock:
        ca = pem / "server.crt"
        for form in (ca, str(ca), ca.read_bytes()):
            assert connect(mock, ca=form, token="secret").argmin([1]) == 7
        for options in ({}, {"ca": pem / "stranger.crt"}):
            with raises("UNREACHABLE", "TLS"):
                connect(mock, timeout=0.5, **options).argmin([1])
    assert [metadata["authorization"] for metadata in mock.metadata] == ["Bearer secret"] * 3


def test_tls_never_falls_back_to_plain_text(connect, pem):
    with MockServer() as mock, raises("UNREACHABLE"):
        connect(mock, timeout=0.5, ca=pem / "server.crt", token="secret").argmin([1])
    assert mock.requests == []


def test_a_client_certificate(connect, pem):
    ca = pem / "server.crt"
    with tls_server(pem, mutual=True) as mock:
        client = connect(mock, ca=ca, cert=pem / "client.crt", key=pem / "client.key")
        assert client.argmin([1]) == 7
        with raises("UNREACHABLE"):
            connect(mock, timeout=0.5, ca=ca).argmin([1])


def test_the_token_goes_with_unary_calls_and_streams(connect):
    with MockServer(ANSWER, [pb.StreamResponse(result=ANSWER)], ANSWER) as mock:
        client = connect(mock, token="secret\n")
        client.argmin([1])
        client.argmin(np.zeros(100_000))
        connect(mock).argmin([1])
    sent = [metadata.get("authorization") for metadata in mock.metadata]
    assert sent == ["Bearer secret", "Bearer secret", None]


@pytest.mark.parametrize(
    "refusal",
    [
        refuse(grpc.StatusCode.UNAUTHENTICATED, "BAD_TOKEN"),
        lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, "from a proxy"),
    ],
)
@pytest.mark.parametrize("size", [1, 1 << 20], ids=["one message", "chunks"])
def test_a_refused_token_fails_at_once(connect, refusal, size):
    with MockServer(refusal, reads_streams=False) as mock, raises("BAD_TOKEN") as raised:
        connect(mock, token="secret").argmin(np.zeros(size))
    assert (raised.value.code, len(mock.requests)) == ("UNAUTHENTICATED", 1)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"address": ""}, "HOST:PORT"),
        ({"address": "127.0.0.1"}, "HOST:PORT"),
        ({"address": "127.0.0.1:1,"}, "HOST:PORT"),
        ({"address": "http://127.0.0.1:1"}, "HOST:PORT"),
        ({"address": ["127.0.0.1:1"]}, "HOST:PORT"),
        ({"timeout": -1}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"timeout": "30"}, "timeout"),
        ({"token": "two words"}, "token"),
        ({"token": ""}, "token"),
        ({"affinity": "false"}, "affinity"),
        ({"ca": "absent.crt"}, "cannot read ca"),
        ({"ca": b"junk"}, "PEM"),
        ({"key": b"-----BEGIN"}, "together"),
    ],
    ids=str,
)
def test_bad_arguments_fail_before_any_call(options, text):
    for connect in (linalgd.connect, linalgd.aio.connect):
        with raises("BAD_REQUEST", text):
            connect(**options)


def test_a_calls_timeout_overrides_the_clients(connect, server):
    client = connect(server, timeout=0)
    with raises("EXPIRED"):
        client.argmin([2, 1])
    assert client.argmin([2, 1], timeout=float("inf")) == 1


def test_a_unix_socket_and_spaces_between_addresses(serve, connect, server, tmp_path):
    serve("--listen", f"unix:{tmp_path}/s")
    client = connect(f"unix:{tmp_path}/s, {server.address}")
    assert len({client.info().instance_id for _ in range(4)}) == 2
