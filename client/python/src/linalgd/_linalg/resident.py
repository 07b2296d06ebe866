"""A factor that stays on the server until its elements are asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from linalgd._graph import Handle
from linalgd._tensor import Array

if TYPE_CHECKING:
    from linalgd._client import Client


class ResidentFactor(NDArrayOperatorsMixin):
    """The factor that `linalg.cho_factor` or `linalg.lu_factor` left on the server.

    `client.linalg` uses it where it is. Any other use of its elements downloads it, once, as a
    read-only array. `handle` is the tensor, for the client's own methods and for jobs.

    >>> factor, lower = client.linalg.cho_factor([[4, 2], [2, 10]])
    >>> factor.shape, factor[0]
    ((2, 2), array([2., 1.]))
    """

    def __init__(self, client: Client, handle: Handle) -> None:
        self._client = client
        self._array: Array | None = None
        self.handle = handle
        self.shape = handle.shape
        self.ndim = len(handle.shape)
        self.dtype = np.dtype(handle.dtype)

    def __repr__(self) -> str:
        return f"<linalgd.ResidentFactor {self.dtype} {self.shape}>"

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._download(), dtype) if copy else np.asarray(self._download(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if "out" in options:
            options["out"] = _downloaded(options["out"])
        return getattr(ufunc, method)(*_downloaded(inputs), **options)

    def __getitem__(self, key: Any) -> Any:
        return self._download()[key]

    def __getattr__(self, name: str) -> Any:
        """Gives it the rest of an array's interface, such as `T` and `diagonal`."""
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a ResidentFactor has no attribute {name!r}")
        return getattr(self._download(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A model that holds a factor can be pickled, as with SciPy. It gets a plain array."""
        return np.array, (self._download(),)

    def _download(self) -> Array:
        if self._array is None:
            array = self._client.get(self.handle)
            array.flags.writeable = False  # A write would not reach the server's copy.
            self._array = array
        return self._array


def _downloaded(operands: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(np.asarray(x) if isinstance(x, ResidentFactor) else x for x in operands)
