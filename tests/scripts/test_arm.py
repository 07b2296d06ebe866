"""scripts/test-arm, against a pretend package manager and build."""

import pytest


@pytest.fixture(autouse=True)
def tools_succeed(checkout):
    for program in ("scripts/setup", "id", "cmake", "ctest", "dpkg-deb"):
        checkout.fake(program)
    checkout.fake("apt-get", "touch build/arm-sysroot/apt/archives/library.deb")


def test_the_libraries_are_unpacked_once_and_never_installed(checkout):
    for _ in range(2):
        result = checkout.run("scripts/test-arm")
        assert result.returncode == 0, result.stderr
    update, download = checkout.calls("apt-get")
    assert f"Dir::State={checkout.root}/build/" in update
    assert "install --download-only" in download
    assert len(checkout.calls("dpkg-deb")) == 1
    assert checkout.calls("ctest") == ["ctest --preset arm"] * 2


@pytest.mark.parametrize("program", ["apt-get", "dpkg-deb", "cmake", "ctest"])
def test_any_step_fails_it_and_is_tried_again(checkout, program):
    checkout.fake(program, "exit 7")
    assert [checkout.run("scripts/test-arm").returncode for _ in range(2)] == [7, 7]
