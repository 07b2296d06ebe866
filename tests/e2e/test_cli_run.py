"""`linalgctl run` with the tensor operations: text, bare numbers, masks and mistakes."""

import numpy as np
import pytest

from support.checks import assert_mentions, assert_same_bits

FILES = {
    "x": "1 2 4\n10 20 40\n",
    "row": "1 2 3\n",
    "other": "7 8 9\n",
    "short": "10 20\n",
    "mask": "1 0 1\n",
    "halves": "2.5 3.5 -2.5\n",
    "divisors": "7 0 3\n",
    "covariance": "4 2\n2 17\n",
    "indefinite": "1 2\n2 1\n",
    "factor": "2 1 4\n",
    "b": "8 36\n",
    "points": "0 0\n4 3\n2 16\n",
    "exchanged": "0 2\n4 1\n",
    "singular": "1 2\n2 4\n",
    "scales": "4 0\n0 1\n",
    "pivots": "1 1\n",
    "column": "2 5 11\n",
}

# What each command prints, with "|" for a line's end.
RESULTS = {
    "add x row": "2 4 7|11 22 43",
    "subtract row 8": "-7|-6|-5",
    "subtract 8 row": "7|6|5",
    "multiply row -2": "-2|-4|-6",
    "multiply -0.5 row": "-0.5|-1|-1.5",
    "divide row 1e1": "0.1|0.2|0.3",
    "divide 5 3 --dtype float32": "1.6666666",
    "divide 5 3 reciprocal=true --dtype float32": "1.6666667",
    "divide -7 2 --dtype int32": "-3",
    "divide 1 0": "inf",
    "add 127 1 --dtype int8": "-128",
    "add 18446744073709551614 1 --dtype uint64": "18446744073709551615",
    "minimum row 2": "1|2|2",
    "maximum short row pair=true": "10|20|3",
    "fill 7 shape=2,3": "7 7 7|7 7 7",
    "fill 7 shape=[0]": "",
    "masked_fill x mask 9": "9 2 9|9 20 9",
    "masked_fill row mask other mode=zero --dtype int16": "7|0|9",
    "broadcast_lane x lane=highest": "4 4 4|40 40 40",
    "interleave row other": "1|7|2||8|3|9",
    "deinterleave row other": "1|3|8||2|7|9",
    "slice x axis=-1 start=1 stop=3": "2 4|20 40",
    "update_slice row short start=1": "1|10|20",
    "reshape x shape=-1,2": "1 2|4 10|20 40",
    "transpose x": "1 10|2 20|4 40",
    "transpose x axes=0,1": "1 2 4|10 20 40",
    "cast halves dtype=int8": "2|4|-2",
    "cast halves dtype=int8 rounding=nearest_away": "3|4|-3",
    "cast 257 dtype=uint8": "255",
    "cast 257 dtype=uint8 saturate=false": "1",
    "cast 65520 dtype=float16": "inf",
    "cast 65520 dtype=float16 saturate=true": "65504",
    "count_ones other --dtype uint8": "3|1|2",
    "count_zeros 240 --dtype int64": "60",
    "leading_zeros 240 --dtype int16": "8",
    "sign_run -2 --dtype int32": "30",
    "first_one 0 --dtype uint8": "-1",
    "first_zero 7 --dtype uint8": "3",
    "division_magic 7 --dtype uint32": "613566757||3",
    "cholesky covariance lower=true": "2 0|1 4",
    "cholesky covariance lower=false packed=true": "2|1|4",
    "cho_solve factor b lower=true": "1|2",
    "matmul x row": "17|170",
    "matmul x x trans_b=true": "21 210|210 2100",
    "diagonal covariance": "4|17",
    "diagonal factor lower=true": "2|4",
    "nearest covariance points k=2 --dtype float32": "1 0|2 1||1 20|1 200",
    "sum x": "7|70",
    "sum x axis=0": "11|22|44",
    "sqrt 6.25": "2.5",
    "log 1": "0",
    "masked_fill row mask -inf": "-inf|2|-inf",
    "multiply row -.5": "-0.5|-1|-1.5",
    "count_ones 255": "8",
    "nearest short points": "2||80",
    "nearest covariance points mask k=3": "0 2 -1|2 0 -1||20 200 inf|1 293 inf",
    "cdist covariance points": "20 1 200|293 200 1",
    "solve exchanged b": "8|4",
    "inv exchanged": "-0.125 0.25|0.5 0",
    "slogdet singular": "0||-inf",
    "lu_factor exchanged": "4 1|0 2||1|1",
    "lu_solve scales pivots b": "9|8",
    "lstsq scales b": "2|36||2||4|1",
    "lstsq scales b rcond=0.5": "2|0||1||4|1",
    "lstsq scales b rcond=0": "2|36||2||4|1",
    "qr scales mode=r": "4 0|0 1",
    "eigh scales lower=true vectors=false": "1|4",
    "svd scales vectors=false": "4|1",
    "cholesky_append factor column lower=true": "2|1|1|4|1|3",
    "eye n=2": "1 0|0 1",
    "eye n=1 dtype=int8": "1",
    "concatenate row short other": "1|2|3|10|20|7|8|9",
    "concatenate x x axis=1": "1 2 4 1 2 4|10 20 40 10 20 40",
    "take other pivots": "8|8",
    "where mask row 0": "1|0|3",
    "power row 2": "1|4|9",
    "abs halves": "2.5|3.5|2.5",
    "top_k halves k=2": "1|0||3.5|2.5",
    "max x axis=0 keepdims=true": "10 20 40",
    "mean row": "2",
    "update_slice x other start=1": "1 2 4|7 8 9",
}

# What each command's error must name.
MISTAKES = {
    "add row short": ["BAD_SHAPE", "[3]", "[2]"],
    "add row": ["BAD_REQUEST", 1, 2],
    "add single.npy bytes.npy": ["BAD_DTYPE", "float32", "int8"],
    "add bytes.npy 300": [300, "int8"],
    "add bytes.npy 1.5": [1.5, "int8"],
    "add single.npy 1e39": ["1e39", "float32"],
    "add row -1 --dtype uint8": [-1, "uint8"],
    "add row 1x": ["1x"],
    "divide row divisors --dtype int32": ["DIVIDE_BY_ZERO", 1],
    "fill 7": ["BAD_ATTRIBUTE", "shape"],
    "fill 7 shape=two": ["BAD_ATTRIBUTE", "shape", "two"],
    "fill 7 shape=1000000,1000000": ["TOO_LARGE"],
    "masked_fill row halves 9": [2.5, "bool"],
    "masked_fill row single.npy 9": ["BAD_DTYPE", "mask", "bool"],
    "slice row start=1 stop=4": ["BAD_ATTRIBUTE", 4, 3],
    "cast row dtype=float7": ["BAD_ATTRIBUTE", "float7"],
    "cast row dtype=int8 rounding=up": ["BAD_ATTRIBUTE", "up", "ceil"],
    "count_ones row --dtype float64": ["BAD_DTYPE", "float64"],
    "division_magic 2147483648 --dtype uint32": ["BAD_REQUEST"],
    "cholesky covariance": ["BAD_ATTRIBUTE", "lower"],
    "cholesky indefinite lower=true": ["NOT_POSITIVE_DEFINITE", 1],
    "matmul x x": ["BAD_SHAPE", "[2,3]"],
    "nearest covariance points k=4 --dtype float32": ["BAD_ATTRIBUTE", "k", 4, 3],
    "solve singular b": ["SINGULAR", 1],
    "inv stack.npy": ["SINGULAR", "matrix 2"],
    "lstsq scales b rcond=tiny": ["BAD_ATTRIBUTE", "rcond", "tiny"],
    "lstsq scales b rcond=1.5": ["BAD_ATTRIBUTE", "rcond", 1.5],
    "eye row n=2": ["BAD_REQUEST", 1, 0],
    "concatenate": ["BAD_REQUEST", 0],
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    np.save(tmp_path / "single.npy", np.float32([1, 2, 3]))
    np.save(tmp_path / "bytes.npy", np.int8([1, 2, 127]))
    np.save(tmp_path / "flags.npy", np.array([False, True, False]))
    np.save(tmp_path / "pivots.npy", np.int32([1, 1]))
    np.save(tmp_path / "stack.npy", np.float32([2, 4, 0]).reshape(3, 1, 1))


def test_printed_results(ctl):
    printed = {command: "|".join(ctl.output(f"run {command}").splitlines()) for command in RESULTS}
    assert printed == RESULTS


def test_mistakes(ctl):
    for command, fragments in MISTAKES.items():
        assert_mentions(ctl.failure(f"run {command}"), *fragments)


def test_numbers_and_text_take_the_dtype_of_the_data_and_never_of_a_mask(ctl, tmp_path):
    resident = ctl.output("put bytes.npy").strip()
    results = {
        "multiply single.npy 0.1": np.float32([1, 2, 3]) * np.float32(0.1),
        "subtract 1 bytes.npy": np.int8([0, -1, -126]),
        f"add {resident} 1": np.int8([2, 3, -128]),
        "add 1 2": np.float64(3),
        "less single.npy 2": np.array([True, False, False]),
        "where flags.npy single.npy 9": np.float32([9, 2, 9]),
        "take row pivots.npy": np.float64([2, 2]),
        "square stack.npy": np.float32([4, 16, 0]).reshape(3, 1, 1),
        "masked_fill single.npy mask 9": np.float32([9, 2, 9]),
        "masked_fill row flags.npy 9": np.float64([1, 9, 3]),
        "masked_fill row flags.npy single.npy": np.float32([1, 2, 3]),
        "masked_fill single.npy flags.npy 9 --dtype float32": np.float32([1, 9, 3]),
    }
    for command, expected in results.items():
        ctl.output(f"run {command} -o result.npy")
        assert_same_bits(np.load(tmp_path / "result.npy"), expected)


def test_each_output_goes_to_its_own_file(ctl, tmp_path):
    ctl.output("run interleave - other -o first.npy -o second.csv", stdin=b"1,2,3")
    assert_same_bits(np.load(tmp_path / "first.npy"), [1.0, 7, 2])
    assert (tmp_path / "second.csv").read_text() == "8\n3\n9\n"


def test_the_outputs_follow_the_attributes(ctl, tmp_path):
    ctl.output("run svd x -o u.npy -o s.npy -o vh.npy")
    u, s, vh = (np.load(tmp_path / f"{name}.npy") for name in ("u", "s", "vh"))
    np.testing.assert_allclose(u * s @ vh, np.loadtxt(tmp_path / "x"))
    ctl.output("run qr points mode=complete -o q.npy -o r.npy")
    assert [np.load(tmp_path / f"{name}.npy").shape for name in "qr"] == [(3, 3), (3, 2)]
