"""Jobs of many lengths whose answers are known. Their inputs are resident, their replies small."""

from typing import NamedTuple

import numpy as np

from bench.timing import WrongAnswer
from bench.workload import embeddings, is_close
from support.messages import job, step

# So that each input can be uploaded in one message.
SERVER_FLAGS = ("--device", "cpu", "--max-message-bytes", "128MiB")


class Known(NamedTuple):
    """A job that is ready for one tenant of one server."""

    name: str
    job: object
    expected: np.ndarray

    def is_right(self, answer):
        return answer.error is None and is_close(answer.arrays[0], self.expected)

    def check(self, answer):
        if answer.error is not None:
            raise WrongAnswer(f"{self.name}: {answer.reason}: {answer.error.message}")
        if not self.is_right(answer):
            raise WrongAnswer(f"{self.name}: linalgd gave a wrong answer")


class Recipe(NamedTuple):
    name: str
    inputs: dict[str, np.ndarray]
    steps: list[object]  # They make "answer".
    expected: np.ndarray

    def upload(self, stub):
        ids = {name: stub.put(array) for name, array in self.inputs.items()}
        return Known(self.name, job(ids, *self.steps, returns="answer"), self.expected)


def _normal(*shape, seed):
    return np.random.default_rng(seed).standard_normal(shape, "float32")


def _matrix(n, seed):
    """It keeps a vector's elements near 1, which suits an absolute tolerance."""
    return _normal(n, n, seed=seed) / n**0.5


def product(n):
    a, b, v = _matrix(n, 1), _matrix(n, 2), _normal(n, seed=3)
    steps = [step("matmul", "a b", "c"), step("matmul", "c v", "answer")]
    return Recipe(f"product of order {n}", {"a": a, "b": b, "v": v}, steps, a @ (b @ v))


def cholesky(n):
    noise, x = _matrix(n, 4), _normal(n, seed=5)
    a = noise + noise.T + 5 * np.eye(n, dtype="float32")  # The noise's eigenvalues are within 3.
    steps = [
        step("cholesky", "a", "factor", lower=True),
        step("cho_solve", "factor b", "answer", lower=True),
    ]
    return Recipe(f"cholesky of order {n}", {"a": a, "b": a @ x}, steps, x)


def svd(n):
    a = _matrix(n, 6)
    steps = [step("svd", "a", "u answer vh")]
    return Recipe(f"svd of order {n}", {"a": a}, steps, np.linalg.svd(a, compute_uv=False))


def search(queries, rows):
    """Each query is one of the points, so that point is its nearest."""
    points = embeddings(rows)
    chosen = np.random.default_rng(7).integers(rows, size=queries)
    inputs = {"queries": points[chosen], "points": points}
    steps = [step("nearest", "queries points", "answer distances")]
    return Recipe(f"search for {queries} in {rows:,} rows", inputs, steps, chosen[:, None])


def chain(layers, n):
    """Many steps, each of them short."""
    inputs = {"x0": _normal(n, n, seed=8), "w": np.linalg.qr(_matrix(n, 9)).Q}
    x, steps = inputs["x0"], []
    for k in range(layers):
        x = np.tanh(x @ inputs["w"])
        steps += [step("matmul", f"x{k} w", f"y{k}"), step("tanh", f"y{k}", f"x{k + 1}")]
    steps.append(step("sum", f"x{layers}", "answer"))
    return Recipe(f"chain of {len(steps)} steps", inputs, steps, x.sum(axis=-1))


def long_jobs():
    return [product(2400), cholesky(4000), svd(900), search(600, 50_000), chain(60, 512)]
