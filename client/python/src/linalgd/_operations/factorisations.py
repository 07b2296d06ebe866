"""LU, QR, least squares, eigenvalues and singular values. All take stacks of matrices."""

from collections.abc import Sequence
from typing import Literal, overload

from linalgd._attributes import to_flag, to_real, to_text
from linalgd._graph import AttributeValue, Step, dtype_of, shared_dtype
from linalgd._operands import Operand, to_float_nodes, to_node
from linalgd._operations.base import Family, Many, One


class Factorisations(Family[One, Many]):
    def solve(
        self, a: Operand, b: Operand, *, check_singular: bool = True, timeout: float | None = None
    ) -> One:
        """Solves `a @ x = b` by LU with partial pivoting, like `numpy.linalg.solve`.

        Args:
            a: `(..., n, n)` float32 or float64. If both operands are integers, they become float64.
            b: One vector `(n,)`, or `(..., n, k)`. The leading axes of `a` and `b` broadcast.
            check_singular: Raise `numpy.linalg.LinAlgError` for a pivot of exactly zero, or for a
                matrix that is not finite. If false, only that matrix's x is not finite.

        >>> client.solve([[0, 2], [4, 0]], [2, 8])
        array([2., 1.])
        """
        check = to_flag("check_singular", check_singular)
        return self._same_dtype("solve", to_float_nodes((a, b)), timeout, check_singular=check)

    def inv(self, a: Operand, *, check_singular: bool = True, timeout: float | None = None) -> One:
        """Inverts each matrix. The arguments are as in `solve`.

        >>> client.inv([[[2]], [[4]]]).ravel()
        array([0.5 , 0.25])
        """
        check = to_flag("check_singular", check_singular)
        return self._same_dtype("inv", to_float_nodes([a]), timeout, check_singular=check)

    def slogdet(self, a: Operand, *, timeout: float | None = None) -> Many:
        """Returns `(sign, logabsdet)` of each determinant, and `(0, -inf)` for a singular matrix.

        >>> client.slogdet([[0, 1], [1, 0]])
        (array(-1.), array(0.))
        """
        return self._many(_factor("slogdet", a, 2), timeout)

    def lu_factor(self, a: Operand, *, timeout: float | None = None) -> Many:
        """Factors `(..., m, n)` into `(lu, pivots)`, like `scipy.linalg.lu_factor`.

        A singular matrix is factored without an error or a warning. The pivots are int32.

        >>> client.lu_factor([[1, 3], [2, 4]])
        (array([[2. , 4. ],
               [0.5, 1. ]]), array([1, 1], dtype=int32))
        """
        nodes = to_float_nodes([a])
        return self._many([Step("lu_factor", nodes, {}, [shared_dtype(nodes), "int32"])], timeout)

    def lu_solve(
        self,
        lu: Operand,
        pivots: Operand,
        b: Operand,
        *,
        trans: bool = False,
        check_singular: bool = True,
        timeout: float | None = None,
    ) -> One:
        """Solves `a @ x = b`, or with `trans` `a.T @ x = b`, from what `lu_factor` gave.

        The rest is as in `solve`. With handles, concurrent callers share passes over the factor.

        >>> client.lu_solve(*client.lu_factor([[1, 3], [2, 4]]), [7, 10])
        array([1., 2.])
        """
        factor, right = floats = to_float_nodes((lu, b))
        attributes = {
            "trans": to_flag("trans", trans),
            "check_singular": to_flag("check_singular", check_singular),
        }
        inputs = [factor, to_node(pivots, "int32"), right]
        return self._one([Step("lu_solve", inputs, attributes, [shared_dtype(floats)])], timeout)

    @overload
    def qr(
        self,
        a: Operand,
        mode: Literal["reduced", "complete"] = "reduced",
        *,
        timeout: float | None = None,
    ) -> Many: ...

    @overload
    def qr(self, a: Operand, mode: Literal["r"], *, timeout: float | None = None) -> One: ...

    def qr(self, a: Operand, mode: str = "reduced", *, timeout: float | None = None) -> One | Many:
        """Returns `(q, r)` like `numpy.linalg.qr`, or with `mode="r"` the reduced r alone.

        >>> client.qr([[3], [4]], mode="r")
        array([[-5.]])
        """
        mode = to_text("mode", mode)
        return self._apply(_factor("qr", a, 1 if mode == "r" else 2, mode=mode), timeout)

    def lstsq(
        self, a: Operand, b: Operand, rcond: float | None = None, *, timeout: float | None = None
    ) -> Many:
        """Finds the x of least norm that minimises `|a @ x - b|`. Returns `(x, rank, s)`.

        Args:
            a: `(..., m, n)`, of any rank. s holds its singular values.
            b: One vector `(m,)`, or `(..., m, k)`.
            rcond: Singular values up to this fraction of the largest count as zero. It is at
                least 0 and below 1, and by default `max(m, n)` times the dtype's epsilon.

        >>> x, rank, s = client.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
        >>> x.round(6), rank
        (array([1., 2.]), array(2))
        """
        nodes = to_float_nodes((a, b))
        dtype = shared_dtype(nodes)
        attributes = {} if rcond is None else {"rcond": to_real("rcond", rcond)}
        return self._many([Step("lstsq", nodes, attributes, [dtype, "int64", dtype])], timeout)

    @overload
    def eigh(
        self,
        a: Operand,
        *,
        lower: bool,
        vectors: Literal[True] = True,
        timeout: float | None = None,
    ) -> Many: ...

    @overload
    def eigh(
        self, a: Operand, *, lower: bool, vectors: Literal[False], timeout: float | None = None
    ) -> One: ...

    def eigh(
        self, a: Operand, *, lower: bool, vectors: bool = True, timeout: float | None = None
    ) -> One | Many:
        """Returns `(w, v)` of a symmetric matrix: its eigenvalues, ascending, and their columns.

        Only the triangle that `lower` names is read. Without `vectors`, it returns w alone.

        >>> client.eigh([[2, 0], [1, 2]], lower=True, vectors=False).round(6)
        array([1., 3.])
        """
        lower, vectors = to_flag("lower", lower), to_flag("vectors", vectors)
        steps = _factor("eigh", a, 2 if vectors else 1, lower=lower, vectors=vectors)
        return self._apply(steps, timeout)

    @overload
    def svd(
        self,
        a: Operand,
        *,
        vectors: Literal[True] = True,
        full_matrices: bool = False,
        timeout: float | None = None,
    ) -> Many: ...

    @overload
    def svd(
        self,
        a: Operand,
        *,
        vectors: Literal[False],
        full_matrices: bool = False,
        timeout: float | None = None,
    ) -> One: ...

    def svd(
        self,
        a: Operand,
        *,
        vectors: bool = True,
        full_matrices: bool = False,
        timeout: float | None = None,
    ) -> One | Many:
        """Returns `(u, s, vh)`, with s descending, or without `vectors` s alone.

        Unlike NumPy's and SciPy's, it has `full_matrices` off by default.

        >>> client.svd([[3, 0], [0, -4]], vectors=False)
        array([4., 3.])
        """
        vectors, full = to_flag("vectors", vectors), to_flag("full_matrices", full_matrices)
        steps = _factor("svd", a, 3 if vectors else 1, vectors=vectors, full_matrices=full)
        return self._apply(steps, timeout)


def _factor(op: str, a: Operand, outputs: int, **attributes: AttributeValue) -> Sequence[Step]:
    """For an operation whose outputs all have the dtype of its one input."""
    (node,) = to_float_nodes([a])
    return [Step(op, [node], attributes, [dtype_of(node)] * outputs)]
