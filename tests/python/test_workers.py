"""Clients cross into other processes, and the examples of docs/workers.md do what they promise."""

import asyncio
import http.client
import pickle
import re
import shlex
import sys

import pytest

import linalgd
from deploy.programs import daemon, run
from python.examples import promised_output, python_blocks
from support.sdk import bytes_received, raises
from support.secured import USER, Secrets
from support.server import HANG_SECONDS, ROOT, wait_until

PAGE = ROOT / "docs/workers.md"


@pytest.fixture
def server(serve, tmp_path):
    return serve("--data-dir", tmp_path / "data")


@pytest.fixture
def examples(server, tmp_path):
    """A folder with each example under the name in its first line."""
    folder = tmp_path / "examples"
    folder.mkdir()
    for block in python_blocks(PAGE, server.address):
        (folder / block.split()[1]).write_text(block)
    assert {path.name for path in folder.iterdir()} == {"pool.py", "search.py", "blocks.py"}
    return folder


def test_a_pickled_client_is_a_new_one_with_the_same_settings(serve, tmp_path):
    secrets = Secrets(tmp_path)
    server = serve(*secrets.mutual_flags, *secrets.token_flags)
    options = {"token": USER, "ca": secrets.ca, **secrets.client._asdict()}
    with linalgd.connect(server.address, **options) as client:
        assert client.argmin([2, 1]) == 1
        while_open = pickle.dumps(client)
    secrets.client.key.unlink()  # As on another machine.
    for pickled in (while_open, pickle.dumps(client)):
        with pickle.loads(pickled) as twin:
            assert twin.argmin([2, 1]) == 1
    with raises("CANCELLED", "closed"):
        client.info()


def test_a_pickled_asyncio_client_works_on_another_loop(server):
    async def use(client):
        async with client:
            assert await client.argmin([2, 1]) == 1
            return pickle.dumps(client)

    twin = pickle.loads(asyncio.run(use(linalgd.aio.connect(server.address))))
    assert isinstance(twin, linalgd.aio.Client)
    asyncio.run(use(twin))


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_the_pool(server, examples, method):
    script, guard = examples / "pool.py", 'if __name__ == "__main__":\n'
    source = script.read_text()
    chosen = f"{guard}    multiprocessing.set_start_method({method!r})\n"
    script.write_text(source.replace(guard, chosen))
    assert run(sys.executable, script).splitlines() == promised_output(source)
    assert bytes_received(server) == 8 * 500 * (500 + 3)


def test_dask(examples, tmp_path):
    script = examples / "blocks.py"
    output = run(sys.executable, script, env={"DASK_TEMPORARY_DIRECTORY": str(tmp_path)})
    assert output.splitlines() == promised_output(script.read_text())


def test_gunicorn_across_a_restart_of_the_server(server, examples, tmp_path):
    text, log = PAGE.read_text(), tmp_path / "gunicorn.log"
    command = shlex.split(re.search(r"^gunicorn .*", text, re.M)[0].replace(":8000", ":0"))
    query, promised = re.search(r"`curl --data '(.*)' \S+` then prints `(.*?)`", text).groups()
    # gunicorn puts its control socket in one of these.
    env = {"HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path)}

    def ask(address):
        connection = http.client.HTTPConnection(address, timeout=HANG_SECONDS)
        try:
            connection.request("POST", "/", query)
            return connection.getresponse().read().decode()
        finally:
            connection.close()

    with daemon(log, sys.executable, "-m", *command, "--chdir", examples, env=env) as process:
        try:
            listening = r"Listening at: http://(\S+) "
            address = wait_until(lambda: re.search(listening, log.read_text()), "gunicorn")[1]
            assert [ask(address) for _ in range(10)] == [promised] * 10
            server.restart()
            assert [ask(address) for _ in range(10)] == [promised] * 10
        finally:
            process.terminate()  # Killing it would leave its workers behind.
            process.wait(2 * HANG_SECONDS)
