"""`linalgd.local` starts a private server, and leaves no process and no file behind."""

import gc
import os
import pickle
import signal
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import linalgd
from support.sdk import raises
from support.server import BIN_DIR, HANG_SECONDS, wait_until

pytestmark = pytest.mark.usefixtures("installed")


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    """The temporary folder. `tmp_path` is too long for a socket, and must not land inside this."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


def processes(scratch):
    """Those that name a socket in the folder: the servers and their guards."""
    running = psutil.process_iter(["cmdline", "name"])
    return [each for each in running if f"unix:{scratch}/" in " ".join(each.info["cmdline"] or ())]


def leftovers(scratch):
    return [*processes(scratch), *scratch.iterdir()]


def socket_of(client):
    return Path(client.address.removeprefix("unix:"))


@contextmanager
def python_running(source):
    """The program runs in a process group of its own, and its input ends after the block."""
    with subprocess.Popen(
        [sys.executable, "-c", f"import os, signal, sys, linalgd\n{source}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def never_serving(tmp_path):
    program = tmp_path / "stuck"
    program.write_text(f"#!{sys.executable} -u\nimport signal\nprint('loading')\nsignal.pause()\n")
    program.chmod(0o755)
    return program


def test_it_serves_privately_for_the_length_of_the_block(scratch):
    with linalgd.local() as client:
        L = client.put([[2.0, 0], [1, 4]])
        assert client.solve_triangular(L, [2, 9], lower=True).tolist() == [1, 2]
        assert stat.S_IMODE(socket_of(client).parent.stat().st_mode) == 0o700
        assert socket_of(client).is_relative_to(scratch)
        assert processes(scratch)
    assert leftovers(scratch) == []
    client.close()
    with raises("CANCELLED"):
        client.info()


def test_two_servers_share_nothing_and_an_exception_stops_both(scratch):
    with pytest.raises(KeyError), linalgd.local() as first, linalgd.local() as second:
        first.put([1, 2])
        assert (len(first.tensors()), len(second.tensors())) == (1, 0)
        raise KeyError
    assert leftovers(scratch) == []


def test_it_takes_flags_and_ignores_the_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("LINALGD_TOKEN_FILE", str(tmp_path / "absent"))
    flags = ("--max-batch", 3, "--data-dir", tmp_path, "--log-level", "error")
    with linalgd.local(*flags) as client:
        assert client.info().limits["max_batch"] == 3
        kept = client.put(np.arange(3), durable=True).id
    with linalgd.local(*flags) as client:
        assert client.get(kept).tolist() == [0, 1, 2]


def test_a_pickle_is_a_client_that_does_not_own_the_server():
    with linalgd.local() as client:
        with pickle.loads(pickle.dumps(client)) as copy:
            sent = copy.put([1, 2]).id
        assert client.get(sent).tolist() == [1, 2]


def test_it_outlives_the_thread_that_started_it(scratch):
    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(linalgd.local, timeout=HANG_SECONDS).result()
        thread = pool.submit(os.readlink, "/proc/thread-self").result()
    wait_until(lambda: not Path("/proc", thread).exists(), "the thread to end")
    with client:
        assert client.argmin([3, 1, 2]) == 1
    assert leftovers(scratch) == []


def test_an_unclosed_client_keeps_its_server_until_its_last_job_is_dropped(scratch):
    job = linalgd.local(timeout=HANG_SECONDS).job()
    gc.collect()
    assert job.run(job.argmin([3, 1, 2])) == 1
    del job
    gc.collect()
    assert leftovers(scratch) == []


def test_an_unclosed_client_is_cleaned_up_before_python_exits(scratch):
    with python_running("client = linalgd.local(); print(client.argmin([3, 1]))") as python:
        assert (python.stdout.read(), python.wait(HANG_SECONDS)) == ("1\n", 0)
        assert leftovers(scratch) == []


@pytest.mark.parametrize(
    ("then", "kill"),
    [("pass", os.killpg), ("os.fork()", os.kill)],
    ids=["with its group", "survived by a forked child"],
)
def test_nothing_is_left_when_python_is_killed(scratch, then, kill):
    source = f"client = linalgd.local(); {then}; print('up', flush=True); sys.stdin.read()"
    with python_running(source) as python:
        assert python.stdout.readline().startswith("up")
        assert processes(scratch)
        kill(python.pid, signal.SIGKILL)
        wait_until(lambda: not leftovers(scratch), "the server and its folder to go")


def test_nothing_is_left_when_python_is_killed_during_the_start(scratch, never_serving):
    with python_running(f"linalgd.local(program={str(never_serving)!r})") as python:
        wait_until(lambda: any(scratch.glob("linalgd-*")), "the folder")
        python.kill()
        wait_until(lambda: not leftovers(scratch), "the server and its folder to go")


def test_neither_an_interrupt_nor_a_forked_child_stops_the_server():
    source = """
signal.signal(signal.SIGINT, lambda *_: None)
with linalgd.local(timeout=10) as client:
    os.killpg(0, signal.SIGINT)
    if os.fork() == 0:
        sys.exit()
    print(os.wait()[1], client.argmin([3, 1]))
"""
    with python_running(source) as python:
        assert (python.stdout.read(), python.wait(HANG_SECONDS)) == ("0 1\n", 0)


def test_a_default_timeout_for_sockets_does_not_end_the_server():
    source = "import socket; socket.setdefaulttimeout(30); print(linalgd.local().argmin([3, 1]))"
    with python_running(source) as python:
        assert (python.stdout.read(), python.wait(HANG_SECONDS)) == ("1\n", 0)


def test_a_server_that_a_script_started_is_stopped_too(scratch, tmp_path):
    script = tmp_path / "with-settings"
    script.write_text('#!/bin/sh\nlinalgd "$@"\nexit\n')
    script.chmod(0o755)
    with linalgd.local(program=script) as client:
        assert client.argmin([3, 1, 2]) == 1
    wait_until(lambda: not leftovers(scratch), "the server to go")


def test_nothing_is_left_when_every_process_is_told_to_end(scratch):
    with linalgd.local():
        for each in processes(scratch):
            with suppress(psutil.NoSuchProcess):
                each.terminate()
        wait_until(lambda: not leftovers(scratch), "the server and its folder to go")


def test_a_server_that_died_is_reported_by_the_next_call_and_at_the_close(scratch, caplog):
    with linalgd.local() as client:
        (server,) = [each for each in processes(scratch) if each.info["name"] == "linalgd"]
        guard = server.parent()
        server.kill()
        wait_until(lambda: guard.status() == psutil.STATUS_ZOMBIE, "the guard to end")
        assert leftovers(scratch) == []
        with raises("UNREACHABLE", "(?s)local server exited with status 137.*serving gRPC"):
            client.argmin([3, 1, 2])
    assert "exited with status 137" in caplog.text
    assert "serving gRPC" in caplog.text


def test_the_close_removes_the_folder_if_the_guard_was_killed_too(scratch):
    with linalgd.local():
        killed = processes(scratch)
        for signal_number in (signal.SIGSTOP, signal.SIGKILL):
            for each in killed:
                each.send_signal(signal_number)
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("name", ["long" * 30, "a, b%20"])
def test_a_temporary_folder_that_cannot_hold_the_socket(scratch, monkeypatch, name):
    (scratch / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch / name))
    with linalgd.local() as client:
        assert client.argmin([3, 1, 2]) == 1
    assert not socket_of(client).parent.exists()


def test_without_a_server_it_says_how_to_get_one(scratch, monkeypatch):
    monkeypatch.setenv("PATH", str(scratch))
    with raises("NO_SERVER", "linalgd is not on PATH.*apt install.*scripts/package"):
        linalgd.local()
    with raises("NO_SERVER", "absent is not an executable file"):
        linalgd.local(program=scratch / "absent")
    with linalgd.local(program=BIN_DIR / "linalgd") as client:
        assert client.argmin([3, 1, 2]) == 1
    assert leftovers(scratch) == []


def test_a_server_that_fails_to_start_gives_its_own_message(scratch):
    with raises("START_FAILED", r"status 2:\n--threads .* expected 1 to 4096"):
        linalgd.local("--threads", "many")
    with raises("START_FAILED", r"(?s)status 1:.*error .*absent"):
        linalgd.local("--preload", scratch / "absent")
    assert leftovers(scratch) == []


def test_a_start_that_hangs_is_given_up(scratch, never_serving):
    with raises("START_FAILED", "was not serving after 0.2 s"):
        linalgd.local(program=never_serving, start_timeout=0.2)
    assert leftovers(scratch) == []
