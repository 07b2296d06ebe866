import pytest

from support.server import Server

pytest.register_assert_rewrite(
    "support.ascend", "support.checks", "support.cli", "support.data_folder", "support.stream"
)


def pytest_configure(config):
    config.addinivalue_line("markers", "every_device: runs on the CPU and on stand-in NPUs")
    config.addinivalue_line("markers", "slow_on_ascend: its run on stand-in NPUs counts as `full`")


@pytest.fixture(scope="session")
def server():
    """A server with default flags, shared by every test that needs no flags of its own."""
    with Server() as running:
        yield running
