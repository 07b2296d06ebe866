"""Turns what callers pass into the attributes of steps."""

import operator
from contextlib import suppress
from typing import Any

import numpy as np

from linalgd import _errors
from linalgd._graph import AttributeValue
from linalgd._tensor import LAYOUTS


def to_flag(name: str, value: object) -> bool:
    if value is True or value is False:
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return bool(value)
    raise bad_attribute(name, value, "True or False")


def changed_flag(name: str, value: object, default: bool) -> dict[str, AttributeValue]:
    """For a flag that older servers lack, and would refuse even at its default."""
    return {} if to_flag(name, value) == default else {name: not default}


def to_integer(name: str, value: Any) -> int:
    if type(value) is not int and np.ma.is_masked(value):
        raise bad_attribute(name, value, "an integer that is not masked")
    try:
        number = operator.index(value)
    except TypeError:
        raise bad_attribute(name, value, "an integer") from None
    if not -(1 << 63) <= number < 1 << 63:
        raise bad_attribute(name, value, "a 64-bit integer")
    return number


def to_integers(name: str, value: Any) -> tuple[int, ...]:
    """A lone integer is a list of one, as for NumPy's shapes."""
    return tuple(to_integer(name, item) for item in (value if np.iterable(value) else [value]))


def to_real(name: str, value: object) -> float:
    if isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool):
        with suppress(OverflowError):
            return float(value)
    raise bad_attribute(name, value, "a real number")


def to_text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise bad_attribute(name, value, "a string")
    return value


def to_dtype_name(name: str, value: Any) -> str:
    if isinstance(value, str) and value in LAYOUTS:
        return value
    # NumPy reads None as float64.
    with suppress(TypeError, ValueError):
        if value is not None and (dtype := str(np.dtype(value).name)) in LAYOUTS:
            return dtype
    raise bad_attribute(name, value, f"one of the dtypes {', '.join(LAYOUTS)}")


def to_attribute(name: str, value: object) -> AttributeValue:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer):
        return to_integer(name, value)
    if isinstance(value, float | np.floating):
        return to_real(name, value)
    if isinstance(value, np.dtype | type):
        return to_dtype_name(name, value)
    if isinstance(value, list | tuple):
        return to_integers(name, value)
    raise bad_attribute(name, value, "a bool, a number, a string, a dtype or a list of integers")


def bad_attribute(name: str, value: object, expected: str) -> _errors.Error:
    return _errors.invalid("BAD_ATTRIBUTE", f"{name} is {value!r}; expected {expected}")
