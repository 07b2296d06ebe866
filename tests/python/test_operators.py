"""Python's operators on a job's values give what they give on NumPy's arrays."""

import gc
import operator
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

from support.checks import assert_same_bits
from support.sdk import bytes_received, raises

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge]
X = np.arange(60.0).reshape(3, 4, 5)


@pytest.fixture
def job(blocking_client):
    return blocking_client.job()


@pytest.mark.parametrize("op", [*ARITHMETIC, *COMPARISONS, operator.matmul])
def test_binary_operators_on_either_side(client, op):
    x, y = np.float32([[1, 2], [3, 4]]), np.float32([[3, 2], [0.5, 7]])
    job = client.job()
    others = [(y, y), (y.tolist(), y), (client.put(y), y), (job.input(y), y)]
    if op is not operator.matmul:
        others += [(2, 2), (1.5, 1.5), (np.float32(3), 3)]
    value = job.input(x)
    for other, plain in others:
        left, right = job.run(op(value, other), op(other, value))
        assert_allclose(left, op(x, plain), rtol=1e-6, strict=True)
        assert_allclose(right, op(plain, x), rtol=1e-6, strict=True)


def test_unary_operators_and_masks(job):
    x, mask = np.array([-2, 0, 3]), np.array([True, True, False])
    for formula in (
        lambda x: -x,
        lambda x: +x,
        lambda x: abs(x) ** 2,
        lambda x: ~(x < 0),
        lambda x: (x > -1) & mask,
        lambda x: mask & (x > -1),
        lambda x: ~mask | (x < 0) | False,
    ):
        assert_same_bits(job.run(formula(job.input(x))), formula(x))


def test_bitwise_operators_refuse_integers(job):
    x, mask = job.input([1, 2]), job.input([True, False])
    for misuse in (lambda: x & 2, lambda: 2 | x, lambda: ~x):
        with raises("BAD_DTYPE", "expected bool"):
            misuse()
    with raises("BAD_DTYPE"):
        job.run(mask & x)


def test_integers_are_divided_as_python_divides_them(job):
    x = np.array([7, -7], np.int32)
    for formula in (lambda v: v / 2, lambda v: v / 2.5, lambda v: 1 / v, lambda v: x[::-1] / v):
        assert_same_bits(job.run(formula(job.input(x))), formula(x))
    assert job.run(job.divide(x, 2)).tolist() == [3, -3]


def test_transposes(job):
    for x in (X, X[0]):
        for value in (job.input(x), job.input(x) + 0):
            assert_same_bits(job.run(value.T), x.T)
            assert_same_bits(job.run(value.mT), x.mT)


KEYS = [
    *(1, -1, np.int8(2), (), ..., None, (1, 2, 3), (0, -2), (..., 0), (-3, ..., -5), (..., 1, 2)),
    *np.s_[1:, :2, :-1, -2:, 1:99, 2:1, :],
    np.s_[:, 1:3, 0],
    np.s_[1, ..., :2],
    np.s_[:, None],
    np.s_[..., None],
    np.s_[None, 1, None, 1:, ..., None, 2],
    np.s_[..., None, :],
    np.s_[[2, 0, 2]],
    np.s_[1:, [[0], [3]], :2],
    np.s_[..., np.uint8([4, 0])],
    np.s_[[]],
]


def test_indexing(blocking_client):
    handle = blocking_client.put(X)
    for key in KEYS:
        job = blocking_client.job()
        for result in job.run(*(x[key] for x in (job.input(X), job.input(handle), -job.input(-X)))):
            assert_same_bits(result, X[key])


@pytest.mark.parametrize("key", np.s_[0:3:2, ::-1, [-1, 0], (..., slice(4, 0, -3))], ids=repr)
def test_some_keys_need_a_known_size(blocking_client, job, key):
    for source in (X, blocking_client.put(X)):
        assert_same_bits(job.run(job.input(source)[key]), X[key])
    with pytest.raises(IndexError, match="only the server knows"):
        (-job.input(X))[key]


def test_a_value_indexes_another(job):
    scores = job.input([4.0, 9.0, 1.0])
    assert_same_bits(job.run(job.input(X)[job.top_k(scores, 2)[0]]), X[[1, 0]])
    assert_same_bits(job.run(job.input(X)[:, job.argmin(scores)]), X[:, 2])


@pytest.mark.parametrize(
    "key", [1.5, "a", True, X > 0, (..., ...), ([0], [1]), (0, slice(None), [1])], ids=repr
)
def test_other_keys_are_refused(job, key):
    with pytest.raises(IndexError):
        job.input(X)[key]


def test_equality_and_hashing_are_by_identity(job):
    x, y = job.input(X), job.input(X)
    assert (x == x, x == y, x != y, len({x, y, x})) == (True, False, True, 2)


def test_what_needs_the_elements_is_refused(job):
    x, array = job.input(X), X.copy()
    for misuse in (bool, list, np.exp, lambda x: 0 < x < 1, array.__iadd__, array.__eq__):
        with pytest.raises(TypeError, match="job"):
            misuse(x)


def test_values_of_two_jobs_do_not_mix(blocking_client, job):
    with raises("BAD_REQUEST", "another job"):
        job.input(X) + -blocking_client.job().input(X)


def test_an_input_is_copied_and_sent_once(serve, connect):
    server, array = serve(), X.copy()
    job = connect(server).job()
    x = job.input(array)
    array[:] = 0
    assert_same_bits(job.run(x * x + x), X * X + X)
    assert bytes_received(server) == X.nbytes


def test_a_kept_handle_does_not_hold_its_job(blocking_client):
    job = blocking_client.job()
    kept, alive = job.keep(job.input(X) + 1), weakref.ref(job)
    job.run()
    del job
    gc.collect()
    assert alive() is None
    blocking_client.delete(kept)
    assert_same_bits(blocking_client.get(pickle.loads(pickle.dumps(kept))), X + 1)
