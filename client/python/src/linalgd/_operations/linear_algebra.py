"""Triangular and Cholesky solves and factors, and products. All take stacks of matrices."""

import numpy as np

from linalgd import _errors
from linalgd._attributes import bad_attribute, changed_flag, to_flag
from linalgd._graph import AttributeValue, Node, local_payload
from linalgd._operands import Operand, to_float_nodes, to_node, to_nodes
from linalgd._operations.base import Family, Many, One

_TRANSPOSES: dict[object, bool] = {0: False, 1: True, 2: True, "N": False, "T": True, "C": True}


class LinearAlgebra(Family[One, Many]):
    def solve_triangular(
        self,
        a: Operand,
        b: Operand,
        trans: int | str = 0,
        lower: bool = False,
        unit_diagonal: bool = False,
        overwrite_b: bool = False,
        check_finite: bool = False,
        *,
        check_singular: bool = True,
        timeout: float | None = None,
    ) -> One:
        """Solves `a @ x = b` for a triangular `a`, like `scipy.linalg.solve_triangular`.

        Args:
            a: float32 or float64. Full, `(..., n, n)`, whose other triangle is never read, or one
                matrix packed by `linalgd.pack`.
            b: One vector `(n,)`, or `(..., n, k)` with a right-hand side in each column. The
                leading axes of `a` and `b` broadcast.
            trans: 0, "N" or False; or 1, 2, "T", "C" or True to solve `a.T @ x = b`.
            lower: Use the lower triangle of `a`, not the upper.
            unit_diagonal: Take the diagonal as ones and never read it.
            overwrite_b: Ignored: `b` is never written.
            check_finite: Refuse infinities and NaNs in arrays and in handles from `put`.
            check_singular: Raise `numpy.linalg.LinAlgError` for a zero on the diagonal.
                If false, the result has infinities and NaNs instead.

        Unlike SciPy, it has `check_finite` off by default, refuses arrays of different dtypes
        rather than promoting one, and takes no float16 or complex data. If both operands are
        integers, of any width, it solves in float64. `client.linalg` has SciPy's own rules.

        >>> client.solve_triangular([[2, 1], [0, 4]], [4, 8])
        array([1., 2.])
        """
        transposed = _TRANSPOSES.get(trans) if np.isscalar(trans) else None
        if transposed is None:
            raise bad_attribute("trans", trans, "0, 1, 2, 'N', 'T', 'C' or a bool")
        nodes = to_float_nodes((a, b))
        if check_finite:
            _check_finite("a", nodes[0])
            _check_finite("b", nodes[1])
        return self._same_dtype(
            "solve_triangular",
            nodes,
            timeout,
            lower=to_flag("lower", lower),
            trans=transposed,
            unit_diagonal=to_flag("unit_diagonal", unit_diagonal),
            check_singular=to_flag("check_singular", check_singular),
        )

    def cholesky(
        self,
        a: Operand,
        *,
        lower: bool,
        packed: bool | None = None,
        check_singular: bool = True,
        timeout: float | None = None,
    ) -> One:
        """Factors a symmetric positive definite matrix, like `scipy.linalg.cholesky`.

        Args:
            a: float32 or float64; integers become float64. Full, `(..., n, n)`, or packed.
            lower: Read only the lower triangle and return L, where `a = L @ L.T`. Otherwise read
                only the upper and return `L.T`. Unlike SciPy's, it has no default.
            packed: Whether the factor is packed; as `a` by default. A full factor has zeros in
                its other triangle. A stack cannot be packed.
            check_singular: If false, a bad matrix gives a factor that is not finite, and no error.

        A pivot that is not positive, or is NaN, raises a `numpy.linalg.LinAlgError` whose `index`
        is its column, counted from 0 where SciPy counts from 1.

        >>> client.cholesky([[4, 2], [2, 10]], lower=True)
        array([[2., 0.],
               [1., 3.]])
        """
        attributes: dict[str, AttributeValue] = {"lower": to_flag("lower", lower)}
        attributes |= changed_flag("check_singular", check_singular, default=True)
        if packed is not None:
            attributes["packed"] = to_flag("packed", packed)
        return self._same_dtype("cholesky", to_float_nodes([a]), timeout, **attributes)

    def cho_solve(
        self,
        factor: Operand,
        b: Operand,
        *,
        lower: bool,
        check_singular: bool = True,
        timeout: float | None = None,
    ) -> One:
        """Solves `a @ x = b` from a's Cholesky factor, which is full or packed.

        This is SciPy's `cho_solve((factor, lower), b)`. Dtypes, b's shapes and zero pivots are
        as in `solve_triangular`.

        >>> client.cho_solve([[2, 0], [1, 3]], [8, 22], lower=True)
        array([1., 2.])
        """
        nodes = to_float_nodes((factor, b))
        check = changed_flag("check_singular", check_singular, default=True)
        return self._same_dtype("cho_solve", nodes, timeout, lower=to_flag("lower", lower), **check)

    def cholesky_update(
        self,
        factor: Operand,
        v: Operand,
        *,
        lower: bool,
        downdate: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Turns the Cholesky factor of `a` into that of `a + outer(v, v)`, in O(n²).

        Args:
            factor: Full, `(..., n, n)`, or packed. The result is packed if it is.
            v: `(..., n)`.
            downdate: Subtract instead. A result that would not be positive definite raises
                `numpy.linalg.LinAlgError`.

        >>> client.cholesky_update([[3, 0], [0, 1]], [4, 0], lower=True)
        array([[5., 0.],
               [0., 1.]])
        """
        return self._same_dtype(
            "cholesky_update",
            to_float_nodes((factor, v)),
            timeout,
            lower=to_flag("lower", lower),
            downdate=to_flag("downdate", downdate),
        )

    def cholesky_append(
        self, factor: Operand, column: Operand, *, lower: bool, timeout: float | None = None
    ) -> One:
        """Turns the Cholesky factor of `a` into that of `a` with one more row and column.

        Args:
            factor: Full, `(..., n, n)`, or packed; it may be empty. The result is stored alike.
            column: `(..., n + 1)`: the new column of `a`, with its diagonal element last.

        >>> client.cholesky_append([[2]], [2, 10], lower=True)
        array([[2., 0.],
               [1., 3.]])
        """
        nodes = to_float_nodes((factor, column))
        return self._same_dtype("cholesky_append", nodes, timeout, lower=to_flag("lower", lower))

    def matmul(
        self,
        a: Operand,
        b: Operand,
        *,
        trans_a: bool = False,
        trans_b: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Computes `a @ b` for vectors, matrices and stacks of float32 or float64.

        `trans_a` and `trans_b` transpose a matrix first, without a copy. Unlike NumPy, it takes
        no integer arrays. Two lists are float64.

        >>> client.matmul([[1, 2], [3, 4]], [1, 1], trans_a=True)
        array([4., 6.])
        """
        return self._same_dtype(
            "matmul",
            to_nodes((a, b), "float64"),
            timeout,
            trans_a=to_flag("trans_a", trans_a),
            trans_b=to_flag("trans_b", trans_b),
        )

    def diagonal(
        self, x: Operand, *, lower: bool | None = None, timeout: float | None = None
    ) -> One:
        """Copies the main diagonal of a matrix, or of a packed triangle, which needs `lower`.

        Unlike NumPy's, it has no offset, and the matrices of a stack are its last two axes.

        >>> client.diagonal([2, 1, 4, 3, 5, 8], lower=True)
        array([2, 3, 8])
        """
        attributes = {} if lower is None else {"lower": to_flag("lower", lower)}
        return self._same_dtype("diagonal", [to_node(x)], timeout, **attributes)


def _check_finite(name: str, node: Node) -> None:
    payload = local_payload(node)
    if payload is not None and not np.isfinite(payload.array).all():
        raise _errors.invalid("BAD_REQUEST", f"{name} must not contain infs or NaNs")
