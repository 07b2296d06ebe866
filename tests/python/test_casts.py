"""Casts agree with NumPy, ml_dtypes and en-dtypes wherever those round once."""

import en_dtypes
import ml_dtypes
import numpy as np
import pytest

import linalgd
from python.tensors import (
    RAW,
    assert_same_tensor,
    check,
    random_array,
    random_shape,
    to_operand,
)
from support.checks import assert_same_bits
from support.dtypes import DTYPES, FLOAT8S, FLOATS, INTEGERS, numpy_dtype
from support.references.cast import NIBBLES, ROUNDINGS
from support.references.expected import Computed, widened
from support.sdk import raises

pytestmark = pytest.mark.filterwarnings(
    "ignore:(overflow|invalid value) encountered:RuntimeWarning"
)

REALS = [dtype for dtype in DTYPES if not dtype.startswith("complex")]


def every_code(dtype):
    width = numpy_dtype(dtype).itemsize
    return np.arange(256**width).astype(f"u{width}").view(numpy_dtype(dtype))


def finite_values(codes):
    values = widened(codes)
    return np.unique(values[np.isfinite(values)])


def around_ties(values, dtype):
    """The values, the ties between them, and the neighbours of both in a wider dtype."""
    points = np.concatenate([values, values[:-1] / 2 + values[1:] / 2]).astype(dtype)
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])


def sample(rng, dtype):
    """Every code of a narrow dtype; random bits of every magnitude for a wide one."""
    if dtype == "bool":
        return np.array([False, True])
    if numpy_dtype(dtype).itemsize <= 2:
        return every_code(dtype)
    x = random_array(rng, dtype, 20_000)
    if dtype in INTEGERS:
        return x >> rng.integers(0, 8 * x.itemsize, x.shape).astype(dtype)
    scaled = rng.normal(size=20_000) * 2.0 ** rng.integers(-30, 70, 20_000)
    return np.concatenate([x, scaled.astype(dtype), np.array([np.inf, -np.inf, 0, -0.0], dtype)])


def assert_same_values(actual, expected, inputs):
    """For what a library's own `astype` gives, which the reference does not use."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    wrong = Computed(expected).wrong(actual)
    assert not wrong.any(), f"{actual[wrong][:5]} != {expected[wrong][:5]} for {inputs[wrong][:5]}"


@pytest.mark.parametrize("source", ["bool", *INTEGERS, *FLOATS, *FLOAT8S])
def test_to_numpys_floats(blocking_client, rng, source):
    x = sample(rng, source)
    # ml_dtypes widens exactly, and NumPy then rounds once.
    exact = x if source in INTEGERS else widened(x)
    for target in ("float16", "float32", "float64", "bool"):
        assert_same_values(blocking_client.cast(x, target), exact.astype(target), x)


# ml_dtypes rounds twice from anything that float32 cannot hold.
@pytest.mark.parametrize("source", ["int16", "uint8", "float16", "bfloat16", "float32", *FLOAT8S])
def test_to_ml_dtypes_floats(blocking_client, rng, source):
    for target in ("bfloat16", *FLOAT8S):
        x = sample(rng, source)
        if source == "float32":
            x = np.concatenate([x, around_ties(finite_values(every_code(target)), source)])
        expected = x.astype(np.float32).astype(numpy_dtype(target))
        assert_same_values(blocking_client.cast(x, numpy_dtype(target)), expected, x)


@pytest.mark.parametrize("target", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_each_mode_picks_its_neighbour_of_a_float64(blocking_client, target):
    values = finite_values(every_code(target))
    x = around_ties(values, "float64")
    for rounding in ROUNDINGS:
        check(blocking_client, "cast", x, dtype=target, rounding=rounding)


@pytest.mark.parametrize("target", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_saturation_clips_and_keeps_nan(blocking_client, rng, target):
    check(blocking_client, "cast", sample(rng, "float32"), dtype=target, saturate=True)


@pytest.mark.parametrize("source", FLOATS)
def test_floats_to_integers(blocking_client, rng, source):
    ties = (np.arange(-600, 600) / 2).astype(numpy_dtype(source))
    powers = (np.outer([1, -1], 2.0 ** np.arange(66))).ravel().astype(numpy_dtype(source))
    special = np.array([np.nan, np.inf, -np.inf]).astype(numpy_dtype(source))
    x = np.concatenate([rng.choice(sample(rng, source), 1000), ties, powers, special])
    for rounding in ROUNDINGS:
        for target in INTEGERS:
            check(blocking_client, "cast", x, dtype=target, rounding=rounding)
            check(blocking_client, "cast", x, dtype=target, rounding=rounding, saturate=False)


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_to_integers(blocking_client, rng, source):
    x = rng.choice(sample(rng, source), 2000)
    for target in INTEGERS:
        check(blocking_client, "cast", x, dtype=target)
        check(blocking_client, "cast", x, dtype=target, saturate=False)


def test_hifloat8_agrees_with_en_dtypes(blocking_client, rng):
    values = check(blocking_client, "cast", every_code("hifloat8"), dtype="float32")
    ties = around_ties(np.append(finite_values(values), 49152), "float32")
    for x in (ties, *(sample(rng, source) for source in ("float16", "bfloat16", "float32"))):
        check(blocking_client, "cast", x, dtype="hifloat8", rounding="nearest_away")


@pytest.mark.parametrize("name", NIBBLES)
def test_4_bit_floats_agree_except_that_nan_is_plus_zero(blocking_client, rng, name):
    values = check(blocking_client, "cast", every_code(name), dtype="float32")
    ties = around_ties(finite_values(values), "float32").repeat(2)
    for x in (ties, *(sample(rng, source) for source in ("float16", "bfloat16", "float32"))):
        check(blocking_client, "cast", x, dtype=name)


@pytest.mark.parametrize("dtype", [name for name in REALS if "64" not in name])
def test_a_round_trip_through_float64_changes_nothing(blocking_client, rng, dtype):
    for rounding in ("nearest_even", "nearest_away", "floor", "ceil", "trunc", "odd"):
        x = random_array(rng, dtype, random_shape(rng, least_rank=dtype.endswith("_x2")))
        job = blocking_client.job()
        back = job.run(job.cast(job.cast(to_operand(x), "float64"), dtype, rounding=rounding))
        if dtype in RAW:
            assert_same_tensor(back, x)
        else:
            assert_same_values(back, x, x)


def test_every_pair_of_real_dtypes(blocking_client):
    for source in REALS:
        job = blocking_client.job()
        ones = job.cast(np.ones((3, 4)), source)
        results = job.run(*(job.cast(job.cast(ones, target), "float32") for target in REALS))
        assert_same_bits(np.stack(results), np.ones((len(REALS), 3, 4), np.float32))


def test_every_spelling_of_a_dtype(client):
    for spellings in [
        ("float32", "f4", np.float32, np.dtype("float32")),
        ("bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)),
        ("int64", int),
    ]:
        assert {client.cast([1.0], dtype).dtype.name for dtype in spellings} == {spellings[0]}
    assert client.cast([1.0], en_dtypes.hifloat8) == linalgd.Tensor("hifloat8", (1,), b"\x08")


def test_bad_casts_are_refused(client):
    with raises("BAD_ATTRIBUTE", "rounding.*stochastic.*nearest_even"):
        client.cast([1.0], "int8", rounding="stochastic")
    for dtype in ("float7", None, str, ml_dtypes.float4_e2m1fn, "complex64"):
        with raises("BAD_ATTRIBUTE", "dtype"):
            client.cast([1.0], dtype)
    with raises("BAD_DTYPE", "complex64"):
        client.cast(np.ones(2, "complex64"), "float32")
    for odd in ([1.0, 2.0, 3.0], 1.0):
        with raises("BAD_SHAPE"):
            client.cast(odd, "float4_e2m1fn_x2")
