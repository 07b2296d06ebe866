"""What each operation must give, by NumPy, SciPy and ml_dtypes.

A reference takes the operation's inputs and attributes, and gives one output or a tuple of them.
Each is an array, whose bits must match, or one of the kinds in `expected`.
"""

import numpy as np

from support.references import (
    bits,
    cast,
    elementwise,
    factorisations,
    linear_algebra,
    movement,
    reduce,
    search,
)

REFERENCES = {
    name: reference
    for family in (
        bits,
        cast,
        elementwise,
        factorisations,
        linear_algebra,
        movement,
        reduce,
        search,
    )
    for name, reference in family.REFERENCES.items()
}
ROWS = elementwise.UNARY | elementwise.BINARY | elementwise.OTHERS | bits.BIT_COUNTS


def expected_outputs(op, inputs, attributes):
    with np.errstate(all="ignore"):
        outputs = REFERENCES[op](*inputs, **attributes)
    return list(outputs) if isinstance(outputs, tuple) else [outputs]
