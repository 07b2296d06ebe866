"""A handle's owner never notices that the server lost its tensor. Both SDKs play this list."""

import numpy as np

from support.scenario import (
    Delete,
    ExpectMetric,
    ExpectResident,
    Failure,
    Id,
    Named,
    Preload,
    Put,
    RemoveOperation,
    Restart,
    Run,
    Serve,
    Step,
    Together,
)

HALF = [[0.5]]  # Solving with it doubles.
LARGE = np.eye(600) / 2  # It travels in chunks where a message is limited to 1 MiB.


def solve(a, b):
    return Step("solve_triangular", a, b, lower=False)


def doubled(x, times, matrix=HALF):
    for _ in range(times):
        x = solve(matrix, x)
    return x


def keep(**values):
    return Run(keeps=values)


def expect(operand, array):
    return Run([operand], gives=[array])


def jobs_done(count, **labels):
    return ExpectMetric("jobs_total", count, count, code="OK", **labels)


def same_job(matrix):
    b = np.arange(float(len(matrix)))
    return [
        Serve(["--max-message-bytes", "1MiB"]),
        Put("a", matrix),
        Restart(),
        expect(solve("a", b), 2 * b),
        jobs_done(1),
        jobs_done(1, op="solve_triangular"),
        ExpectResident(["a"]),
    ]


def solve_with_two_of_six(turn):
    first, second = turn % 6, turn * 5 // 6 % 6
    x = solve(f"a{second}", solve(f"a{first}", np.ones(100)))
    return expect(x, np.full(100, 0.5 ** (first + second)))


def misses_end(replicas):
    return [
        Serve(replicas=replicas),
        Put("a", HALF),
        *[expect(solve("a", [1.0]), [2.0])] * 40 * replicas,
        ExpectMetric("jobs_total", 1, 2 * replicas, code="NOT_FOUND"),
    ]


UPLOADS = {
    "the repair is the same job with the tensor inline and kept": same_job(np.eye(10) / 2),
    "the same in chunks": same_job(LARGE),
    "a bare id cannot be restored": [
        Serve(),
        Put("x", [1.0, 2.0]),
        Restart(),
        Run([Id("x")], fails=Failure("TENSOR_MISSING")),
        Run(["x", Id("x")], fails=Failure("TENSOR_MISSING")),
        expect("x", [1.0, 2.0]),
        expect(Id("x"), [1.0, 2.0]),
    ],
    "many callers cause one upload": [
        Serve(),
        Put("a", LARGE),
        Delete("a"),
        Together(24, [expect(solve("a", np.ones(600)), np.full(600, 2.0))] * 48),
        ExpectMetric("payload_bytes_total", 2 * LARGE.nbytes, 2.9 * LARGE.nbytes, direction="in"),
    ],
    "a failed repair frees the id for the next caller": [
        Serve(),
        Put("a", HALF),
        Delete("a"),
        Run([solve("a", np.ones(3))], fails=Failure("BAD_SHAPE", 0)),
        expect(solve("a", [1.0]), [2.0]),
    ],
    "the misses end among two replicas": misses_end(2),
    "the misses end among three replicas": misses_end(3),
}

RECIPES = {
    "a computed handle is recomputed in the callers job": [
        Serve(),
        Put("a", HALF),
        keep(x=doubled([1.0], 2, "a")),
        keep(y=doubled("x", 3, "a")),
        Restart(),
        expect(solve("a", "y"), [64.0]),
        jobs_done(1),
        jobs_done(1, op="chain"),
        expect(Id("y"), [32.0]),
    ],
    "a long chain of handles": [
        Serve(),
        Put("x", [1.0]),
        *[keep(x=doubled("x", 1))] * 16,
        Restart(),
        *[keep(x=doubled("x", 1))] * 95,
        Restart(),
        *[keep(x=doubled("x", 1))] * 89,
        Restart(),
        expect("x", [2.0**200]),
    ],
    "a recipe never uses what a name has come to mean": [
        Preload("a", HALF),
        Serve(),
        Named("a"),
        keep(x=solve("a", [1.0])),
        Restart(),
        expect("x", [2.0]),
        Preload("a", [[0.25]]),
        Restart(),
        expect(solve("a", [1.0]), [4.0]),
        Run(["x"], fails=Failure("TENSOR_MISSING")),
        Run([solve("a", "x")], fails=Failure("TENSOR_MISSING")),
    ],
}

ERRORS = {
    "an errors step is counted among the callers own": [
        Serve(),
        keep(x=doubled([1.0], 3)),
        Delete("x"),
        Run([solve([[0.0]], solve(HALF, "x"))], fails=Failure("SINGULAR", 1, "step 1 'solve_")),
        Run([solve(np.eye(2), "x")], fails=Failure("BAD_SHAPE", 0, "step 0 'solve_")),
    ],
    "an error ahead of the first use of a lost handle": [
        Serve(),
        keep(x=doubled([1.0], 3)),
        Delete("x"),
        Run([solve([[0.0]], [1.0]), doubled("x", 1)], fails=Failure("SINGULAR", 0, "step 0 ")),
    ],
    "an error inside a recipe is at none of the callers steps": [
        Serve(relayed=True),
        keep(x=Step("sqrt", doubled([2.0], 1))),
        Delete("x"),
        RemoveOperation("sqrt"),
        Run([doubled("x", 3)], fails=Failure("UNKNOWN_OP", None, "a handle's step 'SQRT': ")),
    ],
    "a recipe that needs a lost bare id": [
        Serve(),
        Put("a", HALF),
        keep(x=solve(Id("a"), [1.0])),
        Restart(),
        Run([doubled("x", 1)], fails=Failure("TENSOR_MISSING")),
        expect("a", HALF),
        expect(doubled("x", 1), [4.0]),
    ],
}

LIMITS = {
    "a store too small for its users": [
        Serve(["--store-bytes", "200KiB"]),
        *(Put(f"a{power}", np.eye(100) * 2**power) for power in range(6)),
        Together(6, list(map(solve_with_two_of_six, range(120)))),
        ExpectMetric("store_evictions_total", 7),
    ],
    "operands that never fit the store together": [
        Serve(["--store-bytes", "100KiB"]),
        Put("a", np.eye(100) * 2),
        Put("b", np.ones((100, 100))),
        *[expect(solve("a", "b"), np.full((100, 100), 0.5))] * 3,
    ],
    "recipes that together pass the step limit": [
        Serve(),
        *(Run(keeps={f"x{i}": doubled([float(i)], 16)}) for i in range(6)),
        Restart(),
        Run([f"x{i}" for i in range(6)], gives=[[i * 2.0**16] for i in range(6)]),
    ],
    "a recipe beside a job of the most steps": [
        Serve(),
        Put("a", HALF),
        keep(x=doubled([1.0], 10, "a")),
        Restart(),
        keep(y=doubled("x", 64)),
        expect("y", [2.0**74]),
    ],
    "a repair that would pass the limit on a jobs bytes": [
        Serve(["--max-job-bytes", "1MiB"]),
        keep(x=solve(np.eye(250) / 2, np.ones(250))),
        *[keep(x=solve(np.eye(250) / 2, "x"))] * 4,
        Restart(),
        expect(solve(np.eye(250), "x"), np.full(250, 32.0)),
    ],
    "more missing tensors than one error lists or one job keeps": [
        Serve(),
        Run(keeps={f"x{i}": [i] for i in range(200)}),
        Restart(),
        Run(
            [f"x{i}" for i in range(200)],
            gives=[[i] for i in range(200)],
            keeps={f"y{i}": f"x{i}" for i in range(100)},
        ),
    ],
}

SCENARIOS = UPLOADS | RECIPES | ERRORS | LIMITS
