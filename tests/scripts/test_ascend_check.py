"""scripts/ascend-check on a made-up host, whose runtime is the stand-in."""

import os
import platform
import re
import shlex
import shutil
import signal

import pytest

from support.ascend import STAND_IN_DIR
from support.checks import assert_mentions
from support.server import BIN_DIR, HANG_SECONDS, ROOT, wait_until

LINALGD = shlex.quote(str(BIN_DIR / "linalgd"))
LINALGCTL = shlex.quote(str(BIN_DIR / "linalgctl"))

CANN = "usr/local/Ascend/cann"
CANN_INFO = f"{CANN}/{platform.machine()}-linux/ascend_toolkit_install.info"
SET_ENV = "usr/local/Ascend/ascend-toolkit/set_env.sh"
NPU_SMI = "host/usr/local/sbin/npu-smi"
TABLE = "ascend:0  solve_triangular  float32  ok"
SECRET = "hunter2"

CARD_910B = "| 0     910B4               | OK            | 94.3   38   0 / 0 |"
CARD_910C = "| 0     Ascend910           | OK            | 169.7  41   0 / 0 |"
CARD_950 = "| 0      | Ascend950PR      | OK            | 276.0  69   0 / 0 |"


class Host:
    """A sound host with one 910B. Its linalgd ends the run at the self-test, which saves time."""

    def __init__(self, checkout):
        self.checkout = checkout
        self.root = checkout.root / "host"
        for tool in ("awk", "date", "id", "sort", "stat", "tail", "tee", "timeout", "uname"):
            checkout.allow(tool)
        shutil.copy(ROOT / "VERSION", checkout.root)
        checkout.env |= {"ACL_STANDIN_DEVICES": "1", "LINALGD_TOKEN_FILE": SECRET, "KEY": SECRET}

        self.write("etc/os-release", 'PRETTY_NAME="openEuler 24.03"\n')
        self.write("etc/ascend_install.info", "Driver_Install_Path_Param=/opt/Ascend\n")
        self.write("opt/Ascend/driver/version.info", "Version=25.5.1\n")
        for node in ("davinci0", "davinci_manager", "devmm_svm", "hisi_hdc"):
            self.write(f"dev/{node}")
        self.list_cards(CARD_910B)

        self.write(CANN_INFO, "package_name=Ascend-cann-toolkit\nversion=9.1.0\n")
        self.write(f"{CANN}/include/pto/pto-inst.hpp")
        (self.root / CANN / "lib64").symlink_to(STAND_IN_DIR)
        self.write(
            SET_ENV,
            f"export ASCEND_HOME_PATH={shlex.quote(str(self.root / CANN))}\n"
            "export LD_LIBRARY_PATH=$ASCEND_HOME_PATH/lib64:$LD_LIBRARY_PATH\nfalse\n",
        )
        checkout.fake(f"host/{CANN}/bin/bisheng", "echo clang version 15.0.5")

        checkout.fake("scripts/setup")
        checkout.fake("cmake")
        checkout.fake("c++", "echo GCC 12.3.1")
        self.linalgd(self_test=f"echo '{TABLE}'; exit 1")
        self.linalgctl()

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def remove(self, *paths):
        for path in paths:
            (self.root / path).unlink()

    def list_cards(self, *rows):
        chips = "| 0                         | 0000:C1:00.0  | 0   0 / 0 |"
        processes = f"| NPU  Chip | Process id | Process name |\n| 0  0 | 4242 | {SECRET} |"
        table = "\n".join([*(f"{row}\n{chips}" for row in rows), processes])
        self.checkout.fake(NPU_SMI, f"echo '{table}'")

    def linalgd(self, self_test=f"echo '{TABLE}'", serve="echo no port is free; exit 1"):
        self.checkout.fake(
            "build/ascend-check/bin/linalgd",
            f"""case $* in
                  --version) exec {LINALGD} --version ;;
                  *--self-test) {self_test} ;;
                  *) echo $$ >>server.pids; {serve} ;;
                esac""",
        )

    def linalgctl(self, bench=":"):
        body = f'[[ $1 == --version ]] || {{ {bench}; }}\nexec {LINALGCTL} "$@"'
        self.checkout.fake("build/ascend-check/bin/linalgctl", body)

    def command(self, *options):
        return "--host-root", self.root, "--n", "16", "--seconds", "0.02", *options

    def check(self, *options, status=1, script="scripts/ascend-check"):
        """The report of a run."""
        done = self.checkout.run(script, *self.command(*options))
        assert (done.returncode, done.stderr) == (status, ""), done.stdout
        return self.report("FAILED" if status else "PASSED")

    def report(self, verdict):
        text = (self.checkout.root / "build/ascend-check.txt").read_text()
        assert text.startswith(f"linalgd's Ascend check: {verdict}\n")
        assert SECRET not in text
        return text

    def assert_servers_are_gone(self, count):
        pids = (self.checkout.tools / "server.pids").read_text().split()
        assert len(pids) == count
        for pid in pids:
            with pytest.raises(ProcessLookupError):
                os.kill(int(pid), 0)


@pytest.fixture
def host(checkout):
    return Host(checkout)


def failures(report):
    """As (check, the problem and its advice)."""
    found = re.findall(r"^FAIL +(\S+) +(.+\n +What to do: +\S.*)$", report, re.MULTILINE)
    assert len(found) == len(re.findall("^FAIL ", report, re.MULTILINE))
    return found


def assert_fails_only(report, check, *mentions):
    ((name, text),) = failures(report)
    assert name == check
    assert_mentions(text, *mentions)


def assert_has_figures(report):
    figures = r"( +[\d.]+){4}"
    for row in ("solve_triangular +1", "solve_triangular +32", "argmin +1"):
        assert re.search(rf"^{row} \|{figures} \|{figures}$", report, re.MULTILINE), report


SERVE = f'exec {LINALGD} "$@"'
# Where a test needs no card, this saves the modelled one's start-up.
SERVE_ON_CPU = f'exec {LINALGD} --device cpu "${{@:3}}"'
ONLY_THE_FIRST = f"[[ $2 == ascend ]] || exit 1; {SERVE_ON_CPU}"


def test_a_sound_host_passes_and_the_report_owns_up_to_the_stand_in(host, checkout):
    host.linalgd(serve=SERVE)
    report = host.check(status=0)
    assert "STAND-IN for Huawei's runtime, NOT ON AN NPU" in report.splitlines()[1]
    assert_mentions(report, "openEuler 24.03", "25.5.1", "CANN 9.1.0", "clang version 15.0.5")
    assert_mentions(report, "GCC 12.3.1", CARD_910B, TABLE, "ascend:0: Ascend910B4", "commit")
    assert_has_figures(report)
    assert checkout.calls("setup") == ["setup build"]
    configure, build = checkout.calls("cmake")
    assert configure.endswith("-DLINALGD_ASCEND=ON -DLINALGD_ASCEND_CHIPS=a2a3")
    assert build.startswith("cmake --build")
    _, self_test, *servers = checkout.calls("linalgd")
    assert self_test == "linalgd --device ascend --self-test"
    assert [server.split()[2] for server in servers] == ["ascend", "cpu"]
    assert all("--listen 127.0.0.1:0 --http-listen 127.0.0.1:0" in each for each in servers)
    host.assert_servers_are_gone(2)


@pytest.mark.full
def test_the_real_programs_pass_on_a_modelled_950(host, checkout):
    host.list_cards(CARD_950)
    checkout.env["ACL_STANDIN_CHIP"] = "Ascend950PR_9599"
    options = host.command("--no-build", "--build-dir", BIN_DIR.parent)
    with checkout.start("scripts/ascend-check", *options) as process:
        try:
            output = process.communicate(timeout=1200)
        finally:
            process.terminate()
    assert process.returncode == 0, output
    report = host.report("PASSED")
    assert_mentions(report, "NOT ON AN NPU", "Ascend950PR_9599", "Every kernel passed.")
    assert_has_figures(report)
    assert checkout.calls("setup", "cmake") == []


def test_another_runtime_is_not_called_the_stand_in(host):
    host.remove(f"{CANN}/lib64")
    host.write(f"{CANN}/lib64/libacl_rt.so", "Huawei's")
    assert "STAND-IN" not in host.check()


@pytest.mark.parametrize(
    ("path", "check", "mentions"),
    [
        ("opt/Ascend/driver/version.info", "driver", ["Install Huawei's NPU driver", "mount"]),
        ("usr/local/sbin/npu-smi", "cards", ["no npu-smi", "--chips"]),
        ("dev/davinci0", "nodes", ["/dev/davinciN", "--device"]),
        ("dev/devmm_svm", "nodes", ["/dev/devmm_svm", "reboot"]),
        (CANN_INFO, "toolkit", ["ascend_toolkit_install.info", "whole CANN toolkit"]),
        (f"{CANN}/bin/bisheng", "bisheng", ["Install the whole CANN toolkit"]),
        (f"{CANN}/include/pto/pto-inst.hpp", "PTO", ["pto-inst.hpp", "Install the whole CANN 9"]),
        (f"{CANN}/lib64", "runtime", ["libacl_rt.so", "set_env.sh"]),
    ],
)
def test_a_missing_part_is_named_and_nothing_is_built(host, checkout, path, check, mentions):
    host.remove(path)
    assert_fails_only(host.check(), check, *mentions)
    assert checkout.calls("setup", "cmake", "linalgd") == []


def test_a_bare_host_hears_of_every_problem_at_once(host):
    shutil.rmtree(host.root)
    found = dict(failures(host.check()))
    assert list(found) == ["driver", "cards", "nodes", "toolkit", "runtime"]
    assert "Install the CANN 9.1 toolkit" in found["toolkit"]


@pytest.mark.parametrize(
    ("card", "version", "check", "mentions"),
    [
        (CARD_910B, "8.5.0", "toolkit", ["8.5.0, and a2a3 needs 9.0", "Install the CANN 9.1"]),
        (CARD_950, "9.0.1", "toolkit", ["9.0.1, and a5 needs 9.1", "Install the CANN 9.1"]),
        (CARD_910B.replace("910B4", "310P3"), "9.1.0", "cards", ["310P3", "--device cpu"]),
        (CARD_910B.replace("910B4", "910B"), "9.1.0", "cards", ["is a 910B,", "--chips"]),
        (CARD_950.replace("OK", "Alarm"), "9.1.0", "cards", ["Alarm", "-t health -i 0"]),
        ("", "9.1.0", "cards", ["no card", "lspci"]),
    ],
    ids=["CANN 8", "950 on CANN 9.0", "310P", "first 910", "alarm", "no card"],
)
def test_an_unsuitable_card_or_toolkit(host, card, version, check, mentions):
    host.list_cards(card)
    host.write(CANN_INFO, f"version={version}\n")
    assert_fails_only(host.check(), check, *mentions)


@pytest.mark.parametrize(
    ("tool", "check", "advice"),
    [(NPU_SMI, "cards", "another container"), (f"host/{CANN}/bin/bisheng", "bisheng", "built for")],
)
def test_a_tool_that_fails_is_quoted(host, checkout, tool, check, advice):
    checkout.fake(tool, "echo ret is -8005; exit 1")
    report = host.check()
    assert_fails_only(report, check, advice)
    assert "ret is -8005" in report


def test_a_node_that_this_user_cannot_open(host, checkout):
    node = host.root / "dev/davinci_manager"
    node.chmod(0o440)
    # Root may open anything until it gives that right up.
    checkout.allow("setpriv")
    drop = "setpriv --bounding-set=-dac_override --inh-caps=-all" if os.geteuid() == 0 else ""
    checkout.fake("scripts/as-a-user", f'exec {drop} "${{0%/*}}/ascend-check" "$@"')
    advice = [f"usermod -aG {node.group()} ", f"--group-add {node.stat().st_gid}."]
    assert_fails_only(host.check(script="scripts/as-a-user"), "permissions", str(node), *advice)


@pytest.mark.parametrize(
    ("card", "version", "absent", "options", "family"),
    [
        (CARD_910C, "9.0.0", [], [], "a2a3"),
        (CARD_950, "9.1.0-beta.3", ["dev/devmm_svm"], [], "a5"),
        (CARD_910B, "10.0.0", ["usr/local/sbin/npu-smi"], ["--chips", "a5"], "a5"),
    ],
    ids=["910C", "950", "--chips"],
)
def test_it_builds_for_the_cards_family(host, checkout, card, version, absent, options, family):
    host.list_cards(card)
    host.write(CANN_INFO, f"version={version}\n")
    host.remove(*absent)
    host.check(*options)
    assert checkout.calls("cmake")[0].endswith(f"-DLINALGD_ASCEND_CHIPS={family}")


def test_the_toolkit_that_the_user_has_sourced_comes_first(host, checkout):
    host.write(f"other/{platform.machine()}-linux/ascend_toolkit_install.info", "version=8.2.RC1\n")
    checkout.env["ASCEND_HOME_PATH"] = str(host.root / "other")
    assert "CANN is 8.2.RC1" in dict(failures(host.check()))["toolkit"]


def test_force_goes_on_and_still_fails(host):
    host.remove("dev/hisi_hdc")
    report = host.check("--force")
    assert failures(report)[0][0] == "nodes"
    assert TABLE in report


def test_force_cannot_build_for_unknown_chips(host):
    host.list_cards()
    assert "--chips" in dict(failures(host.check("--force")))["build"]


def test_a_system_that_setup_refuses_is_built_on_if_it_has_the_libraries(host, checkout):
    checkout.fake("scripts/setup", "exit 1")
    assert TABLE in host.check()


def test_missing_packages_are_named_without_the_proxys_password(host, checkout):
    checkout.fake("scripts/setup", f"echo libhwy-dev http://me:{SECRET}@proxy.invalid; exit 1")
    checkout.fake("cmake", "echo no Highway; exit 1")
    report = host.check()
    assert_fails_only(report, "build", "conda-packages.txt", "Ascend image")
    assert_mentions(report, "libhwy-dev http://***@proxy.invalid", "no Highway")


@pytest.mark.parametrize(("step", "advice"), [("-S", "delete"), ("--build", "free some memory")])
def test_a_failing_build_is_quoted_and_no_old_program_runs(host, checkout, step, advice):
    noise = 'printf "built %s\\n" {1..100};' if step == "--build" else ""
    checkout.fake("cmake", f"[[ $1 != {step} ]] || {{ echo error: no TDIV; {noise} exit 1; }}")
    report = host.check()
    assert_fails_only(report, "build", advice)
    assert "error: no TDIV" in report
    assert checkout.calls("linalgd") == []


def test_no_build_needs_the_programs(host, tmp_path):
    report = host.check("--no-build", "--build-dir", tmp_path)
    assert_fails_only(report, "programs", "Leave out --no-build")


def test_a_wrong_kernel_fails_it_and_the_benchmark_is_still_tried(host):
    row = "ascend:0  sum  float32  FAILED: off by 3 ulp"
    host.linalgd(self_test=f"echo '{row}'; exit 1")
    report = host.check()
    (first, advice), (second, start), _ = failures(report)
    assert (first, second) == ("self-test", "benchmark")
    assert_mentions(advice, "kernels that failed: 1", "Do not rely on the card")
    assert_mentions(start, "--device ascend did not start", "its log")
    assert_mentions(report, f"the kernels that failed\n{row}", "no port is free")


def test_a_runtime_that_finds_no_card(host, checkout):
    checkout.env["ACL_STANDIN_DEVICES"] = "0"
    host.linalgd(self_test=SERVE)
    assert_fails_only(host.check(), "self-test", "status 1", "driver's version suits CANN's")


def test_a_fallback_and_a_switched_off_kernel_fail_it_though_every_answer_is_right(host, checkout):
    # The matrix alone is larger than the card, and one kernel faults during start-up.
    checkout.env |= {"ACL_STANDIN_MEMORY": str(1 << 20), "ACL_STANDIN_FAULT": "kernel:50"}
    host.linalgd(serve=f"[[ $2 == ascend ]] || exit 1; {SERVE}")
    (_, fallback), (_, fault), _ = failures(host.check("--n", "1024"))
    assert_mentions(fallback, "fell back to the CPU", 'op="solve_triangular"', "lower --n")
    assert_mentions(fault, "linalgd_kernel_disabled", "the card's health")


def test_a_wrong_answer_fails_it(host):
    host.linalgd(serve=ONLY_THE_FIRST)
    host.linalgctl("[[ $4 != argmin ]] || { echo the first error was: a wrong answer; exit 1; }")
    report = host.check()
    assert_mentions(failures(report)[0][1], "argmin --clients 1 failed on ascend", "wrong answer")
    assert re.search(r"^argmin +1 \| +failed", report, re.MULTILINE)


def test_a_server_that_dies_fails_it(host):
    host.linalgd(serve=ONLY_THE_FIRST)
    host.linalgctl("kill -KILL $(<server.pids) 2>/dev/null; exit 0")
    done = host.checkout.run("scripts/ascend-check", *host.command())
    assert done.returncode == 1
    assert_mentions(host.report("FAILED"), "cannot read the server's metrics", "status 137")


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["^C", "kill"]
)
def test_a_stopped_run_leaves_a_report_and_no_process(host, checkout, send, number):
    host.linalgd(serve=SERVE_ON_CPU)
    host.linalgctl("echo half way; echo $$ >>server.pids; touch benching; exec sleep 100")
    with checkout.start("scripts/ascend-check", *host.command()) as process:
        try:
            wait_until((checkout.tools / "benching").exists, "the benchmark")
            send(process.pid, number)
            assert process.wait(HANG_SECONDS) == 128 + number
        finally:
            process.terminate()
    report = host.report("FAILED")
    assert_fails_only(report, "stopped", "Run it again")
    assert_mentions(report, TABLE, "half way")
    host.assert_servers_are_gone(2)


@pytest.mark.parametrize(
    "options",
    [["--fast"], ["--chips", "910"], ["--n", "0"], ["--seconds", "0.0"], ["--report"]],
    ids=" ".join,
)
def test_a_bad_option_is_refused_by_name(host, checkout, options):
    done = checkout.run("scripts/ascend-check", *options)
    assert done.returncode == 2
    assert options[0] in done.stderr.splitlines()[0]


def test_a_report_that_cannot_be_written_is_known_at_once(host, checkout):
    done = checkout.run("scripts/ascend-check", *host.command("--report", host.root))
    assert done.returncode == 2
    assert "name another file with --report" in done.stderr
    assert checkout.calls("npu-smi") == []


def test_help(checkout):
    done = checkout.run("scripts/ascend-check", "--help")
    assert done.returncode == 0
    assert done.stdout.startswith("Usage: scripts/ascend-check")
