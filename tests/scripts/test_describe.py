"""The manual pages, completions and settings that tools/describe writes from the real --help."""

import os
import re
import select
import subprocess
import sys

import pytest

from deploy.programs import attempt, run
from support.server import BIN_DIR, HANG_SECONDS, ROOT, run_linalgd

FLAG = r"--[a-z][\w-]*"

# What is typed before Tab, in a folder with one file, and all that the shell may then offer.
COMPLETIONS = [
    ("linalgd --max-batch-", {"--max-batch-wait"}),
    ("linalgd --log-format ", {"json", "text"}),
    ("linalgd --tls-key ", {"matrix.npy"}),
    ("linalgd --threads ", set()),
    ("linalgctl sol", {"solve"}),
    ("linalgctl --server somewhere:1 hea", {"health"}),
    ("linalgctl solve --low", {"--lower"}),
    ("linalgctl solve --no-check", {"--no-check-singular"}),
    ("linalgctl solve --lower ", {"matrix.npy"}),
    ("linalgctl get -o ", {"matrix.npy"}),
    ("linalgctl put --row-labels ", {"yes", "no"}),
    ("linalgctl put --dtype ", set()),
    ("linalgctl --server ", set()),
    ("linalgctl ls --js", {"--json"}),
    ("linalgctl ls --low", set()),
    ("linalgctl bench argm", {"argmax", "argmin"}),
]

# Readline offers files when a completion asks for its default.
BASH = """
source "$1/bash-completion/completions/${2%% *}"
compopt() { compgen -f -- "${COMP_WORDS[-1]}"; }
read -ra COMP_WORDS <<<"$2"
[[ $2 != *' ' ]] || COMP_WORDS+=('')
COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
function=$(complete -p "${COMP_WORDS[0]}" | cut -d ' ' -f 3)
"$function" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
printf '%s\n' "${COMPREPLY[@]}"
"""

# zsh completes only at a terminal. This has it write down what it would offer, and exit.
ZSHRC = """
fpath=($SHARE/zsh/vendor-completions $fpath)
autoload compinit && compinit -u -D
compadd() {
  local -a found
  if (( ! ${@[(I)-[ADO]*]} )); then
    builtin compadd -O found "$@"
    print -rl -- $found >>$ZDOTDIR/offered
  fi
  builtin compadd "$@"
}
complete-and-exit() { zle complete-word; BUFFER=exit; zle accept-line }
zle -N complete-and-exit
bindkey '^I' complete-and-exit
PS1='ready> '
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("described")
    env = {"PYTHONPATH": str(ROOT / "tools"), "LINALGD_TOKEN_FILE": ""}
    run(sys.executable, "-m", "describe", BIN_DIR, folder, "2020-01-01", env=env)
    return folder


@pytest.fixture
def beside_one_file(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/matrix.npy").touch()
    monkeypatch.chdir(tmp_path / "work")


def commands_of(program):
    table = run(BIN_DIR / program, "--help").partition("Subcommands:")[2].partition("\n\n")[0]
    return re.findall(r"^  (\w\S*)", table, re.MULTILINE)


def flags_of(program, *command):
    rows = re.findall(r"^ {2,4}(-\S+)", run(BIN_DIR / program, *command, "--help"), re.MULTILINE)
    return set(re.findall(FLAG, " ".join(rows)))


def offered_by_bash(root, typed):
    return set(run("bash", "-c", BASH, "bash", root / "usr/share", typed).split())


@pytest.mark.parametrize("program", ["linalgd", "linalgctl"])
def test_no_command_or_flag_is_missing(root, program):
    page = (root / f"usr/share/man/man1/{program}.1").read_text().replace(r"\-", "-")
    general, *sections = page.split(f"\n.SS {program} ")
    described = {section.split()[0]: section for section in sections}
    assert list(described) == commands_of(program)
    common = flags_of(program)
    assert set(re.findall(rf"\\fB({FLAG})", general)) == common > {"--help", "--version"}
    assert offered_by_bash(root, f"{program} --") == common
    for command, section in described.items():
        flags = flags_of(program, command)
        assert set(re.findall(rf"\\fB({FLAG})", section)) | {"--help"} == flags
        assert offered_by_bash(root, f"{program} {command} --") == flags | common


def test_the_settings_are_all_off_and_the_server_takes_them(root):
    text = (root / "etc/default/linalgd").read_text()
    assert not re.search(r"^[^#\n]", text, re.MULTILINE)
    listed = dict(re.findall(r"^#(LINALGD_\w+)=(.*)", text, re.MULTILINE))
    variables = set(re.findall(r"Env:(\w+)", run(BIN_DIR / "linalgd", "--help")))
    assert listed.keys() == variables - {"LINALGD_SELF_TEST"}
    switch = {"LINALGD_PRELOAD_WATCH": listed["LINALGD_PRELOAD_WATCH"]}
    status, output = run_linalgd(env=switch)
    assert (status, output.splitlines()[0]) == (2, "--preload-watch needs --preload")


def test_bash_completes(root, beside_one_file):
    assert [(typed, offered_by_bash(root, typed)) for typed, _ in COMPLETIONS] == COMPLETIONS


@pytest.mark.full
@pytest.mark.parametrize(("typed", "expected"), COMPLETIONS)
def test_fish_completes(root, beside_one_file, typed, expected):
    script = root / f"usr/share/fish/vendor_completions.d/{typed.split()[0]}.fish"
    done = attempt(
        "fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]", script, typed
    )
    assert done.stderr == ""
    assert {line.split("\t")[0] for line in done.stdout.splitlines()} == expected


@pytest.mark.full
@pytest.mark.parametrize(("typed", "expected"), COMPLETIONS)
def test_zsh_completes(root, beside_one_file, tmp_path, typed, expected):
    (tmp_path / ".zshrc").write_text(ZSHRC)
    (tmp_path / "offered").touch()
    env = os.environ | {"ZDOTDIR": str(tmp_path), "SHARE": str(root / "usr/share"), "TERM": "vt100"}
    keyboard, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    command = ["setsid", "--ctty", "zsh", "--no-globalrcs", "-i"]
    with subprocess.Popen(command, env=env, **streams) as shell:
        try:
            screen = b""
            while b"ready> " not in screen:
                assert select.select([keyboard], [], [], HANG_SECONDS)[0], screen
                screen += os.read(keyboard, 4096)
            os.write(keyboard, f"{typed}\t".encode())
            shell.wait(HANG_SECONDS)
        finally:
            shell.kill()
            os.close(keyboard)
            os.close(terminal)
    assert set((tmp_path / "offered").read_text().split()) == expected
