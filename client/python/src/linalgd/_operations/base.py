"""What every family of operations builds on, and the call by name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Literal, TypeVar, cast, overload

from linalgd._attributes import bad_attribute, to_attribute, to_integer
from linalgd._graph import AttributeValue, Node, Step, shared_dtype
from linalgd._operands import Operand, to_nodes

# What an operation with one output, or with several, gives: arrays, coroutines or values.
One = TypeVar("One")
Many = TypeVar("Many")


class Family(ABC, Generic[One, Many]):
    @abstractmethod
    def _apply(self, steps: Sequence[Step], timeout: float | None) -> One | Many:
        """Runs the steps, or adds them to a job. Gives the outputs of the last."""

    def _one(self, steps: Sequence[Step], timeout: float | None) -> One:
        return cast("One", self._apply(steps, timeout))

    def _many(self, steps: Sequence[Step], timeout: float | None) -> Many:
        return cast("Many", self._apply(steps, timeout))

    def _same_dtype(
        self, op: str, inputs: Sequence[Node], timeout: float | None, **attributes: AttributeValue
    ) -> One:
        """Applies an operation whose one output has the dtype of its inputs."""
        return self._one([Step(op, inputs, attributes, [shared_dtype(inputs)])], timeout)

    @overload
    def call(
        self,
        op: str,
        /,
        *inputs: Operand,
        outputs: Literal[1] = 1,
        timeout: float | None = None,
        **attributes: object,
    ) -> One: ...

    @overload
    def call(
        self,
        op: str,
        /,
        *inputs: Operand,
        outputs: int,
        timeout: float | None = None,
        **attributes: object,
    ) -> Many: ...

    def call(
        self,
        op: str,
        /,
        *inputs: Operand,
        outputs: int = 1,
        timeout: float | None = None,
        **attributes: object,
    ) -> One | Many:
        """Applies any operation in the server's catalog (see `info`) by its name.

        `outputs` is how many it makes with these attributes; more than one come as a tuple.

        >>> client.call("argmax", [4, 7, 7, 1], values=True, outputs=2)
        (array(1), array(7))
        """
        if to_integer("outputs", outputs) not in range(1, 257):
            raise bad_attribute("outputs", outputs, "1 to 256")
        converted = {name: to_attribute(name, value) for name, value in attributes.items()}
        return self._apply([Step(op, to_nodes(inputs), converted, [None] * outputs)], timeout)
