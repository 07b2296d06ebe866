"""The cases of one elementwise operation."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    reference: Callable
    # The Python arguments of each example in its method's docstring. scripts/generate runs them.
    examples: list[str]
    # How far a float result may be from the reference's in long double, in units in the last place.
    # With 0, the reference gets the inputs in their own dtype, and the bits must match.
    ulps: float = 0


@dataclass(frozen=True, kw_only=True)
class TypedRow(Row):
    """For an operation whose table does not say what it takes."""

    operands: int
    dtypes: list[str]
