"""Runs scripts/package, and installs what it makes in a Debian made by debootstrap."""

import json
import os
import re
import shutil
import sys

import pytest

from deploy.programs import VERSION, attempt, run
from python.examples import promised_output, python_blocks
from support.sdk import DOCUMENTED_ADDRESS
from support.server import BIN_DIR, ROOT

pytestmark = pytest.mark.full

INSTALL_SECONDS = 1800
UNIT = "/lib/systemd/system/linalgd.service"
SETTINGS = "etc/default/linalgd"

# As the unit would start it: with the settings file, as its user. The network is the test's own.
SERVICE = """
set -a
. /etc/default/linalgd
setpriv --reuid=linalgd --regid=linalgd --clear-groups --no-new-privs /usr/bin/linalgd &
until linalgctl info --json; do kill -0 $!; sleep 0.1; done
kill $!
wait $!
"""


class Debian:
    def __init__(self, root):
        self.root = root

    def command(self, *words):
        """Whatever it starts ends with it, and its mount of /proc too."""
        isolated = ["unshare", "--pid", "--fork", "--kill-child", f"--mount-proc={self.root}/proc"]
        variables = ["PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive"]
        return [*isolated, "chroot", self.root, "env", "-i", *variables, *words]

    def run(self, *words):
        return run(*self.command(*words), timeout=INSTALL_SECONDS)

    def apt_get(self, *words):
        return self.run("apt-get", "--yes", "--no-install-recommends", *words)


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    options = ("--binaries", BIN_DIR, "--output", folder)
    run(ROOT / "scripts/package", *options, timeout=INSTALL_SECONDS)
    return folder


@pytest.fixture(scope="module")
def deb(dist):
    (path,) = dist.glob(f"linalgd_{VERSION}_*.deb")
    return path


@pytest.fixture(scope="module")
def debian(dist, deb, tmp_path_factory):
    """It has the .deb and nothing else, so a dependency that was left out is missing."""
    assert os.geteuid() == 0, "debootstrap and chroot need root"
    system = Debian(tmp_path_factory.mktemp("debian"))
    try:
        system.root.chmod(0o755)
        run("debootstrap", "--variant=minbase", "bookworm", system.root, timeout=INSTALL_SECONDS)
        shutil.copy("/etc/hosts", system.root / "etc")
        shutil.copytree(dist, system.root / "dist")
        system.apt_get("update")
        system.apt_get("install", f"/dist/{deb.name}")
        for program in ("linalgd", "linalgctl"):
            assert system.run(program, "--version") == f"{program} {VERSION}\n"
        yield system
    finally:
        run("rm", "-rf", "--one-file-system", system.root)


def test_it_makes_three_files(dist, deb):
    python_packages = {f"linalgd-{VERSION}-py3-none-any.whl", f"linalgd-{VERSION}.tar.gz"}
    assert {path.name for path in dist.iterdir()} == {deb.name, *python_packages}


def test_lintian_finds_no_error_and_no_warning(deb):
    done = attempt("lintian", "--fail-on", "error,warning", deb, timeout=INSTALL_SECONDS)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_it_has_the_examples_that_its_manual_links_to_and_the_notices(debian):
    docs = debian.root / "usr/share/doc/linalgd/docs"
    links = re.findall(r"\]\((\.\./[^)#]+)", (docs / "languages.md").read_text())
    assert links and [link for link in links if not (docs / link).is_file()] == []
    assert len(list(docs.parent.glob("notice.*"))) == 2


def test_the_programs_look_for_libraries_only_where_the_system_does(debian):
    for program in ("linalgd", "linalgctl"):
        dynamic = run("readelf", "--dynamic", debian.root / "usr/bin" / program)
        assert "NEEDED" in dynamic
        assert not re.search("RPATH|RUNPATH", dynamic)


def test_the_readme_runs_through_local_with_no_compiler(debian, dist):
    (wheel,) = dist.glob("*.whl")
    # Fetched from out here, where pip has this machine's settings.
    download = (sys.executable, "-m", "pip", "download", "--only-binary=:all:")
    run(*download, "--dest", debian.root / "wheels", wheel, timeout=INSTALL_SECONDS)
    debian.apt_get("install", "python3-venv")
    debian.run("python3", "-m", "venv", "/venv")
    debian.run("/venv/bin/pip", "install", "--no-index", "-f", "/wheels", f"/dist/{wheel.name}")
    tools = attempt(*debian.command("bash", "-c", "type -P linalgd cc gcc g++ clang cmake protoc"))
    assert tools.stdout == "/usr/bin/linalgd\n"

    as_nobody = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")
    for block in python_blocks(ROOT / "README.md", DOCUMENTED_ADDRESS):
        example = block.replace(f'linalgd.connect("{DOCUMENTED_ADDRESS}")', "linalgd.local()")
        assert "linalgd.local()" in example
        output = debian.run(*as_nobody, "/venv/bin/python", "-c", example).splitlines()
        assert output and output == promised_output(example)
    assert list((debian.root / "tmp").iterdir()) == []


def test_systemd_accepts_the_unit_and_rates_it_as_confined(debian):
    unit = debian.root / UNIT.lstrip("/")
    # Without systemd in that root, the targets that every service depends on are absent.
    in_root = (f"--root={debian.root}", "--recursive-errors=no", "--man=no")
    done = attempt("systemd-analyze", "verify", *in_root, unit)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    rating = run("systemd-analyze", "security", "--offline=yes", "--threshold=20", unit)
    assert re.search(r"exposure level for linalgd.service: \S+ OK", rating)


def test_the_service_is_off_at_first_and_its_user_can_serve_with_the_settings(debian):
    assert list(debian.root.glob("etc/systemd/system/*/linalgd.service")) == []
    settings = debian.root / SETTINGS
    settings.write_text(settings.read_text().replace("#LINALGD_THREADS=N", "LINALGD_THREADS=3"))
    private_network = ("unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh")
    info = run(*private_network, *debian.command("sh", "-ec", SERVICE))
    assert json.loads(info)["limits"]["threads"] == 3


def test_edited_settings_outlast_all_but_a_purge_and_the_data_that_too(debian, deb):
    settings, data = debian.root / SETTINGS, debian.root / "var/lib/linalgd/data"
    edited = settings.read_text() + "LINALGD_LOG_FORMAT=json\n"
    settings.write_text(edited)
    data.mkdir(parents=True)
    try:
        debian.apt_get("install", "--reinstall", f"/dist/{deb.name}")
        debian.apt_get("remove", "linalgd")
        assert not (debian.root / "usr/bin/linalgd").exists()
        assert settings.read_text() == edited
        debian.apt_get("purge", "linalgd")
        assert (settings.exists(), data.exists()) == (False, True)
    finally:
        debian.apt_get("install", f"/dist/{deb.name}")
