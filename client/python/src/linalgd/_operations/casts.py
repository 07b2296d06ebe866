"""Conversion between dtypes."""

from typing import Literal, TypeAlias

from numpy.typing import DTypeLike

from linalgd._attributes import to_dtype_name, to_flag, to_text
from linalgd._graph import AttributeValue, Step
from linalgd._operands import Operand, to_node
from linalgd._operations.base import Family, Many, One

Rounding: TypeAlias = Literal["nearest_even", "nearest_away", "floor", "ceil", "trunc", "odd"]


class Casts(Family[One, Many]):
    def cast(
        self,
        x: Operand,
        dtype: DTypeLike,
        *,
        rounding: Rounding = "nearest_even",
        saturate: bool | None = None,
        timeout: float | None = None,
    ) -> One:
        """Converts between any two real dtypes, rounding once.

        Unlike NumPy's `astype`, it **rounds and saturates** on the way to an integer, and turns
        NaN into 0. A 4-bit dtype has two values in each element, so a cast to it halves the last
        axis and a cast from it doubles that.

        Args:
            dtype: A name, or a dtype of NumPy or ml_dtypes.
            rounding: Which neighbour an inexact value becomes.
            saturate: Stop at the dtype's extremes. By default an integer does and a float does
                not. Without it, an integer keeps its low bits and a float overflows.

        >>> client.cast([2.5, 3.5, 300], np.uint8)
        array([  2,   4, 255], dtype=uint8)
        >>> client.cast([1, -6], "float4_e2m1fn_x2").data.hex()
        'f2'
        """
        name = to_dtype_name("dtype", dtype)
        attributes: dict[str, AttributeValue] = {
            "dtype": name,
            "rounding": to_text("rounding", rounding),
        }
        if saturate is not None:
            attributes["saturate"] = to_flag("saturate", saturate)
        return self._one([Step("cast", [to_node(x)], attributes, [name])], timeout)
