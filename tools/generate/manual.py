"""The tables of docs/operations.md.

Each lies between `<!-- scripts/generate: WORDS -->` and `<!-- end -->`. The words are `dtypes`, or
the operations whose signatures go there. Among those, `elementwise` stands for every elementwise
operation that no table names.
"""

import re
from collections.abc import Sequence

from generate.catalog import DTYPE_GROUPS, Operation

_REGION = re.compile(r"(<!-- scripts/generate: ([\w\s]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def fill(page: str, operations: list[Operation]) -> str:
    named = {word for region in _REGION.finditer(page) for word in region[2].split()}
    unnamed = [op for op in operations if op.name not in named]
    if missing := [op.name for op in unnamed if not op.elementwise]:
        raise SystemExit(f"name {', '.join(missing)} above a table of docs/operations.md")
    by_word = {op.name: [op] for op in operations} | {"elementwise": unnamed}
    if unknown := sorted(named - {"dtypes", *by_word}):
        raise SystemExit(f"docs/operations.md names {', '.join(unknown)}, which the server lacks")

    def table(words: list[str]) -> str:
        if words == ["dtypes"]:
            return _dtypes_by_device(operations)
        rows = [(f"`{_signature(op)}`", op.summary) for word in words for op in by_word[word]]
        return _markdown(("Operation", "What it does"), rows)

    return _REGION.sub(lambda region: f"{region[1]}\n{table(region[2].split())}\n{region[3]}", page)


def _signature(op: Operation) -> str:
    required, optional = [], []
    for name, default in op.attributes.items():
        if default is not None:
            optional.append(f"{name}={default}".lower())
        # Only the summary tells an attribute that may be left out from one that is required.
        elif f"Without {name}," in op.summary:
            optional.append(f"{name}=?")
        else:
            required.append(name)
    inputs = [name if i < op.min_inputs else f"{name}?" for i, name in enumerate(op.inputs)]
    if op.variadic:
        inputs[-1] += "…"
    return f"{op.name}({', '.join(inputs + required + optional)})"


def _dtypes_by_device(operations: list[Operation]) -> str:
    alike: dict[tuple[str, ...], list[str]] = {}
    for op in operations:
        alike.setdefault(tuple(map(_grouped, op.dtypes.values())), []).append(f"`{op.name}`")
    rows = [(", ".join(names), *cells) for cells, names in alike.items()]
    return _markdown(("Operations", *operations[0].dtypes), rows)


def _grouped(dtypes: list[str]) -> str:
    words = []
    for word, group in DTYPE_GROUPS.items():
        if set(group) <= set(dtypes):
            dtypes = [name for name in dtypes if name not in group]
            words.append(word)
    return ", ".join(words + [f"`{name}`" for name in dtypes]) or "none"


def _markdown(header: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines = [f"| {line} |\n" for line in lines]
    lines.insert(1, "|---" * len(header) + "|\n")
    return "".join(lines)
