"""Searches a corpus that grows, has deletions and outlasts the server, from several processes.

The vectors are one durable tensor, so the server needs --data-dir. A small file, the catalog, has
that tensor's id and each row's text. One program at a time may change the corpus.
"""

import argparse
import json
import multiprocessing
import re
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import linalgd

DIMENSIONS = 1024


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Counts hashed runs of four letters, which match spelling. Put a sentence encoder here."""
    vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            for start in range(len(word) - 1):
                vector[zlib.crc32(f"<{word}>"[start : start + 4].encode()) % DIMENSIONS] += 1
    return vectors


class Catalog(NamedTuple):
    vectors: str  # An id, or empty while there is no corpus.
    texts: list[str | None]  # None for a deleted row.
    version: int = 0


class Corpus:
    def __init__(self, client: linalgd.Client, path: Path) -> None:
        self._client, self._path = client, path

    def add(self, texts: Sequence[str]) -> None:
        """Sends, hashes and writes only the new rows."""
        old = self._read()
        if old.vectors:
            vectors = self._client.append(old.vectors, embed(texts), durable=True)
        else:
            vectors = self._client.put(embed(texts), durable=True)
        self._replace(old, Catalog(vectors.id, [*old.texts, *texts]))

    def remove(self, unwanted: Sequence[str]) -> None:
        """Leaves the vectors as they are. Searches mask these rows from now on."""
        old = self._read()
        self._replace(old, old._replace(texts=[None if t in unwanted else t for t in old.texts]))

    def compact(self) -> None:
        """Gives back the room of the deleted rows."""
        old = self._read()
        if None in old.texts:
            rows = np.flatnonzero([text is not None for text in old.texts])
            job = self._client.job()
            vectors = job.keep(job.take(old.vectors, rows), durable=True)
            job.run()
            self._replace(old, Catalog(vectors.id, [old.texts[row] for row in rows]))

    def search(self, question: str) -> str | None:
        """The text most like the question, or None if there are no texts."""
        while True:
            catalog = self._read()
            mask = np.array([text is not None for text in catalog.texts])
            if not mask.any():
                return None
            try:
                rows, _ = self._client.nearest(
                    embed([question]), catalog.vectors, metric="cosine", mask=mask
                )
            except linalgd.Error as error:
                # A writer may have replaced the vectors since the catalog was read.
                if error.reason != "TENSOR_MISSING" or self._read() == catalog:
                    raise
            else:
                return catalog.texts[int(rows[0, 0])]

    def _read(self) -> Catalog:
        if not self._path.exists():
            return Catalog("", [])
        return Catalog(**json.loads(self._path.read_text()))

    def _replace(self, old: Catalog, new: Catalog) -> None:
        """In this order, the catalog names a durable tensor whenever this program is stopped."""
        draft = self._path.with_suffix(".draft")
        draft.write_text(json.dumps(new._replace(version=old.version + 1)._asdict()))
        draft.replace(self._path)
        if old.vectors not in ("", new.vectors):
            self._client.delete(old.vectors, durable=True)


worker_corpus: Corpus


def start_worker(corpus: Corpus) -> None:
    """Each worker has a copy of the client, which makes its own connection."""
    global worker_corpus
    worker_corpus = corpus


def answer(question: str) -> str:
    return worker_corpus.search(question) or "The corpus is empty."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "command",
        choices=["add", "remove", "compact", "ask"],
        help="all but compact read standard input, with a text or a question on each line",
    )
    parser.add_argument("--server", default="127.0.0.1:50051", help="the server's gRPC address")
    parser.add_argument("--catalog", type=Path, default="catalog.json", help="made if absent")
    parser.add_argument("--workers", type=int, default=3, help="processes that answer questions")
    options = parser.parse_args()

    lines = filter(None, map(str.strip, sys.stdin))
    with linalgd.connect(options.server) as client:
        corpus = Corpus(client, options.catalog)
        if options.command == "add":
            corpus.add(list(lines))
        elif options.command == "remove":
            corpus.remove(list(lines))
        elif options.command == "compact":
            corpus.compact()
        else:
            context = multiprocessing.get_context("spawn")
            with context.Pool(options.workers, start_worker, [corpus]) as pool:
                for text in pool.imap(answer, lines):
                    print(text, flush=True)


if __name__ == "__main__":
    main()
