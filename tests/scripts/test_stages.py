"""scripts/test and .ci/run: every stage runs, and any one can fail them."""

import re
from pathlib import Path

import pytest

from support.server import wait_until

PROGRAMS = [
    *("scripts/setup", "scripts/lint", "scripts/test-arm", "scripts/test-conda"),
    *("cmake", "ctest", "build/venv/bin/pytest"),
]


@pytest.fixture(autouse=True)
def stages_succeed(checkout):
    for program in PROGRAMS:
        checkout.fake(program)
    checkout.fake("ctest", 'echo "sweeps: ${LINALGD_TEST_FULL:-short}"')


def timed_stages(result):
    return re.findall(r"^ *\d+ s  (.*)$", result.stdout, re.MULTILINE)


def test_ci_runs_and_times_every_stage(checkout):
    checkout.env["LINALGD_TEST_FULL"] = "1"
    result = checkout.run(".ci/run")
    assert result.returncode == 0, result.stderr
    assert timed_stages(result) == [
        *("set-up", "build release", "ctest release", "pytest", "rest of lint", "in all"),
    ]
    assert result.stdout.count("sweeps: short") == 1


def test_sanitize_adds_both_sanitized_builds(checkout):
    result = checkout.run("scripts/test", "--sanitize")
    assert result.returncode == 0, result.stderr
    assert timed_stages(result) == [
        *("set-up", "build release", "build asan", "build tsan"),
        *("ctest release", "ctest asan", "ctest tsan", "pytest", "pytest asan", "pytest tsan"),
        *("rest of lint", "in all"),
    ]
    assert result.stdout.count("sweeps: short") == 3
    assert checkout.calls("test-arm", "test-conda") == []
    whole, *sanitized = checkout.calls("pytest")
    assert "--numprocesses" in whole and "tests/" not in whole
    assert len(sanitized) == 2 and all("test_stream.py" in call for call in sanitized)


@pytest.mark.parametrize(
    ("program", "when", "stage"),
    [
        ("scripts/setup", "", "set-up"),
        ("cmake", "--preset release", "build release"),
        ("cmake", "--build --preset release", "build release"),
        ("scripts/lint", "", "rest of lint"),
        ("ctest", "--preset release", "ctest release"),
        ("build/venv/bin/pytest", "", "pytest"),
    ],
)
def test_a_failing_stage_fails_ci_and_is_named(checkout, program, when, stage):
    checkout.fake(program, f'[[ $* != "{when}"* ]] || exit 7')
    result = checkout.run(".ci/run")
    assert (result.returncode, result.stderr) == (7, f"FAILED: {stage}\n")


def test_the_linters_run_beside_the_tests_at_the_lowest_priority(checkout):
    checkout.fake("scripts/lint", ">linting; until [[ -f tested ]]; do sleep 0.01; done; nice")
    checkout.fake("build/venv/bin/pytest", "until [[ -f linting ]]; do sleep 0.01; done; >tested")
    result = checkout.run(".ci/run")
    assert result.returncode == 0, result.stderr
    assert "== rest of lint\n19\n" in result.stdout


def test_the_linters_findings_are_shown(checkout):
    checkout.fake("scripts/lint", "echo a finding; echo its linter >&2; exit 1")
    assert "a finding\nits linter\n" in checkout.run(".ci/run").stdout


def test_a_failing_test_stops_the_linters_and_their_children(checkout):
    checkout.fake("scripts/lint", "sleep 600 & echo $! >child.pid; wait")
    checkout.fake("ctest", "until [[ -s child.pid ]]; do sleep 0.01; done; exit 1")
    assert checkout.run(".ci/run").returncode == 1
    program = Path("/proc", (checkout.root / "child.pid").read_text().strip(), "exe")
    wait_until(lambda: not program.exists(), "the linter's child to end")


def test_full_adds_sweeps_tools_and_the_other_builds(checkout):
    checkout.fake("micromamba", "mkdir -p build/conda-tools")
    checkout.fake("build/conda-tools/bin/grpcurl")
    checkout.fake("build/venv/bin/pytest", '[[ $* != *"-m full" ]] || grpcurl')
    result = checkout.run("scripts/test", "--full")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("sweeps: 1") == 4
    assert "ctest --preset clang" in checkout.calls("ctest")
    calls = checkout.calls("setup", "pytest", "grpcurl", "test-arm", "test-conda")
    assert calls[0] == "setup build demo test package full"
    assert calls[-4].endswith(" -m full")
    assert calls[-3:] == ["grpcurl", "test-arm", "test-conda"]
    assert any(call.endswith("--target benchmarks") for call in checkout.calls("cmake"))


def test_full_without_micromamba_fails_at_once_and_says_where_to_get_it(checkout):
    result = checkout.run("scripts/test", "--full")
    assert result.returncode == 1
    assert "micromamba-installation" in result.stderr
    assert checkout.calls("setup", "cmake") == []


def test_a_conda_environment_is_made_again_only_for_a_new_list(checkout):
    checkout.fake("micromamba", 'mkdir -p "$5"')
    for packages in (["a"], ["a"], ["a", "b"]):
        assert checkout.run("scripts/conda-env", checkout.root / "env", *packages).returncode == 0
    assert [call.partition("--override-channels ")[2] for call in checkout.calls("micromamba")] == [
        "--channel conda-forge a",
        "--channel conda-forge a b",
    ]
