"""One operation on given inputs, and the check of its result against the reference."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from support.dtypes import dtype_name
from support.messages import one_step
from support.references import expected_outputs
from support.references.expected import SameBits, judge


@dataclass
class Case:
    op: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    exact: bool = False  # These inputs leave nothing to round, so no error is allowed.

    def __post_init__(self):
        self.inputs = [np.asarray(x) for x in self.inputs]

    def __str__(self):
        inputs = " ".join(f"{dtype_name(x.dtype)}{list(x.shape)}" for x in self.inputs)
        return f"{self.op} {inputs} {self.attributes}"

    @cached_property
    def outputs(self):
        outputs = expected_outputs(self.op, self.inputs, self.attributes)
        outputs = [judge(x) for x in outputs]
        return [SameBits(x.value) for x in outputs] if self.exact else outputs

    def job(self):
        return one_step(self.op, self.inputs, len(self.outputs), **self.attributes)

    def fault(self, arrays):
        """What is wrong with these outputs, or None."""
        for position, (actual, expected) in enumerate(zip(arrays, self.outputs, strict=True)):
            value, where = expected.value, f"{self}: output {position}"
            if (actual.dtype, actual.shape) != (value.dtype, value.shape):
                return f"{where} is {actual.dtype}{actual.shape}, not {value.dtype}{value.shape}"
            if (wrong := np.flatnonzero(expected.wrong(actual))[:4]).size:
                return f"{where} has {actual.flat[wrong]} at {wrong}, not {value.flat[wrong]}"
        return None

    def check(self, arrays):
        fault = self.fault(arrays)
        assert fault is None, fault
