"""docs/operations.md and the SDKs say what the server's catalog says."""

import re
import subprocess

from support.dtypes import DTYPES, INTEGERS
from support.server import BIN_DIR, HANG_SECONDS, ROOT, environment

GENERATED = [
    "docs/operations.md",
    "client/cpp/include/linalgd/operations.h",
    "client/python/src/linalgd/_operations/elementwise.py",
]
COPIED = ["VERSION", "proto/linalgd/v1/linalgd.proto"]
COPIES = [f"client/python/copied/{name}" for name in COPIED]


def generate(root, *arguments):
    return subprocess.run(
        [root / "scripts/generate", *arguments],
        env=environment({"TEST_BIN_DIR": str(BIN_DIR)}),
        capture_output=True,
        text=True,
        timeout=4 * HANG_SECONDS,
    )


def test_the_generated_files_are_current():
    done = generate(ROOT, "--check")
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_stale_copy_fails_the_check_until_it_is_written_again(tmp_path):
    for name in ("scripts", "tools", "tests", "build", "pyproject.toml", ".clang-format"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in ("VERSION", "proto"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name in COPIES:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("An old copy\n")
    for name in GENERATED:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text((ROOT / name).read_text().replace("Computes a + b", "Stale"))
    done = generate(tmp_path, "--check")
    assert done.returncode == 1
    assert len(re.findall(r"^-.*Stale", done.stdout, re.MULTILINE)) == len(GENERATED), done.stderr
    assert generate(tmp_path).returncode == 0
    for name in GENERATED + COPIES:
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()


def test_every_choice_and_dtype_is_named(stub):
    attributes = [attribute for op in stub.info().operations for attribute in op.attributes]
    names = {choice for attribute in attributes for choice in attribute.choices} | set(DTYPES)
    words = set(re.findall(r"\w+", (ROOT / "docs/operations.md").read_text()))
    assert names - set(INTEGERS) - words == set()
