"""The installed SciPy's own tests pass with `client.linalg` in place of its functions."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.linalg

from python.scipy_exceptions import FAILING, FILES, FUNCTIONS, MAY_FAIL
from support.server import ROOT


@pytest.mark.full
def test_scipys_own_tests(server, tmp_path):
    assert f"scipy=={scipy.__version__}\n" in (ROOT / "scripts/requirements.txt").read_text()
    package, summary = Path(scipy.__file__).parent, tmp_path / "summary.json"
    # An empty configuration, since pytest would find this project's above the environment.
    (tmp_path / "pytest.ini").touch()
    done = subprocess.run(
        [
            *(sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings"),
            *("-c", tmp_path / "pytest.ini", f"--rootdir={package}", f"--confcutdir={package}"),
            *("-p", "no:cacheprovider", "-p", "python.scipy_plugin"),
            *(f"--linalgd={server.address}", f"--summary={summary}"),
            *(package / "linalg/tests" / name for name in FILES),
        ],
        env=os.environ | {"PYTHONPATH": str(ROOT / "tests")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr
    counts = json.loads(summary.read_text())
    print(counts["tests"])
    assert set(counts["failing"]) == {*FAILING, *MAY_FAIL}, "an exception matches no test"
    assert all(counts["calls"][name] > 10 for name in FUNCTIONS), counts["calls"]
    assert counts["tests"]["passed"] > 1000
