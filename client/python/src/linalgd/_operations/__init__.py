"""The operations, written once for both clients and for jobs."""

from linalgd._operations.base import Many, One
from linalgd._operations.bits import Bits
from linalgd._operations.casts import Casts
from linalgd._operations.elementwise import Elementwise
from linalgd._operations.factorisations import Factorisations
from linalgd._operations.linear_algebra import LinearAlgebra
from linalgd._operations.movement import Movement
from linalgd._operations.reductions import Reductions


class Operations(
    LinearAlgebra[One, Many],
    Factorisations[One, Many],
    Reductions[One, Many],
    Elementwise[One, Many],
    Movement[One, Many],
    Casts[One, Many],
    Bits[One, Many],
):
    pass
