"""The Python SDK's module of elementwise methods."""

import subprocess
import sys
import textwrap
from typing import Any

import numpy as np

import linalgd
from generate.catalog import CPU, DTYPE_GROUPS, Elementwise, Operation

_HEADER = '''\
"""The operations on each element. scripts/generate writes this file; do not edit it."""

from linalgd._attributes import to_flag
from linalgd._graph import Step
from linalgd._operands import Operand, to_node, to_nodes
from linalgd._operations.base import Family, Many, One


class Elementwise(Family[One, Many]):
'''
_SECOND_INPUT = (
    "The same dtype: unlike in NumPy, nothing is promoted. The shapes broadcast. A Python scalar "
    "or list, on either side, takes the other operand's dtype and must fit it."
)
_FLAGS = {
    "pair": "Do not broadcast. The shapes may differ on the last axis only, and the tail of the "
    "longer operand is copied unchanged.",
    "reciprocal": "For floats, multiply by `1 / b` rounded to the dtype, as Ascend's scalar "
    "division does. The dtype's largest finite value stands in for `1 / 0`.",
}
_WIDTH = 92  # Of a docstring, inside a method's indentation.


def module(operations: list[Operation], address: str) -> str:
    """The server at `address` computes the examples' results."""
    methods = []
    with linalgd.connect(address) as client:
        for op in operations:
            if op.elementwise:
                signature, body = _signature(op), _body(op, op.elementwise)
                examples = _run(op, op.elementwise.examples, f"{signature}\n    {body}", client)
                docstring = f'"""{_description(op, op.elementwise)}\n\n{examples}"""'
                methods.append(signature + textwrap.indent(f"\n{docstring}\n{body}\n", "    "))
    text = _HEADER + textwrap.indent("\n".join(methods), "    ")
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename=elementwise.py"]
    return subprocess.check_output(command, input=text, encoding="utf-8")


def _signature(op: Operation) -> str:
    inputs = [f"{name}: Operand" for name in op.inputs]
    flags = [f"{name}: bool = {default}" for name, default in op.attributes.items()]
    parameters = ", ".join(["self", *inputs, "*", *flags, "timeout: float | None = None"])
    return f"def {op.name}({parameters}) -> One:"


def _list_dtype(op: Operation) -> str | None:
    """What a Python list becomes, if the operation would refuse NumPy's choice of int64."""
    dtypes = op.dtypes[CPU]
    return None if "int64" in dtypes else dtypes[-1]


def _body(op: Operation, elementwise: Elementwise) -> str:
    names, dtype = ", ".join(op.inputs), f', "{_list_dtype(op)}"' if _list_dtype(op) else ""
    nodes = f"[to_node({names}{dtype})]" if len(op.inputs) == 1 else f"to_nodes(({names}){dtype})"
    flags = {name: f'to_flag("{name}", {name})' for name in op.attributes}
    if elementwise.output_dtype is None:
        keywords = "".join(f", {name}={value}" for name, value in flags.items())
        return f'return self._same_dtype("{op.name}", {nodes}, timeout{keywords})'
    attributes = ", ".join(f'"{name}": {value}' for name, value in flags.items())
    step = f'Step("{op.name}", {nodes}, {{{attributes}}}, ["{elementwise.output_dtype}"])'
    return f"return self._one([{step}], timeout)"


def _description(op: Operation, elementwise: Elementwise) -> str:
    dtypes, integers = op.dtypes[CPU], DTYPE_GROUPS["integers"]
    if set(integers) <= set(dtypes):
        dtypes = [*(name for name in dtypes if name not in integers), "integers"]
    first = " or ".join(filter(None, [", ".join(dtypes[:-1]), dtypes[-1]])) + "."
    if _list_dtype(op):
        first += f" A list is {_list_dtype(op)}, but an array of another dtype is refused."
    arguments = dict(zip(op.inputs, [first, _SECOND_INPUT], strict=False))
    arguments |= {name: _FLAGS.get(name, "See docs/operations.md.") for name in op.attributes}
    lines = [
        textwrap.fill(f"{name}: {text}", _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name, text in arguments.items()
    ]
    result = f" The result is {elementwise.output_dtype}." if elementwise.output_dtype else ""
    paragraphs = (op.summary + result).replace(". ", ".\n", 1).splitlines()
    paragraphs = [textwrap.fill(paragraph, _WIDTH - len('"""')) for paragraph in paragraphs]
    return "\n\n".join([*paragraphs, "\n".join(["Args:", *lines])])


def _run(op: Operation, examples: list[str], method: str, client: linalgd.Client) -> str:
    """Doctests from the method's new source, which the installed SDK may not have yet."""
    names: dict[str, Any] = {"np": np, "client": client}
    exec(f"{_HEADER}    pass\n{method}", names)
    return "".join(
        f">>> client.{op.name}({arguments})\n{eval(f'{op.name}(client, {arguments})', names)!r}\n"
        for arguments in examples
    )
