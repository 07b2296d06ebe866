"""TLS files are read again when they change."""

import time

import grpc
import pytest

from python.mock_server import ANSWER, MockServer
from support.certificates import Authority
from support.sdk import raises
from support.server import wait_until
from support.tls_files import install, install_new_authority


def test_a_client_follows_its_server_to_a_new_authority(serve, connect, tmp_path):
    flags, files = install_new_authority(tmp_path, "old")
    old = serve(*flags)
    client = connect(old, **files)
    assert client.argmin([2, 1]) == 1
    old.kill()
    flags, _ = install_new_authority(tmp_path, "new")
    serve(*flags, "--listen", old.address)
    assert client.argmin([2, 1]) == 1


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "ours")


@pytest.fixture
def witness(authority):
    """A server that notes the name in each job's client certificate."""

    def note(request, context):
        mock.names.append(context.auth_context()["x509_common_name"][0].decode())
        return ANSWER

    cert, key = (file.read_bytes() for file in authority.issue("server"))
    credentials = grpc.ssl_server_credentials([(key, cert)], authority.cert.read_bytes(), True)
    with MockServer(note, credentials=credentials) as mock:
        mock.names = []
        yield mock


def test_a_new_certificate_replaces_one_that_still_works(
    connect, authority, witness, tmp_path, monkeypatch
):
    first, second = authority.issue("first"), authority.issue("second")
    monkeypatch.chdir(tmp_path)
    client = connect(witness, ca=authority.cert.read_bytes(), cert=first.cert.name, key=first.key)
    monkeypatch.chdir("/")

    def call_through_a_reading():
        end = time.monotonic() + 1.2
        wait_until(lambda: client.argmin([1]) == 7 and time.monotonic() > end, "time to pass")

    client.argmin([1])
    first.cert.unlink()
    call_through_a_reading()
    first.cert.write_bytes(second.cert.read_bytes())  # Its key is still to come.
    call_through_a_reading()
    assert set(witness.names) == {"ours-first"}
    first.key.write_bytes(second.key.read_bytes())
    wait_until(lambda: client.argmin([1]) and witness.names[-1] == "ours-second", "the new name")


def test_mended_files_mend_the_client(connect, authority, witness, tmp_path):
    stranger = Authority(tmp_path, "theirs")
    client = connect(witness, **install(tmp_path / "tls", stranger, stranger.issue("client")))
    with raises("UNREACHABLE", "not trusted"):
        client.argmin([1])
    install(tmp_path / "tls", authority, authority.issue("client"))
    assert client.argmin([1]) == 7
