from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest

from support.ascend import AscendServer
from support.cli import Linalgctl
from support.data_folder import DataFolder
from support.families import BATCH
from support.server import Server
from support.stub import Stub


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("every_device") and "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["cpu", "ascend"])


# First, so that -m sees the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("slow_on_ascend") and item.callspec.params["device"] == "ascend":
            item.add_marker(pytest.mark.full)


@pytest.fixture
def device():
    """What `stub` and `serve` compute on. The marker `every_device` gives it each value in turn."""
    return "cpu"


@pytest.fixture
def real(device):
    """The widest float type that the device computes in, so that a job does not fall back."""
    return np.float32 if device == "ascend" else np.float64


@pytest.fixture(scope="session")
def ascend_server():
    with AscendServer() as running:
        yield running


@pytest.fixture
def stub(request, device):
    server = request.getfixturevalue("ascend_server" if device == "ascend" else "server")
    with Stub(server.address) as connected:
        yield connected


@pytest.fixture(scope="session")
def batching_stubs():
    with ExitStack() as stack:

        @cache
        def start(device):
            kind = AscendServer if device == "ascend" else Server
            server = stack.enter_context(kind("--max-batch", BATCH, "--max-batch-wait", "60s"))
            return stack.enter_context(Stub(server.address))

        yield start


@pytest.fixture
def batching(batching_stubs, device):
    """A stub whose server launches batches of exactly BATCH jobs."""
    return batching_stubs(device)


@pytest.fixture
def serve(device):
    """`server, stub = serve(*flags)` starts a server for this test alone."""
    kind = AscendServer if device == "ascend" else Server
    with ExitStack() as stack:

        def start(*flags, env=None):
            server = stack.enter_context(kind(*flags, env=env))
            return server, stack.enter_context(Stub(server.address))

        yield start


@pytest.fixture
def folder(tmp_path):
    """A data folder that does not exist yet: `serve(*folder.flags)`."""
    return DataFolder(tmp_path / "data")


@pytest.fixture(scope="module")
def module_folder(tmp_path_factory):
    return DataFolder(tmp_path_factory.mktemp("module") / "data")


@pytest.fixture(scope="module")
def disk_server(module_folder):
    with Server(*module_folder.flags) as running:
        yield running


@pytest.fixture
def disk(disk_server):
    """A stub of the server on `module_folder`, with nothing in its memory or on its disk."""
    with Stub(disk_server.address) as connected:
        for durable in connected.durable_ids():
            connected.delete(durable, durable=True)
        connected.empty_memory()
        yield connected


@pytest.fixture
def ctl(server, tmp_path):
    return Linalgctl(server.address, tmp_path)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
