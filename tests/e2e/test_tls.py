"""TLS and mutual TLS, with a bare stub, OpenSSL and linalgctl."""

import socket
import ssl
import time

import grpc
import numpy as np
import pytest

from support.checks import assert_mentions, assert_serving
from support.cli import Linalgctl
from support.messages import MIB, argmin_job
from support.secured import USER, Secrets, credentials, tls_flags
from support.server import HANG_SECONDS, Server, run_linalgd, wait_until
from support.stub import Stub


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return Secrets(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def tls_server(secrets):
    with Server(*secrets.tls_flags) as server:
        yield server


@pytest.fixture(scope="module")
def mutual_server(secrets):
    with Server(*secrets.mutual_flags) as server:
        yield server


def assert_cannot_connect(server, tls):
    with Stub(server.address, tls=tls) as stub, pytest.raises(grpc.RpcError) as raised:
        stub.info()
    assert raised.value.code() == grpc.StatusCode.UNAVAILABLE


def served_name(server, ca):
    """The common name in the certificate that a new connection gets, or None if it fails."""
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.set_alpn_protocols(["h2"])
    host, port = server.address.split(":")
    time.sleep(0.05)
    try:
        with (
            socket.create_connection((host, port), HANG_SECONDS) as plain,
            context.wrap_socket(plain, server_hostname=host) as secured,
        ):
            return secured.getpeercert()["subject"][0][0][1]
    except OSError:
        return None


def test_tls_serves_those_who_trust_it_and_never_plain_text(tls_server, secrets):
    assert_cannot_connect(tls_server, None)
    assert_cannot_connect(tls_server, credentials(secrets.stranger.cert))
    with Stub(tls_server.address, tls=credentials(secrets.ca)) as stub, stub.stream() as stream:
        assert_serving(stub)
        assert stream.ask(1, argmin_job(np.arange(MIB)[::-1])).arrays == [MIB - 1]
    assert served_name(tls_server, secrets.ca) == "ours-server"


def test_mutual_tls_serves_only_certificates_of_its_authority(mutual_server, secrets):
    for tls in (None, credentials(secrets.ca), credentials(secrets.ca, secrets.untrusted)):
        assert_cannot_connect(mutual_server, tls)
    with Stub(mutual_server.address, tls=credentials(secrets.ca, secrets.client)) as stub:
        assert_serving(stub)


def test_linalgctl_with_tls_a_certificate_and_a_token(secrets, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(MIB)[::-1])
    options = f"--ca {secrets.ca} --cert {secrets.client.cert} --key {secrets.client.key}"
    with Server(*secrets.mutual_flags, *secrets.token_flags) as server:
        ctl = Linalgctl(server.address, tmp_path, env={"LINALGD_TOKEN": USER})
        assert ctl.output(f"{options} argmin x.npy") == f"{MIB - 1}\n"
        assert "token" in Linalgctl(server.address, tmp_path).failure(f"{options} argmin x.npy")


def test_linalgctl_names_the_cause_of_a_refusal(
    server, tls_server, mutual_server, secrets, serve, tmp_path
):
    np.save(tmp_path / "x.npy", [1.0])
    ca, untrusted = f"--ca {secrets.ca}", secrets.untrusted
    misnamed_server, _ = serve(*tls_flags(secrets.misnamed_server))
    cases = [
        (tls_server, "", "TLS"),
        (server, ca, "TLS"),
        (tls_server, f"--ca {secrets.stranger.cert}", "certificate"),
        (misnamed_server, ca, "certificate"),
        (mutual_server, ca, "client certificate"),
        (
            mutual_server,
            f"{ca} --cert {untrusted.cert} --key {untrusted.key}",
            "client certificate",
        ),
    ]
    for target, options, cause in cases:
        for command in ("info", "argmin x.npy"):
            assert cause in Linalgctl(target.address, tmp_path).failure(f"{options} {command}")


def test_unusable_files_stop_the_start_and_are_named(secrets, tmp_path):
    cert, key = secrets.server
    junk, absent = tmp_path / "junk.pem", tmp_path / "absent.pem"
    junk.write_text("-----BEGIN CERTIFICATE-----\njunk\n-----END CERTIFICATE-----\n")
    cases = [
        (("--tls-cert", cert), "--tls-key"),
        (("--tls-key", key), "--tls-cert"),
        (("--tls-client-ca", secrets.ca), "--tls-cert"),
        (("--tls-cert", absent, "--tls-key", key), absent),
        (("--tls-cert", junk, "--tls-key", key), junk),
        (("--tls-cert", cert, "--tls-key", junk), junk),
        (("--tls-cert", key, "--tls-key", cert), key),
        (("--tls-cert", cert, "--tls-key", secrets.client.key), secrets.client.key),
        ((*secrets.tls_flags, "--tls-client-ca", junk), junk),
        ((*secrets.tls_flags, "--tls-client-ca", absent), absent),
    ]
    for flags, named in cases:
        status, output = run_linalgd(*flags)
        assert status > 0, flags
        assert_mentions(output, named)
        assert key.read_text().splitlines()[1] not in output


class Mount:
    """A folder of certificates behind a link, as Kubernetes mounts a Secret."""

    def __init__(self, folder, cert, key):
        self._folder, self._versions = folder, 0
        self.cert, self.key = folder / "current/tls.crt", folder / "current/tls.key"
        self.swap(cert, key)

    def swap(self, cert, key):
        self._versions += 1
        version = self._folder / str(self._versions)
        version.mkdir()
        (version / "tls.crt").symlink_to(cert)
        (version / "tls.key").symlink_to(key)
        (self._folder / "next").symlink_to(version)
        (self._folder / "next").replace(self._folder / "current")


def test_a_renewed_certificate_serves_new_connections_and_old_ones_live_on(secrets, tmp_path):
    mount = Mount(tmp_path, *secrets.server)
    with (
        Server(*tls_flags(mount)) as server,
        Stub(server.address, tls=credentials(secrets.ca)) as stub,
        stub.stream() as stream,
    ):
        assert stream.ask(1, argmin_job([2, 1])).arrays == [1]
        mount.swap(*secrets.untrusted)
        wait_until(lambda: served_name(server, secrets.stranger.cert), "the new certificate")
        assert served_name(server, secrets.ca) is None
        assert stream.ask(2, argmin_job([2, 1])).arrays == [1]


@pytest.mark.full
@pytest.mark.parametrize("fault", ["only the certificate is new", "junk", "no files"])
def test_a_broken_renewal_spares_old_connections_and_can_be_mended(secrets, tmp_path, fault):
    (tmp_path / "junk").write_text("junk")
    broken = {
        "only the certificate is new": (secrets.untrusted.cert, secrets.server.key),
        "junk": (tmp_path / "junk", tmp_path / "junk"),
        "no files": (tmp_path / "absent", tmp_path / "absent"),
    }
    mount = Mount(tmp_path, *secrets.server)
    with (
        Server(*tls_flags(mount)) as server,
        Stub(server.address, tls=credentials(secrets.ca)) as stub,
    ):
        assert_serving(stub)
        mount.swap(*broken[fault])

        def warned_after_a_handshake():
            served_name(server, secrets.ca)
            return " warning " in server.log()

        wait_until(warned_after_a_handshake, "the server to notice")
        assert_serving(stub)
        mount.swap(*secrets.untrusted)
        wait_until(lambda: served_name(server, secrets.stranger.cert), "the mended certificate")


def test_only_an_unguarded_listener_beyond_loopback_gets_a_warning(secrets, tmp_path):
    def warns(address, *flags):
        with Server("--listen", address, *flags) as server:
            assert server.stop() == 0
            return any(
                "--token-file" in line and "warn" in line for line in server.log().split("\n")
            )

    assert warns("0.0.0.0:0")
    assert not warns("0.0.0.0:0", *secrets.token_flags)
    assert not warns("0.0.0.0:0", *secrets.mutual_flags)
    for local in ("127.0.0.1:0", "localhost:0", f"unix:{tmp_path}/socket"):
        assert not warns(local)
