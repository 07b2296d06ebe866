"""A manual page, in roff."""

from collections.abc import Iterator

from describe.help_text import Command, Option

_CLOSING_SECTIONS = {
    "linalgd": r""".SH FILES
.TP
.I /etc/default/linalgd
The variables with which the systemd service runs.
.TP
.I /var/lib/linalgd
The one folder in which the service may keep durable tensors.
.SH EXIT STATUS
0 after a shutdown on SIGTERM or SIGINT, 2 for a bad setting, and 1 for any other failure.
.SH SEE ALSO
.BR linalgctl (1),
.I /usr/share/doc/linalgd/docs/server.md""",
    "linalgctl": r""".SH EXIT STATUS
0 on success, 1 on a failure, and 2 on bad usage.
.SH SEE ALSO
.BR linalgd (1),
.I /usr/share/doc/linalgd/docs/cli.md""",
}


def page(program: Command, version: str, date: str) -> str:
    purpose = program.summary.split(". ")[0].rstrip(".")
    lines = [
        f'.TH {program.name.upper()} 1 {date} "{version}" "linalgd manual"',
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{program.name} \- {_escaped(purpose[0].lower() + purpose[1:])}",
        ".SH SYNOPSIS",
        _escaped(program.usage),
        ".SH DESCRIPTION",
        _escaped(program.summary),
        *_paragraphs(program.footer),
        ".SH OPTIONS",
        *(line for option in program.options for line in _option(option)),
    ]
    if program.commands:
        lines.append(".SH COMMANDS")
        lines += [line for command in program.commands for line in _command(command, program)]
    return "\n".join([*lines, _CLOSING_SECTIONS[program.name], ""])


def _command(command: Command, program: Command) -> Iterator[str]:
    yield f".SS {_escaped(command.usage)}"
    yield _escaped(_sentence(command.summary))
    for operand in command.operands:
        choices = f" It is one of {', '.join(operand.choices)}." if operand.choices else ""
        yield from (".TP", rf"\fI{_escaped(operand.name)}\fR")
        yield _escaped(_sentence(operand.summary) + choices)
    for option in command.options:
        if option not in program.options:
            yield from _option(option)
    # The description has already given the examples, and the notes that commands share.
    said = "\n".join(program.footer).split("\n")
    for paragraph in command.footer:
        unsaid = [line for line in paragraph.split("\n") if line not in said or line[0] == " "]
        yield from _paragraphs(["\n".join(unsaid)] if unsaid else [])


def _option(option: Option) -> Iterator[str]:
    names = ", ".join(rf"\fB{_escaped(name)}\fR" for name in option.names)
    yield from (".TP", rf"{names} \fI{option.value}\fR" if option.value else names)
    facts = [option.summary, *option.constraints]
    facts += [f"The default is {option.default}"] if option.default else []
    facts += [f"Its variable is {option.variable}"] if option.variable else []
    yield _escaped(" ".join(_sentence(fact) for fact in facts if fact))


def _paragraphs(paragraphs: list[str]) -> Iterator[str]:
    """An indented line is a command to type, which keeps a line to itself."""
    for paragraph in paragraphs:
        yield ".PP"
        for line in paragraph.split("\n"):
            text = _escaped(line.strip())
            yield from (".RS 2", text, ".RE") if line.startswith(" ") else (text,)


def _sentence(text: str) -> str:
    return text if text.endswith(".") else f"{text}."


def _escaped(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace('"', r"\(dq")
    return rf"\&{text}" if text.startswith(".") else text
