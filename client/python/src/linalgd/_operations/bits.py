"""Division by multiplication. The counts of bits are among the elementwise operations."""

from linalgd._graph import Step, dtype_of
from linalgd._operands import Operand, to_node
from linalgd._operations.base import Family, Many, One


class Bits(Family[One, Many]):
    def division_magic(self, divisors: Operand, *, timeout: float | None = None) -> Many:
        """Returns `(magic, shift)`, for which `x // d == ((x * magic >> W) + x) >> shift`.

        `divisors` is uint32 or uint64 (a list is uint64), of W bits, from 1 to `2**(W-1) - 1`.
        Both results have its dtype.

        >>> client.division_magic(np.array([7, 8], np.uint32))
        (array([613566757,         1], dtype=uint32), array([3, 3], dtype=uint32))
        """
        node = to_node(divisors, "uint64")
        return self._many([Step("division_magic", [node], {}, [dtype_of(node)] * 2)], timeout)
