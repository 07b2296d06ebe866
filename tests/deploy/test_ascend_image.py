"""The Dockerfile's Ascend target needs Huawei's image, so its steps run here on a made-up one."""

import platform
import re
from pathlib import PurePath

import pytest
import yaml

from deploy.chart import CHART
from deploy.programs import attempt, run
from support.server import ROOT

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
DEFAULTS = dict(re.findall(r"^ARG (\w+)=(.*)$", DOCKERFILE, re.MULTILINE))


def instructions(stage, kind):
    (text,) = [part for part in DOCKERFILE.split("\nFROM ") if re.match(rf"\S+ AS {stage}\n", part)]
    return re.findall(rf"^{kind} (.*)$", text, re.MULTILINE)


def check_toolkit(folder, version, chips):
    info = folder / f"cann/{platform.machine()}-linux/ascend_toolkit_install.info"
    info.parent.mkdir(parents=True)
    info.write_text(f"package_name=Ascend-cann-toolkit\nversion={version}\ninnerversion=V100\n")
    (folder / "ascend-toolkit").mkdir()
    (folder / "ascend-toolkit/set_env.sh").write_text(f"export ASCEND_HOME_PATH={folder}/cann\n")
    assert instructions("cann", "ARG") == ["ASCEND_CHIPS"]
    (step,) = instructions("cann", "RUN")
    step = step.replace("/usr/local/Ascend", str(folder))
    return attempt("bash", "-o", "pipefail", "-c", step, env={"ASCEND_CHIPS": chips})


@pytest.mark.parametrize(
    ("version", "chips", "needed"),
    [("9.0.0", "a5", "9.1"), ("9.0.1", "a2a3;a5", "9.1"), ("8.5.0", "a2a3", "9.0")],
)
def test_a_toolkit_too_old_for_the_chips_is_refused(tmp_path, version, chips, needed):
    done = check_toolkit(tmp_path, version, chips)
    assert done.returncode == 1
    assert f"needs CANN {needed} or later, but CANN_IMAGE has {version}" in done.stderr


@pytest.mark.parametrize(
    ("version", "chips"), [("9.0.0", "a2a3"), ("9.1.0-beta.3", "a5"), ("10.0.0", "a5")]
)
def test_a_toolkit_new_enough_is_taken(tmp_path, version, chips):
    assert check_toolkit(tmp_path, version, chips).returncode == 0


def test_the_default_image_suits_both_chips(tmp_path):
    version = re.search(r":([\d.]+)-", DEFAULTS["CANN_IMAGE"])[1]
    assert check_toolkit(tmp_path, version, "a2a3;a5").returncode == 0


def test_the_user_has_a_home_and_a_log_path_that_the_pod_can_write(tmp_path):
    (step,) = [step for step in instructions("ascend", "RUN") if "/etc/passwd" in step]
    run("sh", "-c", step.replace("/etc/", f"{tmp_path}/"))
    _, _, user, group, _, home, _ = (tmp_path / "passwd").read_text().split(":")
    assert instructions("ascend", "USER") == [f"{user}:{group}"]
    assert (tmp_path / "group").read_text().split(":")[2] == group

    values = yaml.safe_load((CHART / "values-ascend.yaml").read_text())
    (writable,) = [m["mountPath"] for m in values["extraVolumeMounts"] if not m.get("readOnly")]
    env = dict(pair.split("=") for line in instructions("ascend", "ENV") for pair in line.split())
    assert home == env["HOME"] == writable
    assert PurePath(env["ASCEND_PROCESS_LOG_PATH"]).is_relative_to(writable)


def test_the_documented_command_joins_the_group_of_the_device_nodes():
    page = (ROOT / "docs/deployment.md").read_text().replace("\\\n", "")
    (command,) = re.findall(r"^docker run .*linalgd-ascend.*$", page, re.MULTILINE)
    fakes = """
        stat() { [[ $1$2 == -c%g && $3 == /dev/davinci* ]] && echo 1234; }
        docker() { echo "$@"; }
    """
    assert " --group-add 1234 " in run("bash", "-c", fakes + command)
