"""A forked child works or fails clearly, and its parent carries on."""

import pytest

from support.sdk import run_python

PRELUDE = """
import asyncio, multiprocessing, os, signal, sys, threading
import numpy as np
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
OPEN_ASYNCIO = """
loop, twin = asyncio.new_event_loop(), linalgd.aio.connect(address)
loop.run_until_complete(twin.info())
fork()
loop.run_until_complete(twin.close())
"""
ONE_OF_TWO_CLOSED = """
client.info()
with linalgd.connect(address) as other:
    other.info()
other.close()
fork()
"""
WORKS = ["1", "1", "1", "2"]
REFUSED = ["FORKED", "FORKED", "FORKED", "2"]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("fork()", WORKS),
        ("client.info(); fork()", REFUSED),
        ("asyncio.run(use_asyncio()); fork()", WORKS),
        (OPEN_ASYNCIO, REFUSED),
        (ONE_OF_TWO_CLOSED, REFUSED),
        (UNDER_LOAD, REFUSED * 5),
    ],
    ids=[
        "before any call",
        "after a call",
        "after closing an asyncio client",
        "after an asyncio call",
        "after closing one of two",
        "under load",
    ],
)
def test_fork(server, program, expected):
    assert run_python(PRELUDE + program, server.address).split() == expected


PUT_CLOSE_AND_FORK = """
async def put_asyncio(x):
    async with linalgd.aio.connect(address) as twin:
        return await twin.put(x)

def put_blocking(x):
    with linalgd.connect(address) as loader:
        return loader.put(x)

def use(handle):
    signal.alarm(20)
    print(client.argmax(handle), asyncio.run(use_asyncio()), flush=True)

for size in (10, 300_000, 300_001, 300_002, 11):
    x = np.arange(size)
    handle = asyncio.run(put_asyncio(x)) if sys.argv[2] == "asyncio" else put_blocking(x)
    process = multiprocessing.get_context("fork").Process(target=use, args=[handle])
    process.start()
    process.join()
    assert process.exitcode == 0, process.exitcode
"""


@pytest.mark.parametrize("kind", ["blocking", "asyncio"])
def test_a_parent_may_put_close_and_fork(serve, kind):
    output = run_python(PRELUDE + PUT_CLOSE_AND_FORK, serve().address, kind)
    assert output.splitlines() == ["9 1", "299999 1", "300000 1", "300001 1", "10 1"]
