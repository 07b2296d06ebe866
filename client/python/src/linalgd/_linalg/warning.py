"""SciPy's warning, with or without SciPy."""

import importlib
import warnings
from functools import cache


class LinAlgWarning(RuntimeWarning):
    """A matrix is singular, or so nearly that the result may be inaccurate."""


@cache
def warning_class() -> type[Warning]:
    try:
        scipys: type[Warning] = importlib.import_module("scipy.linalg").LinAlgWarning
    except ImportError:
        return LinAlgWarning
    return scipys


def warn(message: str, depth: int) -> None:
    """`depth` is the number of the SDK's frames between here and the user's line."""
    warnings.warn(message, warning_class(), stacklevel=depth + 2)
