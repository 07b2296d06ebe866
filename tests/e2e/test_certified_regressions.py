"""`lstsq` against NIST's certified coefficients. data/README.md has the sources."""

from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

from support.messages import one_step

CERTIFIED = {
    "Longley": [
        -3482258.63459582,
        15.0618722713733,
        -0.358191792925910e-01,
        -2.02022980381683,
        -1.03322686717359,
        -0.511041056535807e-01,
        1829.15146461355,
    ],
    "Wampler1": [1] * 6,
    "Wampler2": [1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5],
    "Wampler3": [1] * 6,
    "Wampler4": [1] * 6,
    "Wampler5": [1] * 6,
}


def columns(file):
    return np.loadtxt(Path(__file__).parent / "data" / file, delimiter=",", skiprows=1).T


def problem(name):
    if name == "Longley":
        y, *predictors = columns("longley.csv")
        return np.column_stack([np.ones(len(y)), *predictors]), y
    table = columns("wampler.csv")
    return np.vander(table[0], 6, increasing=True), table[int(name[-1])]


def digits(x, certified):
    """Those that are right in the worst coefficient. NIST gives 15."""
    return -np.log10(max(abs(x / certified - 1).max(), 1e-15))


@pytest.mark.parametrize("name", CERTIFIED)
def test_as_many_digits_as_scipy_less_one(stub, name):
    a, y = problem(name)
    x, rank, _ = stub.run(one_step("lstsq", [a, y], 3))
    scipys = digits(scipy.linalg.lstsq(a, y)[0], CERTIFIED[name])
    assert scipys > 4, "the data do not fit their certificate"
    assert rank == a.shape[1]
    assert digits(x, CERTIFIED[name]) >= scipys - 1
