"""Completions for bash, zsh and fish. A program's own options also hold after its commands."""

import re
import shlex

from describe.help_text import Command, Option

# Values of these kinds are never files. Any other, such as CLI11's TEXT, may be.
_NOT_FILES = ("ADDRESS", "DEVICE", "FLOAT", "INT", "N", "SHARE", "SIZE", "TIME", "UINT", "WORD")


def _may_be_file(option: Option) -> bool:
    return not option.choices and option.value not in _NOT_FILES


def _own_options(command: Command, program: Command) -> list[Option]:
    return [option for option in command.options if option not in program.options]


def _operand_choices(command: Command) -> list[str]:
    return [choice for operand in command.operands for choice in operand.choices]


def _takes_files(command: Command) -> bool:
    return any(not operand.choices for operand in command.operands)


def _quoted_words(words: list[str]) -> str:
    return shlex.quote(" ".join(words))


def bash(program: Command) -> str:
    def case(pattern: str, command: Command, options: list[Option]) -> str:
        words = [each.name for each in command.commands] + _operand_choices(command)
        values = "".join(
            f"        {'|'.join(option.names)}) words={_quoted_words(option.choices)} "
            f"files={str(_may_be_file(option)).lower()} ;;\n"
            for option in options
            if option.value
        )
        names = [name for option in options for name in option.names]
        return f"""\
    {pattern})
      options={_quoted_words(names)}
      case $previous in
{values}        *) words={_quoted_words(words)} files={str(_takes_files(command)).lower()} ;;
      esac
      ;;
"""

    cases = "".join(
        case(command.name, command, program.options + _own_options(command, program))
        for command in program.commands
    )
    commands = shlex.quote(f" {' '.join(command.name for command in program.commands)} ")
    return f"""\
_{program.name}() {{
  local current=$2 previous=$3 commands={commands} command='' word options words files
  # Bash makes three words of --option=value.
  [[ $previous != = ]] || previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    [[ -n $command || $commands != *" $word "* ]] || command=$word
  done
  case $command in
{cases}{case("*", program, program.options)}  esac
  [[ $current != -* ]] || words=$options files=false
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
  if $files; then
    compopt -o default
  fi
}}
complete -F _{program.name} {program.name}
"""


def zsh(program: Command) -> str:
    def option_specs(option: Option) -> list[str]:
        summary = re.sub(r"[][\\]", r"\\\g<0>", option.summary)
        if not option.value:
            return [f"{name}[{summary}]" for name in option.names]
        action = f"({' '.join(option.choices)})" if option.choices else " "
        action = "_files" if _may_be_file(option) else action
        return [
            f"*{name}{'=' if name.startswith('--') else '+'}[{summary}]:{option.value}:{action}"
            for name in option.names
        ]

    def arguments(options: list[Option], *operands: str) -> str:
        specs = [*(spec for option in options for spec in option_specs(option)), *operands]
        return " \\\n    ".join(["_arguments", *map(shlex.quote, specs)])

    def case(command: Command) -> str:
        choices = _operand_choices(command)
        operands = [f":operand:({' '.join(choices)})"] if choices else []
        operands += ["*:file:_files"] if _takes_files(command) else []
        options = program.options + _own_options(command, program)
        return f"  operands:{command.name}) {arguments(options, *operands)} ;;\n"

    heading = f"#compdef {program.name}\n"
    if not program.commands:
        return f"{heading}{arguments(program.options)}\n"
    commands = " ".join(shlex.quote(f"{each.name}:{each.summary}") for each in program.commands)
    return f"""{heading}\
local context state state_descr line
local -A opt_args
local -a described=({commands})
{arguments(program.options, ":command:->command", "*::operand:->operands")} && return
case $state:$words[1] in
  command:*) _describe command described ;;
{"".join(map(case, program.commands))}esac
"""


def fish(program: Command) -> str:
    def quoted(text: str) -> str:
        return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"

    def option_rule(option: Option) -> str:
        parts = [f"-{'l' if name[1] == '-' else 's'} {name.lstrip('-')}" for name in option.names]
        if option.value:
            parts.append("-rF" if _may_be_file(option) else "-x")
        if option.choices:
            parts.append(f"-a {_quoted_words(option.choices)}")
        return " ".join([*parts, "-d", quoted(option.summary)])

    rules = ["-f", *map(option_rule, program.options)]
    any_command = " ".join(command.name for command in program.commands)
    for command in program.commands:
        before = f"-n 'not __fish_seen_subcommand_from {any_command}'"
        after = f"-n '__fish_seen_subcommand_from {command.name}'"
        rules.append(f"{before} -a {command.name} -d {quoted(command.summary)}")
        rules += [f"{after} {option_rule(option)}" for option in _own_options(command, program)]
        if choices := _operand_choices(command):
            rules.append(f"{after} -a {_quoted_words(choices)}")
        if _takes_files(command):
            rules.append(f"{after} -F")
    return "".join(f"complete -c {program.name} {rule}\n" for rule in rules)
