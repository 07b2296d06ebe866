import numpy as np
import pytest
from scipy.linalg import lapack

import linalgd
from support.checks import assert_same_bits
from support.sdk import raises


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("n", [1, 2, 5, 64])
def test_packing_is_lapacks(rng, n, lower):
    a = rng.normal(size=(n, n)).astype("float32")
    expected, _ = lapack.strttp(a, uplo="L" if lower else "U")
    assert_same_bits(linalgd.pack(a, lower=lower), expected)
    assert_same_bits(linalgd.unpack(expected, lower=lower), np.tril(a) if lower else np.triu(a))


def test_an_empty_triangle():
    assert linalgd.pack(np.empty((0, 0)), lower=True).shape == (0,)
    assert linalgd.unpack([], lower=True).shape == (0, 0)


def test_wrong_shapes_are_refused():
    with raises("BAD_SHAPE", r"\(2, 3\)"):
        linalgd.pack(np.ones((2, 3)), lower=True)
    for wrong in (np.ones(4), np.ones((2, 3))):
        with raises("BAD_SHAPE", "expected"):
            linalgd.unpack(wrong, lower=True)
