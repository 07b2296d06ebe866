"""A forked child works or fails clearly, and its parent carries on."""

import pytest

from support.sdk import run_python

PRELUDE = """
import asyncio, multiprocessing, os, signal, sys, threading
import linalgd

address = sys.argv[1]
client = linalgd.connect(address)

async def use_asyncio():
    async with linalgd.aio.connect(address) as twin:
        return await twin.argmin([2, 1])

def child():
    signal.alarm(20)
    for call in (
        lambda: client.argmin([2, 1]),
        lambda: linalgd.connect(address).argmin([2, 1]),
        lambda: asyncio.run(use_asyncio()),
    ):
        try:
            print(call(), flush=True)
        except linalgd.Error as error:
            assert "spawn" in str(error)
            print(error.reason, flush=True)
    client.close()

def fork():
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode == 0, process.exitcode
    print(client.argmax([1, 2, 3]))
"""

UNDER_LOAD = """
client.info()
stop = threading.Event()
def call():
    while not stop.is_set():
        assert client.argmin([2, 1]) == 1
threads = [threading.Thread(target=call) for _ in range(3)]
for thread in threads:
    thread.start()
try:
    for _ in range(5):
        fork()
finally:
    stop.set()
"""
REFUSED = ["FORKED", "FORKED", "FORKED", "2"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("fork()", ["1", "1", "1", "2"]),
        ("client.info(); fork()", REFUSED),
        ("asyncio.run(use_asyncio()); fork()", REFUSED),
        (UNDER_LOAD, REFUSED * 5),
    ],
    ids=["before any call", "after a call", "after an asyncio call", "under load"],
)
def test_fork(server, program, expected):
    assert run_python(PRELUDE + program, server.address).split() == expected
