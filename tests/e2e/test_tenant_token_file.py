"""The options of the token file: which lines are refused, and what a change does."""

import numpy as np
import pytest

from support.checks import assert_error, assert_mentions, assert_serving, outcome, refusal
from support.messages import KIB, get_job, put_job
from support.server import run_linalgd
from support.teams import SMALL, Teams, hold, listing, token_lines, token_of, usage

HOLDERS = {"search": "name=search weight=2 store=512KiB"}
STORE = ("--store-bytes", "1MiB")
SECRET = token_of("new")

BAD_LINES = {
    "unknown option": (f"{SECRET} colour=red", "no option"),
    "second token": (f"{SECRET} {SECRET}x", "no option"),
    "no token": ("name=training", "starts with an option"),
    "repeated option": (f"{SECRET} weight=1 weight=1", "weight twice"),
    "repeated admin": (f"{SECRET} admin admin", "admin twice"),
    "empty name": (f"{SECRET} name=", "bad name"),
    "path as name": (f"{SECRET} name=../{SECRET}", "bad name"),
    "name default": (f"{SECRET} name=Default", "name=default"),
    "name in another case": (f"{SECRET} name=Search", "letter case"),
    "weight 0": (f"{SECRET} weight=0", "bad weight"),
    "weight too large": (f"{SECRET} weight=1001", "bad weight"),
    "token as store": (f"{SECRET} store={SECRET}", "bad store"),
    "negative disk": (f"{SECRET} disk=-1", "bad disk"),
    "two weights for a tenant": (f"{SECRET} name=search weight=3", "another weight"),
    "two tenants for a token": (f"{token_of('search')} name=training", "another tenant's token"),
    "reserves beyond the store": (f"{SECRET} name=training store=513KiB", "--store-bytes"),
}


def with_bad_fourth_line(case):
    return f"# Teams\n{token_lines(HOLDERS | {'early': ''})}{BAD_LINES[case][0]}\n"


def assert_explains(log, file, case):
    assert_mentions(log, f"{file}:4", BAD_LINES[case][1])
    assert not any(token_of(holder) in log for holder in ("new", "search", "early"))


@pytest.mark.parametrize("case", BAD_LINES)
def test_a_bad_line_stops_the_start(tmp_path, case):
    file = tmp_path / "tokens"
    file.write_text(with_bad_fourth_line(case))
    status, output = run_linalgd("--token-file", file, *STORE)
    assert status != 0 and "serving gRPC" not in output
    assert_explains(output, file, case)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Teams(tmp_path_factory.mktemp("reload"), HOLDERS, *STORE) as teams:
        yield teams


# Each waits a second for the reload. Only the reserves are checked against the running server.
@pytest.mark.parametrize(
    "case",
    [pytest.param(c, marks=() if "reserves" in c else pytest.mark.full) for c in BAD_LINES],
)
def test_a_running_server_keeps_its_old_file(running, case):
    # The same complaint twice running is logged once.
    if "keeping the old tokens" in running.server.log():
        running.replace_file("", "has no token")
    line = running.replace_file(with_bad_fourth_line(case), "keeping the old tokens")
    assert_explains(line, running.file, case)
    assert SECRET not in running.server.log()
    assert_serving(running["search"])
    info = usage(running["search"], "search")
    assert (info.weight, info.store_limit) == (2, 512 * KIB)
    for holder in ("early", "new"):
        assert outcome(running[holder].info)[0] == "BAD_TOKEN"


def test_changes_take_effect_even_on_open_streams(tmp_path):
    before = {
        "search": "name=search store=256KiB",
        "moved": "name=search",
        "revoked": "name=training",
        "root": "admin",
    }
    after = {
        "search": "name=search weight=6 store=128KiB disk=1MiB",
        "moved": "name=ranking",
        "root": "admin",
    }
    with (
        Teams(tmp_path, before, *STORE, "--queue-jobs", 16) as teams,
        teams["search"].stream() as search,
        teams["moved"].stream() as moved,
        teams["revoked"].stream() as revoked,
    ):
        corpus = [teams["search"].put(np.full(64 * KIB, k, "int8")) for k in range(4)]
        assert moved.ask(1, get_job(corpus[3])).reason == "OK"
        orphan = revoked.ask(1, put_job([1.0])).result.kept[0].id
        assert [hold(search, tag) is None for tag in range(3)] == [True, True, False]

        teams.reload(after)
        info = usage(teams["search"], "search")
        assert (info.weight, info.store_limit, info.disk_limit) == (6, 128 * KIB, 1024 * KIB)
        assert teams["search"].resident_ids() == sorted(corpus[2:])
        # A stream has half of its tenant's 6 parts in 8.
        assert [hold(search, tag) is None for tag in range(2, 7)] == [True] * 4 + [False]

        assert_error(moved.ask(1, get_job(corpus[3])).error, "TENSOR_MISSING")
        assert_error(refusal(teams["moved"].get, corpus[3]), "TENSOR_MISSING")
        kept = moved.ask(1, put_job([2.0])).result.kept[0].id
        owners = {tensor.id: tensor.tenant for tensor in listing(teams["root"])}
        assert (owners[kept], owners[orphan]) == ("ranking", "training")

        assert revoked.ask(1, SMALL).reason == "BAD_TOKEN"
        assert outcome(teams["revoked"].get, orphan)[0] == "BAD_TOKEN"
        teams.reload(before)
        assert revoked.ask(1, get_job(orphan)).arrays[0].tolist() == [1]
