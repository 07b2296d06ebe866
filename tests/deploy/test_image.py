"""Builds the Dockerfile with buildah, on a Debian made by debootstrap, and runs the image."""

import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest

from deploy.programs import attempt, daemon, run
from support.server import HANG_SECONDS, ROOT, wait_until

pytestmark = pytest.mark.full

BUILD_SECONDS = 3600

# In a network of its own, the image can keep its ports and nobody else can reach them. $0 is the
# container's root; buildah itself needs to write in /run, which the server cannot.
SANDBOX = """
ip link set lo up
mount --bind -o ro "$0" "$0"
mount -t tmpfs -o mode=755 tmpfs "$0/run"
exec "$@"
"""

# 127.0.0.2 reaches only a server that listens on every interface.
CLIENT = """
import numpy as np, linalgd
rng = np.random.default_rng(0)
a, b = np.tril(rng.random((200, 200))) + 200 * np.eye(200), rng.random(200)
with linalgd.connect("127.0.0.2:50051") as client:
    np.testing.assert_allclose(a @ client.solve_triangular(client.put(a), b, lower=True), b)
    np.testing.assert_allclose(client.matmul(a, a.T), a @ a.T)
"""


@pytest.fixture(scope="module")
def buildah(tmp_path_factory):
    """The command, with a store of its own that holds the image `linalgd`."""
    assert os.geteuid() == 0, "debootstrap and buildah's chroot isolation need root"
    folder = tmp_path_factory.mktemp("image")
    store = ["--storage-driver=vfs", f"--root={folder}/store", f"--runroot={folder}/run"]
    command = ["env", "BUILDAH_ISOLATION=chroot", "buildah", *store]
    try:
        base = run(*command, "from", "scratch").strip()
        files = run(*command, "mount", base).strip()
        run("debootstrap", "--variant=minbase", "bookworm", files, timeout=BUILD_SECONDS)
        run("chroot", files, "apt-get", "clean")
        run(*command, "commit", "--rm", base, "debian-12")
        # The default format, OCI, has no health check.
        options = ["--format=docker", "--pull-never", "--build-arg=DEBIAN_IMAGE=debian-12"]
        run(*command, "build", *options, "--tag=linalgd", ROOT, timeout=BUILD_SECONDS)
        print(run(*command, "images"))
        yield command
    finally:
        run("rm", "-rf", "--one-file-system", folder)


@pytest.fixture(scope="module")
def settings(buildah):
    return json.loads(run(*buildah, "inspect", "--type=image", "linalgd"))["Docker"]["config"]


@pytest.fixture
def container(buildah):
    return run(*buildah, "from", "--pull-never", "linalgd").strip()


def last_descendant(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    children = [child for thread in threads for child in (thread / "children").read_text().split()]
    return last_descendant(children[0]) if children else int(pid)


def test_it_serves_as_non_root_from_a_read_only_root_until_sigterm(
    buildah, settings, container, tmp_path
):
    inside = [*buildah, "run", container]
    health_check = [*inside, *settings["Healthcheck"]["Test"][1:]]
    root = run(*buildah, "mount", container).strip()
    Path(root, "etc/hosts").touch()  # A mount point, which buildah could not make.
    start = ["unshare", "--net", "--mount", "sh", "-ec", SANDBOX, root, *inside]
    log = tmp_path / "log"
    with daemon(log, *start, *settings["Entrypoint"]) as runner:
        wait_until(lambda: "serving gRPC" in log.read_text() or runner.poll() is not None, "it")
        assert runner.poll() is None
        pid = last_descendant(runner.pid)
        status = Path(f"/proc/{pid}/status").read_text()
        assert re.search(r"Name:\tlinalgd\n.*Uid:(\t65532){4}\nGid:(\t65532){4}\n", status, re.S)
        assert os.statvfs(f"/proc/{pid}/root/").f_flag & os.ST_RDONLY

        on_its_network = ["nsenter", "--net", f"--target={pid}"]
        run(*on_its_network, sys.executable, "-c", CLIENT)
        run(*on_its_network, *health_check)
        assert run(*on_its_network, *inside, "linalgctl", "health") == "SERVING\n"

        os.kill(pid, signal.SIGTERM)
        assert runner.wait(2 * HANG_SECONDS) == 0
        assert "SIGTERM: draining" in log.read_text()
        assert "--drain-timeout" not in log.read_text()


def test_it_has_what_the_chart_needs_and_no_compiler(buildah, settings, container):
    assert settings["ExposedPorts"].keys() == {"50051/tcp", "9464/tcp"}
    run(*buildah, "run", container, "sleep", "0")
    run(*buildah, "run", container, "test", "-w", "/var/lib/linalgd/data")
    tools = attempt(*buildah, "run", container, "bash", "-c", "type -P linalgd g++ cmake protoc")
    assert tools.stdout == "/usr/local/bin/linalgd\n"
