"""Operations on the bits of integers."""

from linalgd._graph import Step, dtype_of
from linalgd._operands import Operand, to_node
from linalgd._operations.base import Family, Many, One


class Bits(Family[One, Many]):
    def count_ones(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts each integer's set bits, as int8.

        A negative number's bits are its two's complement, where `numpy.bitwise_count` takes its
        magnitude.

        >>> client.count_ones(np.array([0, 6, -1], np.int8))
        array([0, 2, 8], dtype=int8)
        """
        return self._count("count_ones", x, timeout)

    def count_zeros(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts each integer's clear bits, as int8.

        >>> client.count_zeros(np.array([0, 6, -1], np.int8))
        array([8, 6, 0], dtype=int8)
        """
        return self._count("count_zeros", x, timeout)

    def leading_zeros(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts the clear bits above each integer's highest set bit, as int8.

        >>> client.leading_zeros(np.array([0, 6, -1], np.int8))
        array([8, 5, 0], dtype=int8)
        """
        return self._count("leading_zeros", x, timeout)

    def sign_run(self, x: Operand, *, timeout: float | None = None) -> One:
        """Counts the bits after the sign bit that equal it, as int8; -1 if all of them do.

        >>> client.sign_run(np.array([0, 6, -2], np.int8))
        array([-1,  4,  6], dtype=int8)
        """
        return self._count("sign_run", x, timeout)

    def first_one(self, x: Operand, *, timeout: float | None = None) -> One:
        """Finds each integer's lowest set bit, from 0, as int8; -1 if there is none.

        >>> client.first_one(np.array([0, 6, -1], np.int8))
        array([-1,  1,  0], dtype=int8)
        """
        return self._count("first_one", x, timeout)

    def first_zero(self, x: Operand, *, timeout: float | None = None) -> One:
        """Finds each integer's lowest clear bit, from 0, as int8; -1 if there is none.

        >>> client.first_zero(np.array([0, 7, -1], np.int8))
        array([ 0,  3, -1], dtype=int8)
        """
        return self._count("first_zero", x, timeout)

    def division_magic(self, divisors: Operand, *, timeout: float | None = None) -> Many:
        """Returns `(magic, shift)`, for which `x // d == ((x * magic >> W) + x) >> shift`.

        `divisors` is uint32 or uint64 (a list is uint64), of W bits, from 1 to `2**(W-1) - 1`.
        Both results have its dtype.

        >>> client.division_magic(np.array([7, 8], np.uint32))
        (array([613566757,         1], dtype=uint32), array([3, 3], dtype=uint32))
        """
        node = to_node(divisors, "uint64")
        return self._many([Step("division_magic", [node], {}, [dtype_of(node)] * 2)], timeout)

    def _count(self, op: str, x: Operand, timeout: float | None) -> One:
        return self._one([Step(op, [to_node(x)], {}, ["int8"])], timeout)
