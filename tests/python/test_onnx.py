"""ONNX's own node cases, from the `onnx` package, run as jobs.

Only the `select_last_index` cases are left out: here a tie always goes to the lowest index.
"""

import functools
import importlib

import onnx
import pytest
from onnx.backend.test.case import node as onnx_nodes

from support.checks import assert_same_bits

OPS = {
    "Add": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Min": "minimum",
    "Max": "maximum",
    "ArgMin": "argmin",
    "ArgMax": "argmax",
}


def cases_of(op_type):
    # Importing a module registers its cases. `collect_testcases` would build every operator's.
    importlib.import_module(f"{onnx_nodes.__name__}.{op_type.lower()}")
    return [
        case
        for case in onnx_nodes._NodeTestCases
        if [node.op_type for node in case.model.graph.node] == [op_type]
        and "select_last_index" not in case.name
    ]


def run_node(job, node, inputs):
    apply = getattr(job, OPS[node.op_type])
    attributes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
    if not node.op_type.startswith("Arg"):
        assert not attributes
        # ONNX's Min and Max take one input or more.
        return job.run(functools.reduce(apply, inputs if len(inputs) > 1 else inputs * 2))
    (x,), axis = inputs, attributes.pop("axis", 0)
    result = apply(x, axis)
    if attributes.pop("keepdims", 1):
        shape = list(x.shape)
        shape[axis] = 1
        result = job.reshape(result, shape)
    assert not attributes
    return job.run(result)


@pytest.mark.parametrize("op_type", OPS)
def test_node_cases(blocking_client, op_type):
    cases = cases_of(op_type)
    assert len(cases) >= 8
    for case in cases:
        ((inputs, (expected,)),) = case.data_sets
        result = run_node(blocking_client.job(), case.model.graph.node[0], list(inputs))
        assert_same_bits(result, expected)
