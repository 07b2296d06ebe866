"""A server with named tenants, and a connection for each."""

import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.known_jobs import SERVER_FLAGS
from support.secured import bearer
from support.server import Server
from support.stub import Stub


@contextmanager
def tenant_server(weights, *flags):
    """Gives the server, and a stub for each name in `weights`."""
    tokens = {name: secrets.token_hex() for name in weights}
    lines = [f"{tokens[name]} name={name} weight={weight}\n" for name, weight in weights.items()]
    with ExitStack() as stack:
        file = Path(stack.enter_context(TemporaryDirectory()), "tokens")
        file.write_text("".join(lines))
        server = stack.enter_context(Server(*SERVER_FLAGS, "--token-file", file, *flags))
        stubs = {
            name: stack.enter_context(Stub(server.address, metadata=bearer(token)))
            for name, token in tokens.items()
        }
        yield server, stubs
