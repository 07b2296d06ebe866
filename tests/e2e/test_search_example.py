"""client/examples/search.py agrees with SciPy as its corpus changes, and with docs/examples.md."""

import json
import os
import re
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy.spatial.distance import cdist

import linalgd
from support.checks import metric_sum
from support.server import HANG_SECONDS, ROOT, environment

PROGRAM = ROOT / "client/examples/search.py"
FACTS = (PROGRAM.parent / "data/facts.txt").read_text().splitlines()
example = SimpleNamespace(**runpy.run_path(PROGRAM))


def distances(questions, texts):
    return cdist(example.embed(questions), example.embed(texts), "cosine")


@pytest.fixture
def corpus(disk_server, disk, tmp_path):
    with linalgd.connect(disk_server.address) as client:
        yield example.Corpus(client, tmp_path / "catalog.json")


def test_the_documented_commands(serve, folder, tmp_path):
    page = (ROOT / "docs/examples.md").read_text()
    blocks = re.findall(r"```sh\n([^`]*search\.py[^`]*)```\n\n```text\n([^`]*)```", page)
    assert len(blocks) == 2
    server, _ = serve(*folder.flags)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (tmp_path / "client").symlink_to(ROOT / "client")
    for commands, expected in blocks:
        script = commands.replace("search.py", f"search.py --server {server.address}")
        done = subprocess.run(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=environment({"PATH": path}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=4 * HANG_SECONDS,
        )
        assert (done.returncode, done.stdout) == (0, expected), done.stderr
        server.restart()


def test_workers_follow_the_corpus_across_restarts(serve, folder, tmp_path):
    server, _ = serve(*folder.flags)
    catalog = tmp_path / "catalog.json"
    command = [sys.executable, PROGRAM, "ask", "--server", server.address, "--catalog", catalog]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with linalgd.connect(server.address) as client, subprocess.Popen(command, **pipes) as workers:

        def assert_answers_from(texts):
            print(*FACTS, sep="\n", file=workers.stdin)
            found = [workers.stdout.readline().strip() for _ in FACTS]
            assert set(found) <= set(texts)
            # By distance, since two texts may tie.
            least = distances(FACTS, texts).min(1)
            assert distances(FACTS, found).diagonal() == pytest.approx(least, abs=1e-6)

        corpus = example.Corpus(client, catalog)
        corpus.add(FACTS[:12])
        assert_answers_from(FACTS[:12])
        corpus.add(FACTS[12:])
        corpus.remove(FACTS[::3])
        live = [fact for fact in FACTS if fact not in FACTS[::3]]
        server.restart()
        assert_answers_from(live)
        assert metric_sum(server, "data_loads_total") > 0
        corpus.compact()
        assert_answers_from(live)
        workers.stdin.close()
        assert workers.wait(HANG_SECONDS) == 0
    vectors = json.loads(catalog.read_text())["vectors"]
    folder.assert_holds_only([vectors])
    assert folder.read_piece(vectors)[1].shape == (len(live), example.DIMENSIONS)


def test_a_search_is_right_while_the_corpus_is_rewritten(corpus):
    def rewrite():
        for fact in FACTS[1:]:
            corpus.add([fact])
            corpus.remove([fact])
            corpus.compact()

    corpus.add(FACTS[:1])
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(rewrite)
        while not writer.done():
            assert corpus.search("Why do bees dance?") == FACTS[0]
        writer.result()
    assert corpus.search(FACTS[-1]) == FACTS[0]


def test_an_empty_corpus(corpus):
    assert corpus.search("anything") is None
    corpus.add(FACTS[:2])
    corpus.remove(FACTS[:2])
    corpus.compact()
    assert corpus.search("anything") is None
    corpus.add(FACTS[2:4])
    assert corpus.search("Can penguins fly?") == FACTS[2]
