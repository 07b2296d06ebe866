"""The operations agree with SciPy and NumPy, and differ only where the docs say so."""

import inspect
import pickle

import ml_dtypes
import numpy as np
import pytest
import scipy.linalg

import linalgd
from python.tensors import assert_result, check
from support.checks import assert_same_bits, assert_solves
from support.random_cases import GENERATORS
from support.sdk import raises
from support.server import ROOT
from support.triangles import VARIANTS, poison_unused, variant_name, well_conditioned

LOWER = [[2, 0, 0], [1, 3, 0], [4, 5, 8]]


@pytest.mark.parametrize("variant", VARIANTS, ids=variant_name)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_solve_agrees_with_scipy(client, rng, dtype, variant):
    for n, columns in [(1, ()), (7, (3,)), (150, ()), (150, (40,))]:
        a = well_conditioned(rng, n, dtype)
        b = rng.normal(size=(n, *columns)).astype(dtype)
        expected = scipy.linalg.solve_triangular(a, b, **variant)
        poisoned = poison_unused(a, **variant)
        for form in (poisoned, linalgd.pack(poisoned, lower=variant["lower"]), client.put(a)):
            x = client.solve_triangular(form, b, **variant)
            assert_solves(a, b, x, **variant)
            np.testing.assert_allclose(x, expected, atol=200 * np.finfo(dtype).eps)


def test_solve_has_scipys_parameters_in_order():
    ours = list(inspect.signature(linalgd.Client.solve_triangular).parameters)[1:]
    theirs = list(inspect.signature(scipy.linalg.solve_triangular).parameters)
    assert ours[: len(theirs)] == theirs


@pytest.mark.parametrize("trans", [0, 1, 2, "N", "T", "C", False, True, np.int64(1), np.True_])
def test_every_spelling_of_trans(client, trans):
    a, b = np.array(LOWER, float), np.array([16.0, 21, 24])
    expected = scipy.linalg.solve_triangular(a, b, trans, True)
    np.testing.assert_allclose(client.solve_triangular(a, b, trans, True), expected)


@pytest.mark.parametrize(
    "keywords",
    [{"trans": 3}, {"trans": "X"}, {"trans": None}, {"trans": [1]}, {"lower": "U"}],
    ids=str,
)
def test_doubtful_flags_are_refused(client, keywords):
    with raises("BAD_ATTRIBUTE", next(iter(keywords))):
        client.solve_triangular(LOWER, [1, 2, 3], **keywords)


def test_integers_are_solved_in_float64_as_in_scipy(client):
    a, b = np.array(LOWER, np.int32), np.array([2, 7, 38])
    assert_same_bits(client.solve_triangular(a, b, lower=True), [1.0, 2.0, 3.0])
    assert_same_bits(client.solve_triangular(LOWER, [2, 7, 38], lower=True), [1.0, 2.0, 3.0])
    expected = scipy.linalg.solve_triangular(a, [0.5, 1, 1], lower=True)
    np.testing.assert_allclose(client.solve_triangular(a, [0.5, 1, 1], lower=True), expected)


def test_a_list_takes_the_other_operands_dtype(client):
    a, expected = np.array(LOWER, np.float32), np.array([1, 2, 3], np.float32)
    assert_same_bits(client.solve_triangular(a, [2, 7, 38], lower=True), expected)
    assert_same_bits(client.solve_triangular(client.put(a), [2, 7, 38.0], lower=True), expected)
    assert_same_bits(client.solve_triangular(LOWER, a @ expected, lower=True), expected)
    with raises("BAD_DTYPE", r"1e\+300 does not fit float32"):
        client.solve_triangular(a, [1e300, 0, 0])


@pytest.mark.parametrize("other", ["float64", "int32"])
def test_mixed_dtypes_are_refused(client, other):
    with raises("BAD_DTYPE", f"{other}.*float32|float32.*{other}"):
        client.solve_triangular(np.eye(2, dtype="float32"), np.ones(2, other))


def test_b_is_never_overwritten_and_x_is_writable(client):
    b = np.array([2.0, 7, 38])
    x = client.solve_triangular(LOWER, b, lower=True, overwrite_b=True)
    x += 1
    assert (b.tolist(), x.tolist()) == ([2, 7, 38], [2, 3, 4])


def test_check_finite(client):
    a = np.array([[1, np.inf], [0, 1]])
    for operands in [(a, [1, 1]), (client.put(a), [1, 1]), (np.eye(2), [np.nan, 1])]:
        with pytest.raises(ValueError, match="infs or NaNs"):
            client.solve_triangular(*operands, check_finite=True)
        assert not np.isfinite(client.solve_triangular(*operands)).all()


def test_a_zero_pivot_is_a_linalg_error(client):
    with pytest.raises(np.linalg.LinAlgError) as raised:
        client.solve_triangular([1, 1, 0], [1, 1])
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, linalgd.Error)
        assert (error.code, error.reason, error.index) == ("INVALID_ARGUMENT", "SINGULAR", 1)
        assert str(error).startswith("SINGULAR: ")
    unchecked = client.solve_triangular([1, 1, 0], [1, 1], check_singular=False)
    assert unchecked.tolist() == [-np.inf, np.inf]


def test_a_wrong_shape_is_a_value_error_but_no_linalg_error(client):
    with raises("BAD_SHAPE") as raised:
        client.solve_triangular(np.eye(3), np.ones(4))
    assert isinstance(raised.value, ValueError)
    assert not isinstance(raised.value, np.linalg.LinAlgError)


@pytest.mark.parametrize("op", ["argmin", "argmax"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8", "u2", "u8", ml_dtypes.bfloat16])
def test_extremes_agree_with_numpy(client, rng, op, dtype):
    x = rng.integers(0, 20, (4, 5, 33)).astype(dtype)
    if x.dtype.kind not in "iu":
        x[1, 2, [3, 9]] = np.nan
    check(client, op, x)
    for axis in (0, 1, -2, 2):
        assert_result(getattr(client, op)(x, axis, values=True), op, x, axis=axis, values=True)


def test_axis_none_flattens(client, rng):
    x = rng.normal(size=(6, 7))
    for operand, array in [(x, x), (x.T, x.T), (client.put(x), x), (5.0, np.array(5.0))]:
        assert_same_bits(client.argmin(operand, axis=None), np.argmin(array))
    assert_same_bits(client.argmin(client.put(x).id, axis=None), np.argmin(x))
    job = client.job()
    index, value = job.run(*job.argmax(job.transpose(x), axis=None, values=True))
    assert (index, value) == (np.argmax(x.T), x.max())


@pytest.mark.parametrize("index_dtype", ["uint16", np.int32, np.dtype("uint32"), int])
def test_index_dtype(client, index_dtype):
    indices = client.argmax([[1, 5, 2]], index_dtype=index_dtype)
    assert_same_bits(indices, np.array([1], index_dtype))


def test_call_reaches_any_operation(client):
    x = client.call("solve_triangular", np.array(LOWER, "f4"), [2, 7, 38], lower=np.True_)
    assert_same_bits(x, np.array([1, 2, 3], "f4"))
    index, value = client.call("argmin", [3, 1], index_dtype=np.int32, values=True, outputs=2)
    assert (index.dtype, index, value) == (np.int32, 1, 1)
    with raises("UNKNOWN_OP", "frobnicate"):
        client.call("frobnicate", [1])
    with raises("BAD_ATTRIBUTE", "colour"):
        client.call("argmin", [1], colour=[1, 2])
    with raises("BAD_ATTRIBUTE", "axis"):
        client.call("argmin", [1], axis=0.5)
    with raises("BAD_ATTRIBUTE", "64-bit"):
        client.argmin([1], axis=1 << 63)


def test_a_flag_and_the_integer_equal_to_it_are_not_confused(client):
    assert client.call("argmin", [[2, 1]], axis=1).tolist() == [1]
    with raises("BAD_ATTRIBUTE", "axis"):
        client.call("argmin", [[2, 1]], axis=True)


def test_info_describes_the_server(client):
    info = client.info()
    assert info.version == (ROOT / "VERSION").read_text().strip()
    assert [(device.name, device.up) for device in info.devices] == [("cpu", True)]
    assert info.limits["max_message_bytes"] == 16 << 20
    operations = {operation.name: operation for operation in info.operations}
    solve = operations["solve_triangular"]
    assert set(solve.support["cpu"]) == {"float32", "float64"}
    defaults = {attribute.name: attribute.default for attribute in solve.attributes}
    assert (defaults["lower"], defaults["check_singular"]) == (None, True)


def test_every_operation_of_the_server_is_a_method_with_its_keywords(client):
    for operation in client.info().operations:
        for owner in (linalgd.Client, linalgd.Job, linalgd.aio.Client, linalgd.aio.Job):
            parameters = inspect.signature(getattr(owner, operation.name)).parameters
            assert {attribute.name for attribute in operation.attributes} <= set(parameters)


def test_every_method_agrees_with_its_reference_in_every_dtype(blocking_client, rng):
    for operation in blocking_client.info().operations:
        for dtype in operation.support["cpu"]:
            case = GENERATORS[operation.name](rng, operation.name, dtype)
            check(blocking_client, case.op, *case.inputs, **case.attributes)
