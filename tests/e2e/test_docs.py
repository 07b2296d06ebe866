"""The documentation's console blocks print what they show, and its links lead somewhere.

In a console block a line that starts with "$ " is a command, a trailing backslash continues it,
and the other lines are its exact output. The blocks of one page share a folder and a server.
"""

import os
import re
import subprocess

import pytest

from support.server import BIN_DIR, HANG_SECONDS, ROOT, Server, environment

PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
EXAMPLE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def console_blocks(page):
    blocks = FENCED.findall((ROOT / page).read_text()) if (ROOT / page).exists() else []
    return [text for language, text in blocks if language == "console"]


def console_cases():
    """A page that uses grpcurl runs twice: without those blocks, and in full."""
    for page in PAGES:
        blocks = console_blocks(page)
        quick = [block for block in blocks if "grpcurl" not in block]
        if quick:
            yield pytest.param(quick, id=page)
        if quick != blocks:
            yield pytest.param(blocks, id=f"{page}-grpcurl", marks=pytest.mark.full)


def prose(path):
    return FENCED.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"^#+ (.*)$", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_readme_has_a_console_block():
    assert console_blocks("README.md")


@pytest.mark.parametrize("page", PAGES)
def test_no_console_block_starts_a_build(page):
    assert not [block for block in console_blocks(page) if "scripts/ascend-sim" in block]


@pytest.mark.parametrize("blocks", list(console_cases()))
def test_console_blocks(blocks, tmp_path):
    with Server() as server:
        path = f"{BIN_DIR}{os.pathsep}{os.environ['PATH']}"
        env = environment({"LINALGD_SERVER": server.address, "PATH": path})
        for block in blocks:
            assert block.startswith("$ "), block
            block = block.replace("127.0.0.1:50051", server.address)
            block = block.replace("127.0.0.1:9464", server.http_address)
            for command, expected in EXAMPLE.findall(block):
                done = subprocess.run(
                    ["bash", "-o", "pipefail", "-c", command],
                    cwd=tmp_path,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    text=True,
                    timeout=HANG_SECONDS,
                )
                assert done.stdout == expected, f"$ {command}\n{done.stderr}"
                # A command may fail only if the page shows what it says, as with 2>&1.
                assert done.returncode == 0 or expected, f"$ {command}\n{done.stderr}"


def test_the_tenants_page_makes_a_token_file_that_works_as_it_shows(tmp_path):
    def shell(command, **variables):
        env = environment({"PATH": f"{BIN_DIR}{os.pathsep}{os.environ['PATH']}", **variables})
        return subprocess.check_output(
            ["bash", "-c", command], cwd=tmp_path, env=env, text=True, timeout=HANG_SECONDS
        )

    for command, _ in EXAMPLE.findall(console_blocks("docs/tenants.md")[0]):
        shell(command)
    blocks = FENCED.findall((ROOT / "docs/tenants.md").read_text())
    screens = EXAMPLE.findall("".join(text for _, text in blocks if text.startswith("$ linalgctl")))
    assert len(screens) == 2
    with Server("--token-file", tmp_path / "tokens", "--store-bytes=2GiB") as server:
        for command, shown in screens:
            printed = shell(command, LINALGD_SERVER=server.address)
            assert printed.splitlines()[0].split() == shown.splitlines()[0].split()


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    source = ROOT / page
    text = re.sub(r"`[^`\n]*`", "", prose(source))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", text):
        file, _, anchor = link.partition("#")
        target = source.parent / file if file else source
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
