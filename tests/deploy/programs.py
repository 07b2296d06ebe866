"""Runs the programs that consume the files under deploy/."""

import socket
import subprocess
from contextlib import contextmanager

from support.server import HANG_SECONDS, ROOT, environment

DEPLOY = ROOT / "deploy"
VERSION = (ROOT / "VERSION").read_text().strip()


def attempt(*command, stdin="", env=None, timeout=4 * HANG_SECONDS):
    return subprocess.run(
        list(map(str, command)),
        input=stdin,
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def daemon(log_path, *command, env=None):
    """Yields the process, and kills it afterwards. A failure inside shows the end of its log."""
    with log_path.open("w") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield process
    except Exception as error:
        error.add_note(log_path.read_text()[-4000:])
        raise
    finally:
        process.kill()
        process.wait()
