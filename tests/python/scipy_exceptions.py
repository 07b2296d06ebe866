"""Which of SciPy's own tests run against `client.linalg`, and every exception made for them."""

import numpy as np

FUNCTIONS = [
    *("solve_triangular", "cholesky", "cho_factor", "cho_solve", "lu_factor", "lu_solve"),
    *("solve", "lstsq", "qr", "eigh", "svd", "inv", "det"),
]

# In scipy/linalg/tests. Those of their tests that never call one of the functions do not count.
FILES = [
    "test_basic.py",
    "test_batch.py",
    "test_decomp.py",
    "test_decomp_cholesky.py",
    "test_decomp_lu.py",
]


def _is_complex(argument):
    if isinstance(argument, tuple | list):  # Such as a factor with its pivots.
        return any(map(_is_complex, argument))
    return np.iscomplexobj(argument)


# The calls that may raise NotImplementedError, by the function's name and its arguments. Many tests
# mix these with other calls, so SciPy answers each such call and the test goes on.
UNIMPLEMENTED = {
    "complex dtypes": lambda name, given: any(map(_is_complex, given.values())),
    "pivoted QR": lambda name, given: name == "qr" and given.get("pivoting"),
    "raw QR": lambda name, given: name == "qr" and given.get("mode") == "raw",
    "generalised eigh": lambda name, given: name == "eigh" and given.get("b") is not None,
}

# The tests that must fail, as patterns of their ids, each with the reason.
FAILING = {
    # The ids end with b's rank, order and dtype, a's order and dtype, overwrite_b and overwrite_a.
    r"TestSolve::test_overwrite_args\[.*-F-float-\w+-True\]": "a must be overwritten",
    r"TestSolve::test_overwrite_args\[\w+-(1-[CF]|2-F)-float-[CF]-\w+-True-": (
        "x must reuse the memory of b"
    ),
    r"TestInv::test_overwrite_a\[True\]": "the inverse must reuse the memory of a",
    r"TestDet::test_overwrite_a$": "a must be overwritten",
    r"TestQR::test_lwork$": (
        "it passes a dict as overwrite_a by mistake, and expects SciPy's LAPACK wrapper to raise"
    ),
    r"TestBatch::test_(ldl_cholesky\[float\d+-fun_n_out2|schur_lu\[float\d+-lu_factor)\]": (
        "the factor stays resident, and np.testing.assert_equal compares only a true ndarray"
    ),
}

# The tests whose outcome depends on the processor's rounding.
MAY_FAIL = {
    r"TestLUFactor::test_hrectangular$": (
        "an element that is 0 in exact arithmetic must have the rounding error of SciPy's own getrf"
    ),
}
