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
    parts = argument if isinstance(argument, tuple) else [argument]
    return any(np.iscomplexobj(np.asarray(part)) for part in parts)


# The calls that may raise NotImplementedError, by the function's name and its arguments. Many tests
# mix these with other calls, so SciPy answers each such call and the test goes on.
UNIMPLEMENTED = {
    "complex dtypes": lambda name, given: any(map(_is_complex, given.values())),
    "pivoted QR": lambda name, given: name == "qr" and given.get("pivoting"),
    "raw QR": lambda name, given: name == "qr" and given.get("mode") == "raw",
    "generalised eigh": lambda name, given: name == "eigh" and given.get("b") is not None,
}

# The tests that must fail, as patterns of their ids, each with the reason.
FAILING = {}
