"""The operations on each element. scripts/generate writes this file; do not edit it."""

from linalgd._attributes import to_flag
from linalgd._graph import Step
from linalgd._operands import Operand, to_node, to_nodes
from linalgd._operations.base import Family, Many, One


class Elementwise(Family[One, Many]):
    def add(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes a + b.

        Integers wrap.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.

        >>> client.add(np.array([1, 2], np.float32), 0.5)
        array([1.5, 2.5], dtype=float32)
        >>> client.add([10, 20], [1, 2, 3, 4], pair=True)
        array([11, 22,  3,  4])
        """
        return self._same_dtype("add", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def subtract(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes a - b.

        Integers wrap.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.

        >>> client.subtract(8, [1, 2, 4])
        array([7, 6, 4])
        """
        return self._same_dtype("subtract", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def multiply(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Computes a * b.

        Integers wrap.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.

        >>> client.multiply([[1], [2]], [10, 20])
        array([[10, 20],
               [20, 40]])
        """
        return self._same_dtype("multiply", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def divide(
        self,
        a: Operand,
        b: Operand,
        *,
        pair: bool = False,
        reciprocal: bool = False,
        timeout: float | None = None,
    ) -> One:
        """Computes a / b.

        Integers stay integers and round toward zero, unlike NumPy's / and //. An integer divisor
        of zero is DIVIDE_BY_ZERO.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.
            reciprocal: For floats, multiply by `1 / b` rounded to the dtype, as Ascend's scalar
                division does. The dtype's largest finite value stands in for `1 / 0`.

        >>> client.divide([7, -7], 2)
        array([ 3, -3])
        >>> client.divide([7, -7], 2.0)
        array([ 3.5, -3.5])
        """
        return self._same_dtype(
            "divide",
            to_nodes((a, b)),
            timeout,
            pair=to_flag("pair", pair),
            reciprocal=to_flag("reciprocal", reciprocal),
        )

    def minimum(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Takes the lesser of a and b, or NaN if either is NaN.

        -0 is less than +0.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.

        >>> client.minimum([1, 5, np.nan], 3)
        array([ 1.,  3., nan])
        """
        return self._same_dtype("minimum", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def maximum(
        self, a: Operand, b: Operand, *, pair: bool = False, timeout: float | None = None
    ) -> One:
        """Takes the greater of a and b, or NaN if either is NaN.

        -0 is less than +0.

        Args:
            a: float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.
            pair: Do not broadcast. The shapes may differ on the last axis only, and the tail of the
                longer operand is copied unchanged.

        >>> client.maximum([-2, 5], 0)
        array([0, 5])
        """
        return self._same_dtype("maximum", to_nodes((a, b)), timeout, pair=to_flag("pair", pair))

    def exp(self, x: Operand, *, timeout: float | None = None) -> One:
        """Raises e to the power of each element.

        The error is at most 1 ulp.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.exp([0, 1])
        array([1.        , 2.71828183])
        """
        return self._same_dtype("exp", [to_node(x, "float64")], timeout)

    def expm1(self, x: Operand, *, timeout: float | None = None) -> One:
        """Computes exp(x) - 1, accurately near zero.

        The error is at most 4 ulps.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.expm1([0, 1e-20])
        array([0.e+00, 1.e-20])
        """
        return self._same_dtype("expm1", [to_node(x, "float64")], timeout)

    def log(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's natural logarithm.

        Zero gives -inf, and a negative number NaN. The error is at most 1 ulp.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.log([1, 0])
        array([  0., -inf])
        """
        return self._same_dtype("log", [to_node(x, "float64")], timeout)

    def log1p(self, x: Operand, *, timeout: float | None = None) -> One:
        """Computes log(1 + x), accurately near zero.

        The error is at most 4 ulps.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.log1p([0, 1e-20])
        array([0.e+00, 1.e-20])
        """
        return self._same_dtype("log1p", [to_node(x, "float64")], timeout)

    def sqrt(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's square root.

        A negative number gives NaN.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.sqrt([4, 9])
        array([2., 3.])
        """
        return self._same_dtype("sqrt", [to_node(x, "float64")], timeout)

    def tanh(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's hyperbolic tangent.

        The error is at most 4 ulps.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.tanh([0, 1])
        array([0.        , 0.76159416])
        """
        return self._same_dtype("tanh", [to_node(x, "float64")], timeout)

    def sin(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's sine, in radians.

        The error is at most 4 ulps.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.sin([0, 1])
        array([0.        , 0.84147098])
        """
        return self._same_dtype("sin", [to_node(x, "float64")], timeout)

    def cos(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's cosine, in radians.

        The error is at most 4 ulps.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.cos([0, 1])
        array([1.        , 0.54030231])
        """
        return self._same_dtype("cos", [to_node(x, "float64")], timeout)

    def power(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Raises a to the power of b.

        A negative a gives NaN unless b is whole. The error is at most 2 ulps.

        Args:
            a: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.power([4, 9], 0.5)
        array([2., 3.])
        """
        return self._same_dtype("power", to_nodes((a, b), "float64"), timeout)

    def abs(self, x: Operand, *, timeout: float | None = None) -> One:
        """Takes each element's magnitude.

        The least signed integer stays as it is.

        Args:
            x: float16, bfloat16, float32, float64 or integers.

        >>> client.abs([-2, 3])
        array([2, 3])
        """
        return self._same_dtype("abs", [to_node(x)], timeout)

    def negative(self, x: Operand, *, timeout: float | None = None) -> One:
        """Computes -x.

        Integers wrap.

        Args:
            x: float16, bfloat16, float32, float64 or integers.

        >>> client.negative([-2, 3])
        array([ 2, -3])
        """
        return self._same_dtype("negative", [to_node(x)], timeout)

    def square(self, x: Operand, *, timeout: float | None = None) -> One:
        """Computes x * x.

        Integers wrap.

        Args:
            x: float16, bfloat16, float32, float64 or integers.

        >>> client.square([-2, 3])
        array([4, 9])
        """
        return self._same_dtype("square", [to_node(x)], timeout)

    def equal(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a == b.

        NaN equals nothing, and the two zeros are equal. The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.equal([1, 2, 3], 2)
        array([False,  True, False])
        """
        return self._one([Step("equal", to_nodes((a, b)), {}, ["bool"])], timeout)

    def not_equal(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a != b, which is true if either is NaN.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.not_equal([1, 2, 3], 2)
        array([ True, False,  True])
        """
        return self._one([Step("not_equal", to_nodes((a, b)), {}, ["bool"])], timeout)

    def less(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a < b.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.less([1, 2, 3], 2)
        array([ True, False, False])
        """
        return self._one([Step("less", to_nodes((a, b)), {}, ["bool"])], timeout)

    def less_equal(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a <= b.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.less_equal([1, 2, 3], 2)
        array([ True,  True, False])
        """
        return self._one([Step("less_equal", to_nodes((a, b)), {}, ["bool"])], timeout)

    def greater(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a > b.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.greater([1, 2, 3], 2)
        array([False, False,  True])
        """
        return self._one([Step("greater", to_nodes((a, b)), {}, ["bool"])], timeout)

    def greater_equal(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests a >= b.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.greater_equal([1, 2, 3], 2)
        array([False,  True,  True])
        """
        return self._one([Step("greater_equal", to_nodes((a, b)), {}, ["bool"])], timeout)

    def logical_and(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests whether both a and b are other than zero.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.logical_and([True, True], [True, False])
        array([ True, False])
        """
        return self._one([Step("logical_and", to_nodes((a, b)), {}, ["bool"])], timeout)

    def logical_or(self, a: Operand, b: Operand, *, timeout: float | None = None) -> One:
        """Tests whether a or b is other than zero.

        The result is bool.

        Args:
            a: bool, float16, bfloat16, float32, float64 or integers.
            b: The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python
                scalar or list, on either side, takes the other operand's dtype and must fit it.

        >>> client.logical_or([True, False], [False, False])
        array([ True, False])
        """
        return self._one([Step("logical_or", to_nodes((a, b)), {}, ["bool"])], timeout)

    def logical_not(self, x: Operand, *, timeout: float | None = None) -> One:
        """Tests whether each element is zero.

        The result is bool.

        Args:
            x: bool, float16, bfloat16, float32, float64 or integers.

        >>> client.logical_not([True, False])
        array([False,  True])
        """
        return self._one([Step("logical_not", [to_node(x)], {}, ["bool"])], timeout)

    def isnan(self, x: Operand, *, timeout: float | None = None) -> One:
        """Tests whether each element is NaN.

        The result is bool.

        Args:
            x: float16, bfloat16, float32 or float64. A list is float64, but an array of another
                dtype is refused.

        >>> client.isnan([1, np.nan])
        array([False,  True])
        """
        return self._one([Step("isnan", [to_node(x, "float64")], {}, ["bool"])], timeout)

    def count_ones(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts each integer's set bits.

        A negative number is read in two's complement. The result is int8.

        Args:
            x: integers.

        >>> client.count_ones(np.array([0, 6, -1], np.int8))
        array([0, 2, 8], dtype=int8)
        """
        return self._one([Step("count_ones", [to_node(x)], {}, ["int8"])], timeout)

    def count_zeros(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts each integer's clear bits.

        The result is int8.

        Args:
            x: integers.

        >>> client.count_zeros(np.array([0, 6, -1], np.int8))
        array([8, 6, 0], dtype=int8)
        """
        return self._one([Step("count_zeros", [to_node(x)], {}, ["int8"])], timeout)

    def leading_zeros(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts the clear bits above each integer's highest set bit.

        The result is int8.

        Args:
            x: integers.

        >>> client.leading_zeros(np.array([0, 6, -1], np.int8))
        array([8, 5, 0], dtype=int8)
        """
        return self._one([Step("leading_zeros", [to_node(x)], {}, ["int8"])], timeout)

    def sign_run(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts the run of bits after the top bit that equal it, or gives -1 if all do.

        The result is int8.

        Args:
            x: integers.

        >>> client.sign_run(np.array([0, 6, -2], np.int8))
        array([-1,  4,  6], dtype=int8)
        """
        return self._one([Step("sign_run", [to_node(x)], {}, ["int8"])], timeout)

    def first_one(self, x: Operand, *, timeout: float | None = None) -> One:
        """Finds each integer's lowest set bit, from 0, or gives -1 if it has none.

        The result is int8.

        Args:
            x: integers.

        >>> client.first_one(np.array([0, 6, -1], np.int8))
        array([-1,  1,  0], dtype=int8)
        """
        return self._one([Step("first_one", [to_node(x)], {}, ["int8"])], timeout)

    def first_zero(self, x: Operand, *, timeout: float | None = None) -> One:
        """Finds each integer's lowest clear bit, from 0, or gives -1 if it has none.

        The result is int8.

        Args:
            x: integers.

        >>> client.first_zero(np.array([0, 7, -1], np.int8))
        array([ 0,  3, -1], dtype=int8)
        """
        return self._one([Step("first_zero", [to_node(x)], {}, ["int8"])], timeout)
