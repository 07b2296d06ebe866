"""Appends: their ids, their answers, and what they cost the store and a card."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.ascend import AscendServer, stand_in
from support.checks import (
    assert_error,
    assert_same_bits,
    metric_sum,
    refusal,
    wait_for_idle,
    wait_for_metrics,
)
from support.dtypes import DTYPES, numpy_dtype
from support.ids import append_id, plain_id
from support.matrices import positive_definite
from support.messages import KIB, MIB, append_job, job, one_step, solve_job, step, to_array
from support.stub import Stub
from support.triangles import pack

X = np.arange(30, dtype="float32").reshape(10, 3)


@pytest.mark.every_device
def test_the_id_depends_on_the_base_and_not_on_how_the_rest_arrived(stub):
    base, expected = stub.put(X[:4]), append_id(X, 4)
    assert base == plain_id(X[:4])
    one_by_one = base
    for row in X[4:]:
        one_by_one = stub.append(one_by_one, row[None])
    assert one_by_one == expected
    for parts in ([base, X[4:]], [X[:4], X[4:]], [base, X[4:5], stub.put(X[5:])]):
        stub.delete(expected)
        assert stub.append(*parts) == expected
        assert_same_bits(stub.get(expected), X)
    assert stub.append(X[:5], X[5:]) == append_id(X, 5) != expected


@pytest.mark.every_device
def test_appends_in_one_job_build_on_each_other(stub):
    steps = [
        step("negative", "minus", "rows"),
        step("concatenate", "base rows", "child", append=True),
        step("concatenate", "child more", "grandchild", append=True),
        step("sum", "grandchild", "total", axis=0),
    ]
    inputs = {"base": stub.put(X[:4] + 1), "minus": -X[4:7] - 1, "more": X[7:] + 1}
    for keeps, rows in [("grandchild", [10]), ("child grandchild", [7, 10])]:
        result = stub.Execute(job(inputs, *steps, keeps=keeps, returns="total grandchild"))
        assert [kept.id for kept in result.kept] == [append_id(X[:n] + 1, 4) for n in rows]
        assert_same_bits(to_array(result.tensors[0]), (X + 1).sum(0))
        assert_same_bits(to_array(result.tensors[1]), X + 1)


def test_a_plain_concatenate_keeps_the_usual_id(stub):
    inputs = {"parent": stub.append(X[:4], X[4:6]), "rows": X[6:]}
    request = job(inputs, step("concatenate", "parent rows", "x"), keeps="x")
    assert stub.Execute(request).kept[0].id == plain_id(X)


@pytest.mark.parametrize("name", DTYPES)
def test_every_dtype(stub, rng, name):
    dtype = numpy_dtype(name)
    x = rng.integers(2, size=12 * dtype.itemsize, dtype="uint8").view(dtype).reshape(3, 2, 2)
    child = stub.append(stub.put(x[:1]), x[1:])
    assert child == append_id(x, 1)
    assert_same_bits(stub.get(child), x)


@pytest.mark.parametrize(
    ("x", "base_rows"),
    [(X, 0), (X, 10), (X[:0], 0), (X[:, :0], 4)],
    ids=["to nothing", "of nothing", "nothing to nothing", "of empty rows"],
)
def test_empty_parts(disk, x, base_rows):
    child = disk.append(disk.put(x[:base_rows], durable=True), x[base_rows:], durable=True)
    assert child == append_id(x, base_rows)
    assert disk.append(child, x[:0], durable=True) == child
    disk.empty_memory()
    assert_same_bits(disk.get(child), x)


def test_bad_appends_leave_the_parent_as_it_was(stub):
    parent = stub.append(X[:4], X[4:6])
    sideways = one_step("concatenate", [parent, X[:6]], axis=1, append=True)
    assert_error(refusal(stub.Execute, sideways), "BAD_ATTRIBUTE", "axis")
    assert_error(refusal(stub.append, parent, X[:, :2]), "BAD_SHAPE")
    assert_error(refusal(stub.append, parent, X[0]), "BAD_SHAPE")
    assert_error(refusal(stub.append, parent, np.float64(X)), "BAD_DTYPE")

    failing = append_job(parent, -X[6:])
    failing.MergeFrom(solve_job([0.0], [1.0], lower=True))
    assert_error(refusal(stub.Execute, failing), "SINGULAR")
    assert append_id(np.vstack([X[:6], -X[6:]]), 4) not in stub.resident_ids()
    assert_same_bits(stub.get(stub.append(parent, X[6:])), X)


@pytest.mark.every_device
def test_rival_appends_to_one_parent_are_all_right(stub, rng):
    x = rng.standard_normal((400, 8), "float32")
    parent = stub.append(x[:399], x[399:])  # Its block has room for any of them in place.
    tails = rng.standard_normal((16, 2, 8), "float32")
    with ThreadPoolExecutor(len(tails)) as pool:
        children = list(pool.map(lambda tail: stub.append(parent, tail), tails))
    for child, tail in zip(children, tails, strict=True):
        assert_same_bits(stub.get(child), np.vstack([x, tail]))
    assert_same_bits(stub.get(parent), x)


@pytest.mark.every_device
def test_each_version_is_searched_as_itself(stub):
    points = np.float32(np.arange(40)[:, None] * [1, 2, 3, 4])
    versions = [stub.put(points[:32])]
    for at in range(32, 40):
        versions.append(stub.append(versions[-1], points[at : at + 1]))
        for rows, version in enumerate(versions, 32):
            indices, _ = stub.run(one_step("nearest", [points[-1:], version], 2))
            assert indices.tolist() == [[rows - 1]]


def grow_factor(stub, factor, column, lower):
    growth = step("cholesky_append", "factor column", "grown", lower=lower)
    return stub.Execute(job({"factor": factor, "column": column}, growth, keeps="grown")).kept[0].id


def test_a_packed_upper_factor_grows_by_appends(stub, rng):
    a = positive_definite(rng, 12)
    expected = pack(np.linalg.cholesky(a).T, lower=False)
    base = expected[:36]  # Of order 8.
    factor = stub.put(base)
    for n in range(8, 12):
        factor = grow_factor(stub, factor, a[n, : n + 1], lower=False)
    found = stub.get(factor)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert factor == append_id(found, len(base)) == stub.append(base, found[len(base) :])
    assert_error(refusal(grow_factor, stub, factor, np.zeros(13), False), "NOT_POSITIVE_DEFINITE")


def test_other_factors_grow_into_plain_tensors(stub):
    for factor, lower in [(np.array([2.0]), True), (np.array([[2.0]]), False)]:
        grown = grow_factor(stub, stub.put(factor), [2.0, 10], lower)
        assert grown == plain_id(stub.get(grown))


def test_a_zero_that_is_appended_to_a_checked_diagonal_is_found(stub):
    small = stub.append([2.0], [1.0, 4])
    assert stub.run(solve_job(small, [4.0, 8], lower=False))[0].tolist() == [1, 2]
    large = stub.append(small, [1.0, 1, 0])
    assert refusal(stub.run, solve_job(large, np.ones(3), lower=False)).index == 2


def test_versions_share_their_bytes_and_give_them_all_back(serve, rng):
    server, stub = serve()
    x = rng.standard_normal((2700, 256), "float32")
    versions = {2000: stub.put(x[:2000])}
    for rows in range(2007, len(x) + 1, 7):  # Past the room of the first block.
        versions[rows] = stub.append(versions[rows - 7], x[rows - 7 : rows])
    wait_for_idle(server)
    overhead = metric_sum(server, "store_bytes") - x.nbytes
    assert 0 <= overhead <= x.nbytes / 4 + KIB * len(versions)
    assert metric_sum(server, "store_evictions_total") == 0
    for rows in (2000, 2007, 2350, 2700):
        assert_same_bits(stub.get(versions[rows]), x[:rows])
        stub.delete(versions.pop(rows))
    assert_same_bits(stub.get(versions[2693]), x[:2693])
    stub.empty_memory()
    wait_for_metrics(server, store_bytes=0)


def test_growth_ends_with_too_large_and_keeps_within_the_store(serve):
    server, stub = serve("--store-bytes", "1MiB")
    rows = np.ones((100, KIB), "int8")
    newest = stub.put(rows)
    for _ in range(3):
        wait_for_idle(server)
        newest = stub.append(newest, rows)
        assert metric_sum(server, "store_bytes") <= MIB
    assert_error(refusal(stub.append, newest, np.tile(rows, (7, 1))), "TOO_LARGE", "--store-bytes")
    assert_same_bits(stub.get(newest), np.tile(rows, (4, 1)))


def bytes_copied_since(trace, seconds):
    """Between host and card, by the stand-in's trace, whose clock is `time.monotonic`."""
    header, *lines = (line.split() for line in trace.read_text().splitlines())
    tasks = [dict(zip(header, line, strict=True)) for line in lines]
    copies = [task for task in tasks if task["task"] == "copy"]
    return sum(int(copy["bytes"]) for copy in copies if int(copy["begin_us"]) > seconds * 1e6)


def test_only_the_new_rows_are_copied_to_a_card(rng, tmp_path):
    points, trace = rng.standard_normal((4100, 32), "float32"), tmp_path / "trace"
    with AscendServer(env=stand_in(devices=1, trace=trace)) as server, Stub(server.address) as stub:

        def assert_found(version, row):
            result = stub.Execute(one_step("nearest", [points[row : row + 1], version], 2))
            assert result.report.device == "ascend:0"
            assert to_array(result.tensors[0]).tolist() == [[row]]

        newest = stub.put(points[:4096])
        assert_found(newest, 7)
        start = time.monotonic()
        for row in range(4096, 4100):
            newest = stub.append(newest, points[row : row + 1])
            assert_found(newest, row)
        assert_same_bits(stub.get(newest), points)
    assert points[4096:].nbytes <= bytes_copied_since(trace, start) < points.nbytes / 8
