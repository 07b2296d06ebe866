"""docs/operations.md says what the server's catalog says."""

import re

import pytest

from support.ascend import AscendServer, stand_in
from support.messages import FLOAT_DTYPES, INTEGER_DTYPES
from support.protos import pb
from support.server import ROOT
from support.stub import Stub

PAGE = (ROOT / "docs/operations.md").read_text()
CHIPS = {"Ascend 910B, 910C": "Ascend910B4", "Ascend 950": "Ascend950PR_9599"}
DTYPES = {
    value.number: value.name.removeprefix("DTYPE_").lower()
    for value in pb.DESCRIPTOR.enum_types_by_name["DType"].values
    if value.number != pb.DTYPE_UNSPECIFIED
}
GROUPS = {
    "all": set(DTYPES.values()),
    "integers": set(INTEGER_DTYPES),
    "floats": set(FLOAT_DTYPES),
    "small floats": {name for name in DTYPES.values() if re.search("float[48]", name)},
}


def catalog(server):
    with Stub(server.address) as stub:
        return stub.info().operations


@pytest.fixture(scope="module")
def operations(server):
    return catalog(server)


def describe(dtypes):
    left, words = set(dtypes), []
    for word, group in GROUPS.items():
        if group <= left:
            left -= group
            words.append(word)
    return ", ".join(words + [f"`{name}`" for name in DTYPES.values() if name in left]) or "none"


def column(operations, device):
    return {
        op.name: describe(DTYPES[d] for s in op.support if s.device == device for d in s.dtypes)
        for op in operations
    }


def markdown(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    lines.insert(1, "|---" * len(rows[0]) + "|")
    return "\n".join(lines) + "\n"


def test_the_table_of_dtypes_by_device(operations):
    columns = {"CPU": column(operations, "cpu")}
    for title, chip in CHIPS.items():
        with AscendServer(env=stand_in(chip=chip, devices=1)) as server:
            columns[title] = column(catalog(server), "ascend:0")
    alike = {}
    for op in operations:
        cells = tuple(by_name[op.name] for by_name in columns.values())
        alike.setdefault(cells, []).append(f"`{op.name}`")
    rows = [(", ".join(names), *cells) for cells, names in alike.items()]
    table = markdown([("Operations", *columns), *rows])
    if not PAGE.endswith(f"\n\n{table}"):
        pytest.fail(f"docs/operations.md should end with this table:\n\n{table}", pytrace=False)


def spellings(attribute):
    """The ways in which a signature may show it."""
    field = attribute.default_value.WhichOneof("value")
    if field is None:
        return {attribute.name, f"{attribute.name}=?"}
    default = getattr(attribute.default_value, field)
    return {f"{attribute.name}={list(default.values) if field == 'integers' else default}".lower()}


def test_every_signature(operations):
    shown = dict(re.findall(r"^\| `(\w+)\((.*?)\)` \|", PAGE, re.MULTILINE))
    assert shown.keys() == {op.name for op in operations}
    for op in operations:
        arguments = shown[op.name].split(", ")
        assert arguments[: len(op.inputs)] == op.inputs, op.name
        assert len(arguments) == len(op.inputs) + len(op.attributes), op.name
        for attribute in op.attributes:
            assert spellings(attribute) & set(arguments), (op.name, attribute)


def test_every_choice_and_dtype_is_named(operations):
    choices = {c for op in operations for attribute in op.attributes for c in attribute.choices}
    words = set(re.findall(r"\w+", PAGE))
    assert (choices | GROUPS["all"]) - GROUPS["integers"] - words == set()
