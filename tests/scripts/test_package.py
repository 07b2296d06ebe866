"""How scripts/package comes by its programs. tests/deploy/test_package.py tries what it makes."""

import shutil

import pytest

from deploy.programs import VERSION
from support.server import ROOT


@pytest.fixture(autouse=True)
def pretend(checkout):
    shutil.copytree(ROOT / "client/python/copied", checkout.root / "client/python/copied")
    shutil.copy(ROOT / "VERSION", checkout.root)
    checkout.allow("cmp")
    checkout.allow("date")
    checkout.fake("scripts/setup")
    checkout.fake("cmake")
    checkout.fake("install", "exit 7")  # The first step of the packing, which is where these end.


def fake_programs(checkout, folder, version=VERSION):
    for program in ("linalgd", "linalgctl"):
        checkout.fake(f"{folder}/{program}", f"echo {program} {version}")


def test_by_default_it_builds_the_programs(checkout):
    fake_programs(checkout, "build/package/bin")
    assert checkout.run("scripts/package").returncode == 7
    assert checkout.calls("setup") == ["setup build package"]
    assert checkout.calls("cmake")[1].endswith("--target linalgd linalgctl")
    assert f"{checkout.root}/build/package/bin/linalgd " in checkout.calls("install")[0]


def test_it_takes_built_programs_from_a_folder_relative_to_the_caller(checkout):
    fake_programs(checkout, "given")
    assert checkout.run("scripts/package", "--binaries", "../a checkout/given").returncode == 7
    assert checkout.calls("setup", "cmake") == ["setup package"]
    assert f"{checkout.root}/given/linalgd " in checkout.calls("install")[0]


def test_it_refuses_missing_programs_and_those_of_another_version(checkout):
    arguments = ("scripts/package", "--binaries", checkout.root / "given")
    missing = checkout.run(*arguments)
    assert missing.returncode == 1
    assert "there is no linalgd in" in missing.stderr
    fake_programs(checkout, "given", version="0.0.1")
    old = checkout.run(*arguments)
    assert old.returncode == 1
    assert f"has linalgd 0.0.1, but this is version {VERSION}" in old.stderr
