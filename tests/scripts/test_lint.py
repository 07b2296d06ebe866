"""scripts/lint: each linter gets the right files and can fail the run."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.server import ROOT


@pytest.fixture(autouse=True)
def small_repository(checkout):
    shutil.rmtree(checkout.root / "client")
    for script in [*checkout.root.glob("scripts/*"), *checkout.root.glob(".ci/*")]:
        if script.name != "lint":
            script.unlink()
    for name in ("pyproject.toml", ".clang-format", ".gitignore"):
        shutil.copy(ROOT / name, checkout.root)
    subprocess.run(["git", "init", "--quiet"], cwd=checkout.root, env=checkout.env, check=True)
    python = shlex.quote(sys.executable)
    checkout.fake("build/venv/bin/python", f'exec {python} "$@"')
    for tool in ("ruff", "mypy"):
        checkout.fake(f"build/venv/bin/{tool}", f'exec {python} -m {tool} "$@"')
    checkout.allow("clang-format-19")
    checkout.allow("shellcheck")


def write(checkout, name, text=""):
    path = checkout.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("linter", "name", "bad", "good"),
    [
        ("clang-format", "core/a.h", "int  a ;\n", "int a;\n"),
        ("clang-format", "core/a b.cc", "int  a ;\n", "int a;\n"),
        ("ruff", "tests/unused.py", "import os\n", "a = 1\n"),
        ("ruff", "tests/unformatted.py", "a=1\n", "a = 1\n"),
        ("mypy", "client/untyped.py", "def f(): ...\n", "def f() -> None: ...\n"),
        ("shellcheck", "deploy/run", "#!/bin/sh\nls $1\n", '#!/bin/sh\nls "$1"\n'),
    ],
)
def test_a_fault_fails_until_it_is_mended(checkout, linter, name, bad, good):
    write(checkout, name, bad)
    result = checkout.run("scripts/lint", linter)
    assert result.returncode == 1
    assert name in result.stdout + result.stderr
    write(checkout, name, good)
    assert checkout.run("scripts/lint", linter).returncode == 0


def test_one_failure_neither_hides_nor_is_hidden_by_later_linters(checkout):
    write(checkout, "a.cc", "int  a ;\n")
    write(checkout, "build/ignored.py", "import os\n")
    write(checkout, "tests/untyped.py", "def f(): ...\n")
    result = checkout.run("scripts/lint", "clang-format", "ruff", "mypy")
    assert (result.returncode, result.stdout) == (1, "ruff: clean\nmypy: clean\n")


def test_clang_tidy_gets_each_compiled_source_once_and_the_outside_projects(checkout):
    build = checkout.root / "build/tidy"
    sources = ["../../core/good.cc", "../../core/good.cc", "../../core/bad.cc", "generated.pb.cc"]
    units = {"ours.cxx": checkout.root / "core/a.cc", "theirs.cxx": build / "a.pb.cc"}
    for unit, part in units.items():
        write(checkout, f"build/tidy/Unity/{unit}", f'#include "{part}"\n')
        sources.append(f"Unity/{unit}")
    database = [{"directory": str(build), "file": source} for source in sources]
    write(checkout, "build/release/compile_commands.json")
    write(checkout, "build/tidy/compile_commands.json", json.dumps(database))
    checkout.fake("cmake")
    write(checkout, "tests/e2e/consumer/main.cc")
    write(checkout, "client/examples/example.cc")
    checkout.fake("clang-tidy-22", 'echo "about ${!#}"; [[ ${!#} != */bad.cc ]]')
    result = checkout.run("scripts/lint", "clang-tidy")
    assert (result.returncode, result.stdout) == (1, f"about {checkout.root}/core/bad.cc\n")
    checked = sorted(Path(call).name for call in checkout.calls("clang-tidy-22"))
    assert checked == ["bad.cc", "example.cc", "good.cc", "main.cc", "ours.cxx"]


def test_clang_tidy_without_a_build_says_how_to_make_one(checkout):
    result = checkout.run("scripts/lint", "clang-tidy")
    assert result.returncode == 1
    assert "cmake --preset release" in result.stderr
