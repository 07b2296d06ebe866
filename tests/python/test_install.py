"""The package installs into a clean environment with no compiler, and runs the README's example."""

import os
import re
import shutil
import subprocess
import sys
import venv
import zipfile

import pytest

from python.examples import promised_output, python_blocks
from support.sdk import run_python
from support.server import ROOT


def run(*command, cwd=None):
    environment = os.environ | {"PIP_ONLY_BINARY": ":all:", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    done = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the working tree's sources, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("repository")
    listing = ("git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in run(*listing, "VERSION", "proto", "client/python", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run("git", *identity, *command, cwd=folder)
    return folder


@pytest.fixture
def assert_installs(server, tmp_path):
    def check(*requirements):
        venv.create(tmp_path / "venv")
        python = tmp_path / "venv/bin/python"
        pip = (sys.executable, "-m", "pip", "--python", python)
        run(*pip, "install", "--no-compile", *requirements, cwd=tmp_path)
        example = python_blocks(ROOT / "README.md", server.address)[0]
        output = run_python(example, python=python, cwd=tmp_path).splitlines()
        assert output and output == promised_output(example)
        (package,) = tmp_path.glob("venv/lib/*/site-packages/linalgd")
        assert (package / "py.typed").exists()
        version = (ROOT / "VERSION").read_text().strip()
        assert package.with_name(f"linalgd-{version}.dist-info").exists()

    return check


def test_a_wheel_with_the_oldest_dependencies_declared(repository, tmp_path, assert_installs):
    source = repository / "client/python"
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("linalgd-*-py3-none-any.whl")
    declared = re.search(r"^dependencies = .*", (source / "pyproject.toml").read_text(), re.M)[0]
    oldest = [pin.replace(">=", "==") for pin in re.findall(r'"(.+?)"', declared)]
    assert_installs(wheel, *oldest)


def test_a_git_url(repository, assert_installs):
    assert_installs(f"git+{repository.as_uri()}#subdirectory=client/python")


def test_a_copy_of_the_folder_gives_a_source_distribution_and_that_a_wheel(
    repository, server, tmp_path
):
    copy = tmp_path / "outside/the/repository"
    # What a fresh clone has: no link is followed, and no descriptor is left from another build.
    shutil.copytree(
        repository / "client/python", copy, symlinks=True, ignore=shutil.ignore_patterns("*.binpb")
    )
    run(sys.executable, "-m", "hatchling", "build", "--target", "sdist", "-d", tmp_path, cwd=copy)
    shutil.rmtree(copy)
    name = f"linalgd-{(ROOT / 'VERSION').read_text().strip()}"
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir")
    run(sys.executable, "-m", "pip", "wheel", *offline, f"{name}.tar.gz", cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / f"{name}-py3-none-any.whl") as wheel:
        wheel.extractall(tmp_path / "site")

    example = python_blocks(ROOT / "README.md", server.address)[0]
    source = f"import sys; sys.path.insert(0, sys.argv[1])\n{example}print(linalgd.__file__)"
    *output, imported = run_python(source, tmp_path / "site").splitlines()
    assert output == promised_output(example)
    assert imported == str(tmp_path / "site/linalgd/__init__.py")


@pytest.mark.full
def test_the_folder(repository, assert_installs):
    assert_installs(repository / "client/python")


@pytest.mark.full
def test_a_source_distribution(repository, tmp_path, assert_installs):
    build = (sys.executable, "-m", "hatchling", "build", "--target", "sdist", "-d", tmp_path)
    run(*build, cwd=repository / "client/python")
    (archive,) = tmp_path.glob("linalgd-*.tar.gz")
    assert_installs(archive)
