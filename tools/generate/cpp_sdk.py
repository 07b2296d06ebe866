"""The C++ SDK's elementwise methods, which lie between two comments in operations.h."""

import subprocess

from generate.catalog import Operation

_BEGIN = "  // --- Element by element. scripts/generate writes this section; do not edit it.\n"
_END = "  // --- End of the generated section.\n"


def fill(header: str, operations: list[Operation]) -> str:
    methods = "".join(_method(op) for op in operations if op.elementwise)
    text = header[: header.index(_BEGIN)] + _BEGIN + methods + header[header.index(_END) :]
    command = ["clang-format-19", "--assume-filename=operations.h"]
    return subprocess.check_output(command, input=text, encoding="utf-8")


def _method(op: Operation) -> str:
    name = "".join(word.capitalize() for word in op.name.split("_"))
    parameters = [f"Operand {each}" for each in op.inputs]
    arguments = [f'"{op.name}"', _braced(op.inputs)]
    if op.attributes:
        # The header defines these structs by hand, with a comment on each field.
        options = "Elementwise" if list(op.attributes) == ["pair"] else name
        parameters.append(f"{options}Options options = {{}}")
        flags = [_braced([f'"{flag}"', f"options.{flag}"]) for flag in op.attributes]
        arguments.append(_braced(flags))
    return (
        f"  // {op.summary}\n"
        f"  Value {name}({', '.join(parameters)}) {{ return One({', '.join(arguments)}); }}\n"
    )


def _braced(items: list[str]) -> str:
    return "{" + ", ".join(items) + "}"
