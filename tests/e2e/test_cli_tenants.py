"""linalgctl's commands for a server that teams share."""

import os
import pty
import select
import subprocess

import pytest

from support.checks import assert_error, assert_mentions, refusal
from support.cli import Linalgctl
from support.server import BIN_DIR, HANG_SECONDS, environment
from support.teams import (
    Teams,
    endless,
    hold,
    job_line,
    listing,
    submitted,
    token_of,
    wait_for_job,
    wait_for_no_jobs,
)

HOLDERS = {
    "search": "name=search weight=3 store=1MiB",
    "training": "name=training",
    "plain": "",
    "root": "admin",
}
CLEAR_SCREEN = b"\033[H\033[2J"


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    with Teams(tmp_path_factory.mktemp("cli"), HOLDERS, "--slow-job", "1us") as running:
        yield running


@pytest.fixture
def ctl_of(teams, tmp_path):
    wait_for_no_jobs(teams["root"])
    address = teams.server.address
    return lambda holder: Linalgctl(address, tmp_path, {"LINALGD_TOKEN": token_of(holder)})


def test_an_operator_finds_the_hog_and_cancels_it(teams, ctl_of):
    root = ctl_of("root")
    with teams["search"].stream() as stream:
        assert hold(stream, 1) is None
        with submitted(teams["training"], endless()) as hog:
            wait_for_job(teams["training"], state="running")
            header, first, second = (line.split() for line in root.output("jobs").splitlines())
            assert header == ["ID", "TENANT", "STATE", "PRIORITY", "AGE", "DEVICE", "PEER", "STEPS"]
            assert first[1:4] == ["training", "running", "normal"]
            assert second[1:3] == ["search", "uploading"]
            (listed,) = ctl_of("training").json("jobs")
            assert listed["id"] == first[0] and listed["device_seconds"] > 0
            assert "matmul(float32[3000,3000], float32[3000,3000])" in listed["steps"]

            assert_mentions(ctl_of("search").failure(f"cancel {first[0]}"), first[0])
            assert not hog.done()
            # An unknown id fails the command, and the others are still cancelled.
            assert_mentions(root.failure(f"cancel 0000 {first[0].upper()}"), "0000")
            assert_error(refusal(hog.result), "CANCELLED")
        assert ctl_of("search").output(f"cancel {second[0]}") == ""
        assert_error(stream.answer().error, "CANCELLED")


@pytest.mark.parametrize("command", ["jobs", "top", "cancel 0000"])
def test_a_token_with_no_name_is_refused(ctl_of, command):
    assert_mentions(ctl_of("plain").failure(command), "NOT_ADMIN")


def test_top_shows_the_tenants_that_the_token_may_see(teams, ctl_of):
    with teams["search"].stream() as stream:
        assert hold(stream, 1) is None
        screen = ctl_of("search").output("top --interval 10ms")
        header, row, _, _, job_row = (line.split() for line in screen.splitlines())
        shown = dict(zip(header, row, strict=True))
        assert (shown["TENANT"], shown["WEIGHT"], shown["UNFINISHED"]) == ("search", "3", "1")
        assert shown["STORE"].endswith("/1.0MiB")
        assert job_row[0] == wait_for_job(teams["search"]).id
    root = ctl_of("root")
    assert root.output("top --interval 10ms --count 3").count("WEIGHT") == 3
    limits = {t["name"]: t["store_limit"] for t in root.json("top --interval 10ms")["tenants"]}
    assert limits == {"default": None, "search": 1 << 20, "training": None}
    assert_mentions(root.failure("top --interval 0s", status=2), "--interval")


def test_top_redraws_a_terminal_until_it_is_stopped(teams):
    settings = {"LINALGD_SERVER": teams.server.address, "LINALGD_TOKEN": token_of("root")}
    ours, theirs = pty.openpty()
    command = [BIN_DIR / "linalgctl", "top", "--interval", "10ms"]
    with subprocess.Popen(command, stdout=theirs, env=environment(settings)) as top:
        os.close(theirs)
        try:
            shown = b""
            while shown.count(CLEAR_SCREEN) < 4:
                assert select.select([ours], [], [], HANG_SECONDS)[0]
                shown += os.read(ours, 4096)
            assert top.poll() is None
        finally:
            top.kill()
            os.close(ours)
    for screen in shown.split(CLEAR_SCREEN)[1:4]:
        assert screen.startswith(b"TENANT") and b"training" in screen


def test_rm_takes_a_tenant(teams, ctl_of):
    for holder in ("search", "training"):
        tensor_id = teams[holder].put([1.0, 2])
    root = ctl_of("root")
    assert [tensor["tenant"] for tensor in root.json("ls")] == ["search", "training"]
    assert_mentions(root.failure(f"rm {tensor_id}"), "TENSOR_MISSING")
    assert_mentions(ctl_of("search").failure(f"rm --tenant training {tensor_id}"), "NOT_ADMIN")
    root.output(f"rm --tenant training {tensor_id}")
    assert [tensor.tenant for tensor in listing(teams["root"])] == ["search"]


@pytest.mark.parametrize("priority", ["high", "normal", "low"])
def test_priority_reaches_the_server(teams, ctl_of, tmp_path, priority):
    (tmp_path / "x.csv").write_text("3,1,2\n")
    report = ctl_of("search").json(f"argmin x.csv --priority {priority}")["report"]
    assert job_line(teams.server, report["job_id"])["priority"] == priority


def test_an_unknown_priority_is_a_usage_error(ctl_of):
    assert_mentions(ctl_of("search").failure("info --priority urgent", status=2), "high", "low")


def test_a_failure_names_its_line_in_the_log(teams, ctl_of):
    job_id = ctl_of("search").failure("get @absent").split()[-1].rstrip(".")
    assert job_line(teams.server, job_id)["reason"] == "TENSOR_MISSING"
