"""Seconds-long forms of both runs, and the judgements that the long forms rest on."""

import math
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

import linalgd
from soak import levels, mixed, overload, verdicts
from soak.findings import WrongAnswer
from soak.jobs import FAMILIES
from soak.residents import SIZES, ShiftingResidents
from support.messages import KIB, MIB
from support.server import BIN_DIR, ROOT, Server, environment


def test_overload():
    targets = overload.run(seconds=1, budget=256 * MIB, order=512).targets
    # The other targets are speeds.
    assert targets["grew by no more than the budget"] and targets["stayed ready"]


def missed(findings):
    return [name for name, met in findings.targets.items() if not met]


@pytest.mark.parametrize("store", ["96MiB", pytest.param("512MiB", marks=pytest.mark.full)])
def test_mixed(store):
    """Wrong answers and what is left over at the end raise. Levels need the long run."""
    findings = mixed.run(seconds=2, cores=1, store=store, stall="2s")
    assert all(family.__name__.replace("_", " ") in str(findings) for family in FAMILIES)
    assert all(name.startswith("level ") for name in missed(findings)), str(findings)


def test_the_size_of_resident_tensors_goes_round(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("soak.residents.time", clock)
    with Server() as server, linalgd.connect(server.address) as client:
        put_more = ShiftingResidents(client, np.random.default_rng(0)).cycle(seconds=30)
        for now, size in zip([5, 15, 25, 35], [*SIZES, SIZES[0]], strict=True):
            clock.monotonic = lambda now=now: now
            put_more()
            tensors = client.tensors()
            sizes = [4 * math.prod(tensor.shape) for tensor in tensors]
            assert sizes.count(size) == math.ceil(max(SIZES) / size)
            restored = 0 if now == 5 else 1  # The first tensor of the phase before.
            assert len(sizes) == sizes.count(size) + restored
            for tensor in tensors:
                client.delete(tensor)


def test_memory_may_grow_by_the_budget_and_the_allowance_and_no_more():
    limits = {"memory_bytes": 1024 * MIB, "allowance_bytes": 100 * MIB}
    assert not missed(verdicts.on_memory(30 * MIB, 1154 * MIB, limits))
    assert missed(verdicts.on_memory(30 * MIB, 1154 * MIB + 1, limits))


@pytest.mark.parametrize(
    ("passed", "failed", "skipped", "expected"),
    [
        (991, 0, 9, []),
        (990, 0, 10, ["skipped under 1% of audits"]),
        (0, 0, 0, ["skipped under 1% of audits"]),
        (10**6, 1, 0, ["no audit failed"]),
    ],
)
def test_audits_must_run_and_pass(passed, failed, skipped, expected):
    assert missed(verdicts.on_audits(passed, failed, skipped)) == expected


@pytest.mark.parametrize("family", FAMILIES)
def test_each_job_notices_a_wrong_answer(server, monkeypatch, family):
    def off_by_one(payloads):
        arrays = [payload.to_output() for payload in payloads]
        for array in arrays:
            array.flat[-1] += 1
        return arrays[0] if len(arrays) == 1 else tuple(arrays)

    with linalgd.connect(server.address) as client:
        family(client, np.random.default_rng(0), KIB)
        for module in ("_core", "_job"):
            monkeypatch.setattr(f"linalgd.{module}.to_outputs", off_by_one)
        with pytest.raises(WrongAnswer):
            family(client, np.random.default_rng(0), KIB)


def test_a_creep_is_told_from_warming_up_and_from_noise():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 600)[:, None]
    level = np.minimum(10 * time, 1) * [100, 30, 12] + rng.normal(0, [10, 0.3, 1], (600, 3))
    assert levels.creeping(level) == []
    for name, leak in zip(levels.Sample._fields, np.diag([40, 3, 5]), strict=True):
        assert levels.creeping(level + time * leak) == [name]


@pytest.mark.full
def test_the_script_names_an_unknown_run():
    done = subprocess.run(
        [ROOT / "scripts/soak", "bath"],
        env=environment({"TEST_BIN_DIR": str(BIN_DIR)}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "bath" in done.stderr.splitlines()[-1]
