"""Seconds-long forms of both runs, and the judgements that the long forms rest on."""

import subprocess

import numpy as np
import pytest

import linalgd
from soak import levels, mixed, overload
from soak.findings import WrongAnswer
from soak.jobs import FAMILIES
from support.messages import KIB, MIB
from support.server import BIN_DIR, ROOT, environment


def test_overload():
    targets = overload.run(seconds=1, budget=256 * MIB, order=512).targets
    # The other targets are speeds.
    assert targets["grew by no more than the budget"] and targets["stayed ready"]


def test_mixed():
    """Wrong answers and what is left over at the end raise. Levels need the long run."""
    findings = mixed.run(seconds=2, cores=1, stall="2s")
    assert all(family.__name__ in str(findings) for family in FAMILIES)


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
