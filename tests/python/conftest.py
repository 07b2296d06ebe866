import asyncio
import inspect
import os
import threading
from contextlib import ExitStack

import numpy as np
import pytest

import linalgd
from support.replicas import ADDRESS_KINDS, three_replicas
from support.server import BIN_DIR, HANG_SECONDS, Server


class Awaited:
    """Lets a test drive an asyncio client or job as if it were the blocking one."""

    def __init__(self, target, loop):
        self._target = target
        self._loop = loop

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return member

        def call(*arguments, **keywords):
            result = member(*arguments, **keywords)
            if inspect.iscoroutine(result):
                return asyncio.run_coroutine_threadsafe(result, self._loop).result()
            return Awaited(result, self._loop) if isinstance(result, linalgd.aio.Job) else result

        return call


@pytest.fixture(scope="session")
def background_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request):
    """Runs the test once with each client. Takes servers, or an address as `connect` does."""
    with ExitStack() as stack:

        def make(*servers, timeout=30, **options):
            address = ",".join(getattr(server, "address", server) for server in servers)
            if request.param == "blocking":
                client = linalgd.connect(address, timeout=timeout, **options)
            else:
                loop = request.getfixturevalue("background_loop")
                client = Awaited(linalgd.aio.connect(address, timeout=timeout, **options), loop)
            stack.callback(client.close)
            return client

        yield make


@pytest.fixture
def client(connect, server):
    return connect(server)


@pytest.fixture
def blocking_client(server):
    """For tests of results, which cannot depend on the kind of client."""
    with linalgd.connect(server.address, timeout=HANG_SECONDS) as client:
        yield client


@pytest.fixture(scope="module")
def batching_client():
    """Its server holds each job back for a moment, so that concurrent ones meet."""
    with (
        Server("--max-batch-wait", "20ms") as server,
        linalgd.connect(server.address, timeout=HANG_SECONDS) as client,
    ):
        yield client


@pytest.fixture
def serve():
    """`serve(*flags)` starts a server for this test alone."""
    with ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Server(*flags))


@pytest.fixture
def installed(monkeypatch):
    """Puts the server under test where `linalgd.local` looks for one."""
    monkeypatch.setenv("PATH", str(BIN_DIR), prepend=os.pathsep)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=ADDRESS_KINDS)
def replicas(request):
    with three_replicas(request.param) as started:
        yield started
