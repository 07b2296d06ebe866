"""Both clients against a secured server: what works, and what each refusal tells the caller."""

import time

import numpy as np
import pytest

from support.sdk import MIB, raises, refusing_address
from support.secured import ADMIN, USER, WRONG, Secrets, tls_flags
from support.server import HANG_SECONDS, Server

SMALL, LARGE = np.array([3, 1, 2]), np.arange(MIB)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    return Secrets(tmp_path_factory.mktemp("secrets"))


@pytest.fixture(scope="module")
def secured(secrets):
    with Server(*secrets.mutual_flags, *secrets.token_flags) as server:
        yield server


@pytest.fixture
def trusted(secrets):
    return {"ca": secrets.ca, **secrets.client._asdict()}


def test_a_user_computes_and_only_an_admin_lists_and_deletes(connect, secured, trusted):
    user, admin = (connect(secured, token=token, **trusted) for token in (USER, ADMIN))
    handle = user.put(LARGE)
    for forbidden in (user.tensors, lambda: user.delete(handle)):
        with raises("NOT_ADMIN", "admin") as raised:
            forbidden()
        assert raised.value.code == "PERMISSION_DENIED"
    assert handle.id in [tensor.id for tensor in admin.tensors()]
    admin.delete(handle.id)
    assert np.array_equal(user.get(handle), LARGE)
    assert user.argmin(SMALL) == 1


def test_a_missing_or_wrong_token(connect, secured, trusted):
    for token in (None, WRONG):
        client = connect(secured, token=token, **trusted)
        for x in (SMALL, LARGE):
            with raises("BAD_TOKEN", "token") as raised:
                client.argmin(x)
            assert raised.value.code == "UNAUTHENTICATED" and WRONG not in str(raised.value)
        with raises("BAD_TOKEN"):
            client.info()


def test_what_waiting_cannot_cure_fails_without_waiting(
    connect, serve, server, secured, secrets, trusted
):
    cases = [
        (secured, trusted | {"ca": secrets.stranger.cert}, "certificate is not trusted.*ca="),
        (serve(*tls_flags(secrets.misnamed_server)), trusted, "not for this address"),
        (server, trusted, "does not speak TLS"),
        (secured, trusted | {"key": secrets.untrusted.key}, "key is not the certificate's"),
    ]
    start = time.monotonic()
    for target, options, cause in cases:
        client = connect(target, timeout=HANG_SECONDS, **options)
        for x in (SMALL, LARGE):
            with raises("UNREACHABLE", cause):
                client.argmin(x)
        for call in (client.info, client.tensors):
            with raises("UNREACHABLE", cause):
                call()
    assert time.monotonic() - start < HANG_SECONDS


def test_a_server_that_hangs_up_is_explained(connect, secured, secrets):
    cases = [
        ({}, "may require TLS: pass ca="),
        ({"ca": secrets.ca}, "may require a TLS client certificate: pass cert="),
        ({"ca": secrets.ca, **secrets.untrusted._asdict()}, "may not trust this TLS client"),
    ]
    for options, cause in cases:
        with raises("UNREACHABLE", cause):
            connect(secured, timeout=0.3, token=USER, **options).argmin(SMALL)


def test_one_misconfigured_replica_does_not_fail_a_call(connect, server, secured, trusted):
    client = connect(server, secured, token=USER, **trusted)
    assert [client.argmin(SMALL) for _ in range(4)] == [1] * 4
    with refusing_address() as down, raises("UNREACHABLE"):
        start = time.monotonic()
        connect(server, down, timeout=0.2, **trusted).argmin(SMALL)
    assert time.monotonic() - start >= 0.19
