"""A tensor within a job, and the steps that Python's operators stand for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from linalgd import _errors
from linalgd._graph import Node, Output, Remote, dtype_of
from linalgd._indexing import apply_index

if TYPE_CHECKING:
    from linalgd._job import JobBuilder
    from linalgd._operands import Operand

# NumPy turns `array + value` into a call of a ufunc, and never tries `__radd__` itself.
_REFLECTED = {
    np.add: "__radd__",
    np.subtract: "__rsub__",
    np.multiply: "__rmul__",
    np.divide: "__rtruediv__",
    np.power: "__rpow__",
    np.matmul: "__rmatmul__",
    np.less: "__gt__",
    np.less_equal: "__ge__",
    np.greater: "__lt__",
    np.greater_equal: "__le__",
    np.bitwise_and: "__rand__",
    np.bitwise_or: "__ror__",
}


class Value(Remote):
    """A step's output, or what `job.input` gives. Pass it to later steps, to `keep` or to `run`.

    The operators `+ - * / ** @ < <= > >=`, unary minus, `abs`, `& | ~` on masks, `.T`, `.mT` and
    indexing each add steps to its job. `==` compares identity; `job.equal` compares elements.

    >>> job = client.job()
    >>> x = job.input([[1.0, 2.0], [3.0, 4.0]])
    >>> job.run((x.T @ x - 1)[0] / 2)
    array([4.5, 6.5])
    """

    __slots__ = ("_job", "_node")
    _HOW_TO_FETCH = "fetch it with job.run(value), or with client.get after job.keep(value)"

    def __init__(self, job: JobBuilder, node: Node) -> None:
        self._job = job
        self._node = node

    def __repr__(self) -> str:
        return repr(self._node) if isinstance(self._node, Output) else "<linalgd.Value: an input>"

    def __add__(self, other: Operand) -> Value:
        return self._job.add(self, other)

    def __radd__(self, other: Operand) -> Value:
        return self._job.add(other, self)

    def __sub__(self, other: Operand) -> Value:
        return self._job.subtract(self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self._job.subtract(other, self)

    def __mul__(self, other: Operand) -> Value:
        return self._job.multiply(self, other)

    def __rmul__(self, other: Operand) -> Value:
        return self._job.multiply(other, self)

    def __truediv__(self, other: Operand) -> Value:
        return self._job.divide(*self._as_floats(other))

    def __rtruediv__(self, other: Operand) -> Value:
        return self._job.divide(*reversed(self._as_floats(other)))

    def __pow__(self, other: Operand) -> Value:
        if type(other) is int and other == 2:
            return self._job.square(self)
        return self._job.power(self, other)

    def __rpow__(self, other: Operand) -> Value:
        return self._job.power(other, self)

    def __matmul__(self, other: Operand) -> Value:
        return self._job.matmul(self, other)

    def __rmatmul__(self, other: Operand) -> Value:
        return self._job.matmul(other, self)

    def __neg__(self) -> Value:
        return self._job.negative(self)

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return self._job.abs(self)

    def __lt__(self, other: Operand) -> Value:
        return self._job.less(self, other)

    def __le__(self, other: Operand) -> Value:
        return self._job.less_equal(self, other)

    def __gt__(self, other: Operand) -> Value:
        return self._job.greater(self, other)

    def __ge__(self, other: Operand) -> Value:
        return self._job.greater_equal(self, other)

    def __and__(self, other: Operand) -> Value:
        return self._job.logical_and(self._as_mask("&"), other)

    def __or__(self, other: Operand) -> Value:
        return self._job.logical_or(self._as_mask("|"), other)

    __rand__ = __and__
    __ror__ = __or__

    def __invert__(self) -> Value:
        return self._job.logical_not(self._as_mask("~"))

    @property
    def T(self) -> Value:
        """With its axes reversed."""
        return self._job.transpose(self)

    @property
    def mT(self) -> Value:
        """With each matrix of its stack transposed."""
        return self._job.transpose(self, (-1, -2))

    def __getitem__(self, key: object) -> Value:
        return apply_index(self, key)

    def __iter__(self) -> NoReturn:
        """Python would otherwise index it from 0 upwards, for ever."""
        raise TypeError(f"cannot iterate over {self!r}; {self._HOW_TO_FETCH}")

    def __bool__(self) -> NoReturn:
        """Or `if x < y` and `0 < x < 1` would quietly ignore a comparison."""
        raise TypeError(f"{self!r} has no truth value yet; use job.where, or & and | on masks")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc in _REFLECTED and method == "__call__" and inputs[-1] is self and not options:
            return getattr(self, _REFLECTED[ufunc])(inputs[0])
        self.__array__()

    def _as_floats(self, other: Operand) -> tuple[Operand, Operand]:
        """Python's `/` never truncates, as `divide` does for integers."""
        job = self._job
        if not (dtype_of(self._node) or "").startswith(("int", "uint")):
            return self, other
        if isinstance(other, int | float | list | tuple):
            return job.cast(self, "float64"), other
        return job.cast(self, "float64"), job.cast(other, "float64")

    def _as_mask(self, operator: str) -> Value:
        """On integers NumPy's operator works bit by bit, which the logical operations do not."""
        if (dtype := dtype_of(self._node)) not in ("bool", None):
            raise _errors.invalid(
                "BAD_DTYPE", f"an operand of {operator} is {dtype}; expected bool"
            )
        return self
