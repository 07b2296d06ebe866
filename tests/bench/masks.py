"""Searches that differ from caller to caller: by a mask, or by k."""

from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

import linalgd
from bench.clients import bare_client, compare_figure, write_calls
from bench.timing import Side, checked_turn, compare, take_turns, timed
from bench.workload import embeddings
from support.messages import one_step
from support.protos import pb
from support.server import Server

ALLOWED, K, QUERIES, CALLERS = 0.02, 10, 50, 64


def distances(queries, points):
    """Squared, between unit vectors."""
    return 2 - 2 * np.float64(queries) @ np.float64(points).T


def searching(name, search, corpus, mask):
    """`search(query)` gives one query's indices and scores."""
    queries, table = embeddings(QUERIES, seed=1), np.full((QUERIES, len(corpus)), np.inf)
    table[:, mask] = distances(queries, corpus[mask])
    best = np.sort(table[:, mask])[:, :K]

    def turn():
        seconds, answers = timed(lambda: [search(query) for query in queries[:, None]])
        return seconds / QUERIES, answers

    def is_right(answers):
        indices, scores = map(np.vstack, zip(*answers, strict=True))
        found = np.take_along_axis(table, indices, axis=1)
        distinct = np.diff(np.sort(indices)).all()
        return distinct and all(np.allclose(x, best, rtol=1e-5) for x in (found, scores))

    return Side(name, turn, is_right)


def fastest_faiss(corpus, mask, settings):
    import faiss

    settings["Faiss"] = faiss.__version__
    index = faiss.IndexFlatL2(corpus.shape[1])
    index.add(corpus)
    if mask is None:
        mask, parameters = np.ones(len(corpus), bool), None
    else:
        selector = faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))
        parameters = faiss.SearchParameters(sel=selector)

    def search(threads, query):
        faiss.omp_set_num_threads(threads)
        scores, indices = index.search(query, K, params=parameters)
        return indices, scores

    sides = [searching("Faiss", partial(search, threads), corpus, mask) for threads in (1, 2)]
    return min(sides * 3, key=partial(checked_turn, "a trial"))


def compare_masked(corpus, rounds, settings, make_peer=fastest_faiss):
    mask = np.random.default_rng(0).random(len(corpus)) < ALLOWED
    peer, rows = make_peer(corpus, mask, settings), []
    with Server("--device", "cpu") as server, linalgd.connect(server.address) as client:
        settings["linalgd's SIMD target"] = client.info().cpu_target
        points = client.put(corpus)
        for kind, operand in [("a resident", client.put(mask)), ("an inline", mask)]:
            search = partial(client.nearest, points=points, k=K, mask=operand)
            ours = searching("linalgd", search, corpus, mask)
            rows.append(compare(f"one query with {kind} mask", ours, peer, rounds, target=1))
    return rows


def compare_own_k(corpus, rounds, seconds=2):
    queries = embeddings(CALLERS, seed=1)
    scores = np.float32(np.sort(distances(queries, corpus))[:, :CALLERS])
    with Server("--device", "cpu") as server, TemporaryDirectory() as folder:
        with linalgd.connect(server.address) as client:
            points = client.put(corpus).id

        def callers(name, ks):
            frames, answers = [], []
            for at, k in enumerate(ks):
                job = one_step("nearest", [queries[at : at + 1], points], 2, k=k)
                frames.append(pb.StreamRequest(tag=at + 1, job=job))
                answers.append(scores[at, :k])
            calls = write_calls(folder, "/linalgd.v1.Linalg/ExecuteStream", frames, answers, True)
            return bare_client(name, server.address, calls, clients=CALLERS, seconds=seconds)

        work, peer = f"{CALLERS} callers, each with its own k", f"linalgd, all with k = {K}"
        sides = [callers("linalgd", range(1, CALLERS + 1)), callers(peer, [K] * CALLERS)]
        return compare_figure("per_job", work, peer, *take_turns(work, sides, rounds), target=0.8)
