"""Casts agree with NumPy, ml_dtypes and en-dtypes wherever those round once."""

import en_dtypes
import ml_dtypes
import numpy as np
import pytest

import linalgd
from python.helpers import raises
from python.tensors import (
    DTYPES,
    FLOAT8S,
    FLOATS,
    INTEGERS,
    RAW,
    assert_same_values,
    from_bits,
    numpy_dtype,
    random_array,
    random_shape,
    widened,
)
from support.checks import assert_same_bits

pytestmark = pytest.mark.filterwarnings(
    "ignore:(overflow|invalid value) encountered:RuntimeWarning"
)

REALS = [dtype for dtype in DTYPES if not dtype.startswith("complex")]
BYTES = np.arange(256, dtype=np.uint8)


def every_code(dtype):
    width = numpy_dtype(dtype).itemsize
    return from_bits(dtype, np.arange(256**width).astype(f"u{width}"))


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


def nibbles(tensor):
    packed = np.frombuffer(tensor.data, np.uint8)
    return np.stack([packed & 15, packed >> 4], axis=-1).ravel()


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
    x = x[abs(x) <= values[-1]]
    below, above = values[np.searchsorted(values, x, "right") - 1], values[values.searchsorted(x)]
    inward, outward = np.where(x < 0, above, below), np.where(x < 0, below, above)
    inward_codes = inward.astype(numpy_dtype(target))
    inward_is_odd = inward_codes.view(f"u{inward_codes.itemsize}") % 2 == 1
    past_tie = abs(x) - abs(inward / 2 + outward / 2)
    for rounding, expected in {
        "floor": below,
        "ceil": above,
        "trunc": inward,
        "odd": np.where(inward_is_odd, inward, outward),
        "nearest_away": np.where(past_tie >= 0, outward, inward),
        "nearest_even": np.where((past_tie > 0) | (past_tie == 0) & inward_is_odd, outward, inward),
    }.items():
        signed = np.copysign(expected, x).astype(numpy_dtype(target))
        assert_same_values(blocking_client.cast(x, target, rounding=rounding), signed, x)


@pytest.mark.parametrize("target", ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_saturation_clips_and_keeps_nan(blocking_client, rng, target):
    x, most = sample(rng, "float32"), float(ml_dtypes.finfo(numpy_dtype(target)).max)
    expected = np.clip(x, -most, most).astype(numpy_dtype(target))
    assert_same_values(blocking_client.cast(x, target, saturate=True), expected, x)


@pytest.mark.parametrize("source", FLOATS)
def test_floats_to_integers(blocking_client, rng, source):
    ties = (np.arange(-600, 600) / 2).astype(numpy_dtype(source))
    powers = (np.outer([1, -1], 2.0 ** np.arange(66))).ravel().astype(numpy_dtype(source))
    special = np.array([np.nan, np.inf, -np.inf]).astype(numpy_dtype(source))
    x = np.concatenate([rng.choice(sample(rng, source), 1000), ties, powers, special])
    modes = {"nearest_even": np.rint, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
    for rounding, to_whole in modes.items():
        # As Python's integers, which hold any float exactly.
        whole = np.nan_to_num(to_whole(widened(x)))
        whole = np.array([int(number) for number in whole], object)
        for target in INTEGERS:
            limits = np.iinfo(target)
            saturated = np.clip(whole, limits.min, limits.max).astype(target)
            low_bits = (whole % 2**64).astype(np.uint64).astype(target)
            job = blocking_client.job()
            default, wrapped = job.run(
                job.cast(x, target, rounding=rounding),
                job.cast(x, target, rounding=rounding, saturate=False),
            )
            assert_same_values(default, saturated, x)
            assert_same_values(wrapped, np.where(np.isinf(widened(x)), saturated, low_bits), x)


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_to_integers(blocking_client, rng, source):
    x = rng.choice(sample(rng, source), 2000)
    for target in INTEGERS:
        limits = np.iinfo(target)
        saturated = np.clip(x.astype(object), limits.min, limits.max).astype(target)
        assert_same_bits(blocking_client.cast(x, target), saturated)
        assert_same_bits(blocking_client.cast(x, target, saturate=False), x.astype(target))


def test_hifloat8_agrees_with_en_dtypes(blocking_client, rng):
    values = BYTES.view(en_dtypes.hifloat8).astype(np.float32)
    assert_same_values(blocking_client.cast(from_bits("hifloat8", BYTES), "float32"), values)
    ties = around_ties(np.append(finite_values(values), 49152), "float32")
    for x in (ties, *(sample(rng, source) for source in ("float16", "bfloat16", "float32"))):
        result = blocking_client.cast(x, "hifloat8", rounding="nearest_away")
        expected = x.astype(np.float32).astype(en_dtypes.hifloat8).view(np.uint8)
        assert_same_values(np.frombuffer(result.data, np.uint8), expected, x)


@pytest.mark.parametrize(
    ("name", "unpacked"),
    [("float4_e2m1fn_x2", ml_dtypes.float4_e2m1fn), ("float4_e1m2_x2", en_dtypes.float4_e1m2)],
)
def test_4_bit_floats_agree_except_that_nan_is_plus_zero(blocking_client, rng, name, unpacked):
    values = nibbles(from_bits(name, BYTES)).view(unpacked).astype(np.float32)
    assert_same_bits(blocking_client.cast(from_bits(name, BYTES), "float32"), values)
    ties = around_ties(finite_values(values), "float32").repeat(2)
    for x in (ties, *(sample(rng, source) for source in ("float16", "bfloat16", "float32"))):
        codes = x.astype(np.float32).astype(unpacked).view(np.uint8)
        expected = np.where(np.isnan(widened(x)), np.uint8(0), codes)
        assert_same_values(nibbles(blocking_client.cast(x, name)), expected, x)


@pytest.mark.parametrize("dtype", [name for name in REALS if "64" not in name])
def test_a_round_trip_through_float64_changes_nothing(blocking_client, rng, dtype):
    for rounding in ("nearest_even", "nearest_away", "floor", "ceil", "trunc", "odd"):
        x = random_array(rng, dtype, random_shape(rng, least_rank=dtype.endswith("_x2")))
        job = blocking_client.job()
        back = job.run(job.cast(job.cast(x, "float64"), dtype, rounding=rounding))
        if dtype in RAW:
            assert back == x
        else:
            assert_same_values(back, x)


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
