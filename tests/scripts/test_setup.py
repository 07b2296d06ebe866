"""scripts/setup, against a pretend package manager."""

import re

import pytest

from support.server import ROOT

DEBIAN_12 = 'ID=debian\nVERSION_ID="12"\n'
OTHER_SYSTEMS = [
    'ID=debian\nVERSION_ID="13"\n',
    'ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\n',
    'ID=other\nID_LIKE=debian\nVERSION_ID="12"\n',
]


def listed(*groups):
    lines = (ROOT / "scripts/packages.txt").read_text().splitlines()
    entries = [line.split() for line in lines if line and not line.startswith("#")]
    return [package for group, package in entries if group in groups]


def pretend(checkout, *, missing=(), release=DEBIAN_12, uid=0):
    (checkout.root / "os-release").write_text(release)
    checkout.env |= {"OS_RELEASE_FILE": "os-release", "MISSING": f" {' '.join(missing)} "}
    checkout.fake("id", f"echo {uid}")
    checkout.fake("dpkg-query", '[[ $MISSING != *" ${!#} "* ]] && echo installed')
    checkout.fake("apt-get", '[[ $* != *download* ]] || touch "${!#}_1.0.deb"')
    checkout.fake("dpkg-deb", '[[ -f $2 ]] && mkdir -p "$3/usr/bin"')
    checkout.fake("build/venv/bin/pip")


def apt_actions(checkout):
    """Each call of apt-get, from its verb on."""
    return [re.search("(update|install|download).*", call)[0] for call in checkout.calls("apt-get")]


def named(result):
    return re.findall(r"^  (\S+)$", result.stderr, re.MULTILINE)


def test_every_line_of_the_list_is_one_package_in_a_known_group():
    text = (ROOT / "scripts/packages.txt").read_text()
    groups = ("build", "demo", "test", "package", "full", "unpack")
    entries = {(group, package) for group in groups for package in listed(group)}
    assert len(entries) == len(re.findall(r"^[^#\n]", text, re.MULTILINE))
    assert text.endswith("\n")  # The shell's `read` would drop an unfinished line.


@pytest.mark.parametrize("release", [DEBIAN_12, OTHER_SYSTEMS[0]])
def test_nothing_missing_needs_neither_apt_nor_root(checkout, release):
    pretend(checkout, release=release, uid=1000)
    result = checkout.run("scripts/setup")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert apt_actions(checkout) == []
    installed = [call.split()[-1] for call in checkout.calls("pip")]
    assert installed == ["scripts/requirements.txt", "client/python"]


def test_installs_only_what_is_missing(checkout):
    pretend(checkout, missing=["g++", "shellcheck"])
    assert checkout.run("scripts/setup").returncode == 0
    assert apt_actions(checkout) == ["update", "install --no-install-recommends g++ shellcheck"]


def test_the_build_group_leaves_the_test_tools_alone(checkout):
    pretend(checkout, missing=listed("build", "demo", "test", "unpack"))
    assert checkout.run("scripts/setup", "build").returncode == 0
    assert [action.split()[2:] for action in apt_actions(checkout)] == [[], listed("build")]
    assert checkout.calls("pip") == []


def test_the_full_group_is_installed_only_when_named(checkout):
    pretend(checkout, missing=listed("full"))
    assert checkout.run("scripts/setup").returncode == 0
    assert apt_actions(checkout) == []
    assert checkout.run("scripts/setup", "full").returncode == 0
    assert apt_actions(checkout)[-1].split()[2:] == listed("full")


@pytest.mark.parametrize("status", ["config-files", "half-installed", "not-installed"])
def test_a_removed_or_broken_package_is_missing(checkout, status):
    pretend(checkout)
    checkout.fake("dpkg-query", f"echo {status}")
    assert checkout.run("scripts/setup", "demo").returncode == 0
    assert apt_actions(checkout)[-1].split()[2:] == listed("demo")


def test_prometheus_is_unpacked_once_and_never_installed(checkout):
    pretend(checkout, missing=["prometheus"])
    for _ in range(2):
        assert checkout.run("scripts/setup").returncode == 0
    assert apt_actions(checkout) == ["update", "download prometheus"]
    assert (checkout.root / "build/unpacked/prometheus/usr/bin").is_dir()


def test_a_failed_unpacking_is_tried_again(checkout):
    pretend(checkout, missing=["prometheus"])
    checkout.fake("dpkg-deb", 'mkdir -p "$3/usr"; exit 2')
    assert checkout.run("scripts/setup").returncode != 0
    pretend(checkout, missing=["prometheus"])
    assert checkout.run("scripts/setup").returncode == 0
    assert (checkout.root / "build/unpacked/prometheus/usr/bin").is_dir()


@pytest.mark.parametrize(("uid", "sudo_calls"), [(0, 0), (1000, 2)])
def test_sudo_is_for_all_but_root(checkout, uid, sudo_calls):
    pretend(checkout, missing=["lld"], uid=uid)
    checkout.fake("sudo", '"$@"')
    assert checkout.run("scripts/setup").returncode == 0
    assert len(checkout.calls("sudo")) == sudo_calls
    assert apt_actions(checkout) == ["update", "install --no-install-recommends lld"]


def test_without_root_or_sudo_it_names_the_packages(checkout):
    pretend(checkout, missing=["lld"], uid=1000)
    result = checkout.run("scripts/setup")
    assert (result.returncode, named(result), apt_actions(checkout)) == (1, ["lld"], [])
    assert "as root" in result.stderr


@pytest.mark.parametrize("release", OTHER_SYSTEMS)
def test_another_system_is_told_what_is_missing(checkout, release):
    missing = ["libhwy-dev", "clang-tidy-22", "prometheus"]
    pretend(checkout, missing=missing, release=release)
    result = checkout.run("scripts/setup")
    assert (result.returncode, named(result), apt_actions(checkout)) == (1, missing, [])


def test_a_system_without_dpkg_gets_the_whole_list_and_a_way_on(checkout):
    checkout.env["OS_RELEASE_FILE"] = "absent"
    result = checkout.run("scripts/setup", "build")
    assert (result.returncode, named(result)) == (1, listed("build"))
    assert "SKIP_SYSTEM_PACKAGES=1" in result.stderr
    checkout.env["SKIP_SYSTEM_PACKAGES"] = "1"
    assert checkout.run("scripts/setup", "build").returncode == 0


@pytest.mark.parametrize("program", ["apt-get", "build/venv/bin/pip"])
def test_an_installer_that_fails_fails_the_set_up(checkout, program):
    pretend(checkout, missing=["lld"])
    checkout.fake(program, "[[ $* != *install* ]] || exit 100")
    assert checkout.run("scripts/setup").returncode == 100


@pytest.mark.parametrize("script", ["setup", "quickstart", "lint", "test", "package"])
def test_usage(checkout, script):
    asked = checkout.run(f"scripts/{script}", "--help")
    assert asked.returncode == 0
    assert asked.stdout.startswith(f"Usage: scripts/{script}")
    mistaken = checkout.run(f"scripts/{script}", "--fast")
    assert mistaken.returncode == 2
    assert "'--fast'" in mistaken.stderr
