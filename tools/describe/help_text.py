"""Reads the --help that CLI11 prints."""

import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import starmap
from pathlib import Path

# CLI11 pads a signature to this width, or puts the summary on the next line if it is wider.
_SUMMARY_COLUMN = 30
_GROUP = re.compile(r"\[Option Group: (.*)\]")
_RULE = re.compile(r"\[(.* of the following options.*)\]")
_OPTION = re.compile(r"(?P<names>-\S+)(?: (?!REQUIRED)(?P<value>[A-Z]+)\b)?(?P<details>.*)")


@dataclass
class Entry:
    """A row of one of the help's tables."""

    signature: str
    summary: str

    @property
    def name(self) -> str:
        return self.signature.split()[0]

    @property
    def choices(self) -> list[str]:
        if listed := re.search(r":\{([\w,-]+)\}", self.signature):
            return listed[1].split(",")
        # The server lists the words that a flag takes as its whole summary, before the default.
        listed = re.fullmatch(r"(\w+(?:, \w+)+) \[\w+\]", self.summary)
        return listed[1].split(", ") if listed else []


@dataclass
class Option:
    names: list[str]
    value: str | None  # What stands for its argument, if it takes one.
    summary: str
    variable: str | None
    default: str | None
    choices: list[str]
    constraints: list[str]


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    operands: list[Entry] = field(default_factory=list)
    options: list[Option] = field(default_factory=list)
    commands: list["Command"] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)


def output_of(program: Path, *arguments: str) -> str:
    # A bad setting would be reported in place of the help.
    env = {name: value for name, value in os.environ.items() if not name.startswith("LINALGD_")}
    return subprocess.check_output([program, *arguments], encoding="utf-8", env=env)


def read(program: Path, *words: str) -> Command:
    """Describes the program, or the command of it that `words` name."""
    description, _, rest = output_of(program, *words, "--help").partition("\nUsage: ")
    usage, *blocks = rest.strip("\n").split("\n\n")
    command = Command(words[-1] if words else program.name, " ".join(description.split()), usage)
    for block in (block.strip("\n") for block in blocks):
        heading, _, table = block.partition("\n")
        if heading == "Positionals:":
            command.operands += [entry for entry, _ in _entries(table)]
        elif heading == "Subcommands:":
            command.commands += [read(program, *words, entry.name) for entry, _ in _entries(table)]
        elif _GROUP.fullmatch(heading):
            command.options += starmap(_option, _entries(block))
        elif re.match(r"  -[\w-]", table):
            command.options += starmap(_option, _entries(table))
        else:
            command.footer.append(block)
    if not command.options:
        raise ValueError(f"cannot read the --help of {' '.join([program.name, *words])}")
    return command


def _entries(table: str) -> Iterator[tuple[Entry, str | None]]:
    """Each row, with the rule of the option group that it is in."""
    group, rule = "", None
    for row in re.split(rf"\n(?! {{{_SUMMARY_COLUMN}}})", table):
        first, *continued = row.split("\n")
        if found := _GROUP.fullmatch(first):
            group, rule = found[1], None
        elif found := _RULE.fullmatch(first.strip()):
            rule = found[1].replace("following", group)
        elif first.strip() not in ("", "Options:"):
            column = _SUMMARY_COLUMN + (2 if group else 0)
            padded = first[column - 2 : column] == "  "
            wide = not padded and (bool(continued) or first[column - 1 : column] != " ")
            split = len(first) if wide else column
            summary = " ".join(" ".join([first[split:], *continued]).split())
            yield Entry(first[:split].strip(), summary), rule


def _option(entry: Entry, rule: str | None) -> Option:
    parts = _OPTION.fullmatch(entry.signature)
    if parts is None:
        raise ValueError(f"cannot read the option {entry.signature!r}")
    details = parts["details"]
    variable = re.search(r"\(Env:(\w+)\)", details)
    default = re.search(r"=(\S+)", details)
    constraints = re.findall(r"(?:Needs|Excludes):(?: -\S+)+", details)
    constraints += [f"From {a} to {b}" for a, b in re.findall(r"in \[(\S+) - (\S+)\]", details)]
    return Option(
        names=re.sub(r"\{\w*\}", "", parts["names"]).split(","),
        value=parts["value"],
        summary=entry.summary,
        variable=variable[1] if variable else None,
        default=default[1] if default else None,
        choices=entry.choices,
        constraints=[*constraints, rule] if rule else constraints,
    )
