"""linalgctl reads and writes each format as the programs that own it do."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse

from support import safetensors as by_specification
from support.checks import assert_mentions, assert_same_bits
from support.dtypes import DTYPES, numpy_dtype
from support.ids import plain_id
from support.messages import KIB, MIB
from support.npy import npy_bytes, npy_with_header
from support.server import BIN_DIR, HANG_SECONDS, Server, environment
from support.vecs import vecs_bytes

A = np.array([[1.5, 0, -2, 0], [0, 0, 0, 0], [1 / 3, 7e-300, 0, 4e22], [0, 9, 0, 0]])
TALL = np.vstack([A, A[:2]])


def written(write, *arguments, **options):
    """The bytes that `write` puts in a file."""
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def npz(**arrays):
    return written(np.savez, **arrays)


def zipped(members):
    def write(file):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return written(write)


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("A/A.mtx"))


def market(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", *lines, ""]).encode()


def octave(*variables):
    """What Octave's `save` writes by default, given each variable's type and lines."""
    parts = [f"# name: A\n# type: {variable}\n\n\n" for variable in variables]
    return "".join(["# Created by Octave 7.3.0\n", *parts]).encode()


def one_tensor(buffer, dtype="U8", shape=(2,), data_offsets=(0, 2)):
    entry = {"dtype": dtype, "shape": shape, "data_offsets": data_offsets}
    return by_specification.join({"w": entry}, buffer)


def flipped(content, at):
    changed = bytearray(content)
    changed[at] ^= 1
    return bytes(changed)


@pytest.fixture
def put(ctl, tmp_path):
    def id_of(name, content, options=""):
        (tmp_path / name).write_bytes(content)
        return ctl.output(f"put {name} {options}").strip()

    return id_of


SAVERS = {
    "x.npy": np.save,
    "x.npz": np.savez,
    "compressed.npz": np.savez_compressed,
    "x.txt": np.savetxt,
    "x.csv": lambda file, x: pd.DataFrame(x).to_csv(file),
    "array.mtx": scipy.io.mmwrite,
    "coordinate.mtx": lambda file, x: scipy.io.mmwrite(file, scipy.sparse.coo_array(x)),
    "sparse.npz": lambda file, x: scipy.sparse.save_npz(file, scipy.sparse.csr_array(x)),
    "x.safetensors": lambda file, x: file.write(safetensors.numpy.save({"x": x})),
}


@pytest.mark.parametrize("name", SAVERS)
def test_one_matrix_has_one_id_whoever_saved_it(ctl, put, rng, name):
    """It is larger than the readers' buffers."""
    x = rng.standard_normal((130, 90)) * 10.0 ** rng.integers(-30, 30, (130, 90))
    x[x < 0.001] = 0
    content = written(SAVERS[name], x)
    assert put(name, content) == plain_id(x)
    assert put(f"{name}.gz", gzip.compress(content, 1)) == plain_id(x)
    in_two_members = gzip.compress(content[:100]) + gzip.compress(content[100:], 1)
    assert ctl.output("put -", in_two_members).strip() == plain_id(x)


@pytest.mark.parametrize(
    ("name", "dtype"), [("x.fvecs", "f4"), ("x.ivecs", "i4"), ("x.bvecs", "u1")]
)
def test_vectors(put, rng, name, dtype):
    x = (rng.random((3000, 100)) * 200).astype(dtype)
    assert put(name, vecs_bytes(x)) == plain_id(x)
    assert put(f"{name.upper()}.gz", gzip.compress(vecs_bytes(x[:1]))) == plain_id(x[:1])


COMPLEX = np.complex64([[1, 2 + 3j], [2 - 3j, 4]])
MATRICES = {
    "real symmetric": A + A.T,
    "real skew-symmetric": A - A.T,
    "integer general": np.array([[2**62 + 1, 0, -3]]),
    "integer skew-symmetric": np.array([[0, -5], [5, 0]]),
    "unsigned-integer general": np.uint64([[2**64 - 1], [0]]),
    "real general": np.array([[np.inf, -np.inf], [0, np.nan]]),
    "complex hermitian": COMPLEX,
    "complex general": COMPLEX + np.complex64(1j),
}


@pytest.mark.parametrize("kind", MATRICES)
def test_matrix_market_fields_and_symmetries(put, kind):
    x = MATRICES[kind]
    for form in (x, scipy.sparse.coo_array(x)):
        content = written(scipy.io.mmwrite, form)
        assert kind.encode() in content
        assert put("x", content, "--dtype complex64" * ("complex" in kind)) == plain_id(x)


BY_HAND = {
    "coordinates": (market("coordinate real general", "2 2 2", "1 1 3", "2 2 4"), [[3, 0], [0, 4]]),
    "pattern": (market("coordinate pattern symmetric", "2 2 1", "2 1"), [[0, 1], [1, 0]]),
    "upper triangle": (market("coordinate real symmetric", "2 2 1", "1 2 5"), [[0, 5], [5, 0]]),
    "no entries": (market("coordinate real general", "1 2 0"), [[0, 0]]),
    "from Fortran": (
        market("ARRAY Real General", "%", "", " 2\t1", " 0.1D+02", " .5"),
        [[10], [0.5]],
    ),
    "from Windows": (b"\xef\xbb\xbf%MatrixMarket matrix array real general\r\n1 1\r\n7", [[7]]),
    "Octave's dense": (octave("matrix\n# rows: 2\n# columns: 2\n 7 5\n 4 9"), [[7, 5], [4, 9]]),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_files_from_other_programs(put, name):
    content, expected = BY_HAND[name]
    assert put("x.mat", content) == plain_id(np.float64(expected))


def test_repeated_coordinates_are_summed_with_a_note(ctl):
    content = market("coordinate real general", "1 1 2", "1 1 3", "1 1 4")
    _, stdout, stderr = ctl.run("put -", content)
    assert stdout.strip() == plain_id(
        scipy.io.mmread(io.BytesIO(content), spmatrix=False).toarray()
    )
    assert_mentions(stderr, "standard input:4", "summed")


def test_a_matrix_of_integers_is_solved_in_floats(ctl, tmp_path):
    scipy.io.mmwrite(tmp_path / "A.mtx", np.array([[2, 0], [1, 4]]))
    np.save(tmp_path / "b.npy", np.float32([1, 1]))
    assert ctl.output("solve --lower A.mtx -", b"1 1") == "0.5\n0.125\n"
    assert ctl.json("solve --lower A.mtx b.npy")["outputs"][0]["dtype"] == "float32"


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "bsr"])
def test_scipys_sparse_layouts(put, layout):
    for x in (TALL, np.int16(TALL.T % 7), TALL > 0, np.kron(COMPLEX, np.eye(2, dtype="f4")) + 0):
        matrix = scipy.sparse.coo_array(x)
        matrix = matrix.tobsr((2, 1)) if layout == "bsr" else matrix.asformat(layout)
        content = written(scipy.sparse.save_npz, matrix)
        assert put("x.npz", content) == plain_id(matrix.toarray())


@pytest.mark.parametrize("save", [lambda arrays: npz(**arrays), safetensors.numpy.save])
def test_a_name_picks_one_of_several_arrays(ctl, put, tmp_path, save):
    arrays = {"a": A, "dense/kernel:0": np.int8([1, 2]), "none": np.zeros((0, 2), "f4")}
    (tmp_path / "at-12:30").write_bytes(gzip.compress(save(arrays)))
    for name, x in arrays.items():
        assert ctl.output(f"put at-12:30:{name}").strip() == plain_id(x)
    assert_mentions(ctl.failure("put at-12:30"), "FILE:NAME", *map(repr, arrays))
    assert_mentions(ctl.failure("put at-12:30:b"), "'b'", *map(repr, arrays))
    assert put("at-12:30:a", npy_bytes(-A)) == plain_id(-A)
    assert_mentions(ctl.failure("put at-12:30:a:x"), "'x'", ".npz")


def test_a_bad_array_does_not_hide_its_neighbours(ctl, tmp_path):
    np.savez(tmp_path / "x.npz", a=A, labels=np.array(["cat"]))
    assert ctl.output("put x.npz:a").strip() == plain_id(A)
    assert_mentions(ctl.failure("put x.npz:labels"), "x.npz", "'labels'", "<U3")


@pytest.mark.parametrize("dtype", DTYPES)
def test_safetensors_holds_every_dtype(ctl, stub, tmp_path, rng, dtype):
    kind = numpy_dtype(dtype)
    x = rng.integers(2 if dtype == "bool" else 256, size=(3, 2 * kind.itemsize), dtype="u1").view(
        kind
    )
    resident = stub.put(x)
    ctl.output(f"get {resident} -o x.safetensors")
    metadata, tensors = by_specification.read(tmp_path / "x.safetensors")
    assert metadata.get("dtype", tensors["data"].dtype) == dtype
    ((name, saved),) = safetensors.deserialize((tmp_path / "x.safetensors").read_bytes())
    assert (name, saved["shape"], saved["data"]) == ("data", [3, 2], x.tobytes())
    assert ctl.output("put x.safetensors").strip() == resident


@pytest.mark.parametrize(
    "x", [TALL, np.float32([0.1, 2]), np.array(-7), A > 0, np.uint64([2**64 - 1]), COMPLEX], ids=str
)
def test_scipy_reads_the_matrix_market_that_is_written(ctl, stub, tmp_path, x):
    ctl.output(f"get {stub.put(x)} -o x.mtx")
    expected = x if x.ndim == 2 else x.reshape(-1, 1)
    assert_same_bits(scipy.io.mmread(tmp_path / "x.mtx").astype(x.dtype), expected)


@pytest.mark.parametrize("name", ["x.mtx", "x.npz", "x.csv.gz", "x.xlsx"])
def test_what_cannot_be_written_leaves_the_file_alone(ctl, stub, tmp_path, name):
    (tmp_path / name).write_text("before")
    assert_mentions(ctl.failure(f"get {stub.put(np.ones((1, 2, 3)))} -o {name}"), ".safetensors")
    assert (tmp_path / name).read_text() == "before"


GENERAL, SPARSE = "coordinate real general", {"format": "csr", "shape": [1, 2], "data": [1.0]}
DENSE = "matrix\n# rows: 1\n# columns: 2\n 1 2"
OCTAVE = ["Octave", "dlmwrite"]

# By the file's name: its content, and what the message must mention beside that name.
REFUSED = {
    "no-banner.mtx": (b"2 2 1\n1 1 3\n", [":1", "banner"]),
    "late-banner": (b"% mine\n" + market(GENERAL, "1 1 0"), [":1", "banner"]),
    "field.mtx": (market("array quaternion general"), ["quaternion", "real"]),
    "short.mtx": (market(GENERAL, "2 2 2", "1 1 3"), ["1 of its 2"]),
    "long.mtx": (market(GENERAL, "2 2 1", "1 1 3", "2 2 4"), [":4"]),
    "from-zero.mtx": (market(GENERAL, "2 2 1", "0 1 3"), [":3", "start at 1"]),
    "outside.mtx": (market(GENERAL, "2 2 1", "1 3 3"), [":3", "[2,2]"]),
    "comma.mtx": (market(GENERAL, "1 1 1", "1 1 1,234"), ["1,234"]),
    "by-rows.mtx": (market("array real general", "2 2", "1 2", "3 4"), [":3", "1 number"]),
    "oblong.mtx": (market("array real symmetric", "2 3"), ["square"]),
    "both.mtx": (market("coordinate real symmetric", "2 2 2", "2 1 3", "1 2 3"), ["triangle"]),
    "two.mtx": (2 * market(GENERAL, "1 1 0"), ["second matrix"]),
    "complex.mtx": (market("array complex general", "1 1", "1 2"), ["--dtype complex64"]),
    "overflow.mtx": (market(GENERAL, f"{2**40} {2**40} 0"), ["overflows"]),
    "cut.npz": (npz(a=A)[:-30], ["truncated"]),
    "checksum.npz": (flipped(npz(a=A), 250), ["CRC"]),
    "empty.npz": (npz(), ["no arrays"]),
    "index.npz": (npz(**SPARSE, indptr=[0, 1], indices=[2]), ["contradict"]),
    "part.npz": (npz(**SPARSE, indptr=[0, 1]), ["indices"]),
    "cut.safetensors": (one_tensor(b"1"), ["truncated"]),
    "long.safetensors": (one_tensor(b"123"), ["more bytes"]),
    "gap.safetensors": (one_tensor(b"123", data_offsets=(1, 3)), ["'w'"]),
    "size.safetensors": (one_tensor(b"12", shape=(3,)), ["uint8[3]"]),
    "shape.safetensors": (one_tensor(b"12", shape=(2.5,)), ["shape"]),
    "dtype.safetensors": (one_tensor(b"12", dtype="F4"), ["F4"]),
    "json.safetensors": (one_tensor(b"12").replace(b":", b";"), ["JSON"]),
    "text.safetensors": (b"version https://git-lfs.github.com/spec/v1\n", ["header"]),
    "cut.fvecs": (vecs_bytes(np.float32(A))[:-1], ["truncated"]),
    "ragged.ivecs": (vecs_bytes([np.int32([1]), np.int32([1, 2, 3])]), ["vector 2"]),
    "vectors": (vecs_bytes(np.float32(A)), [".fvecs"]),
    "cut.csv.gz": (gzip.compress(b"1 2\n3 4\n")[:-4], ["truncated"]),
    "checksum.npy.gz": (flipped(gzip.compress(npy_bytes(np.eye(40))), -8), ["damaged"]),
    "more.csv.gz": (gzip.compress(b"1 2\n") + b"3 4\n", ["damaged"]),
    "5.mat": (written(scipy.io.savemat, {"A": A}), ["MATLAB", "loadmat"]),
    "4.mat": (written(scipy.io.savemat, {"A": A}, format="4"), ["MATLAB"]),
    "x.h5": (b"\x89HDF\r\n\x1a\n" + bytes(8), ["HDF5", "h5py"]),
    "x.parquet": (b"PAR1\x15\x04" + bytes(8), ["Parquet", "read_parquet"]),
    "x.xlsx": (zipped({"xl/workbook.xml": ""}), ["workbook", "CSV"]),
    "x.pt": (zipped({"x/data.pkl": ""}), ["PyTorch", "safetensors"]),
    "x.zip": (zipped({"x.csv": "1"}), ["unzip"]),
    "x.rds": (gzip.compress(b"X\n\0\0\0\3"), ["write.csv"]),
    "x.pkl": (pickle.dumps(A), ["pickle", "numpy.save"]),
    "x.tar.gz": (written(tarred), ["tar -xf"]),
    "x.bz2": (bz2.compress(b"1"), ["bzip2 -dc"]),
    "x.xz": (lzma.compress(b"1"), ["xz -dc"]),
    "wide.csv": ("1,2\n".encode("utf-16"), ["UTF-16"]),
    "sparse.txt": (octave("sparse matrix\n# nnz: 1\n# rows: 2\n# columns: 2\n1 1 3"), OCTAVE),
    "diagonal.txt": (octave("diagonal matrix\n# rows: 2\n# columns: 2\n3\n4"), OCTAVE),
    "cube.txt": (octave("matrix\n# ndims: 3\n 1 1 2\n 3\n 4"), OCTAVE),
    "two.txt": (octave(DENSE, DENSE), OCTAVE),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(ctl, tmp_path, name):
    content, mentions = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    stderr = ctl.failure(f"put {name}")
    assert_mentions(stderr, name)
    assert_mentions(stderr.replace(name, ""), *mentions)


def bomb(start, filler):
    """`start`, and then a GiB of `filler`, in about a MiB."""
    return gzip.compress(start) + 1024 * gzip.compress(filler * (MIB // len(filler)))


GIBIBYTE_NPY = npy_with_header(f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({2**30},)}}")
BOMBS = {
    "x.mtx": lambda: market(GENERAL, "20000 20000 1", "1 1 3"),
    "sparse.npz": lambda: written(scipy.sparse.save_npz, scipy.sparse.eye(20000)),
    "many-entries.npz": lambda: written(scipy.sparse.save_npz, scipy.sparse.eye(7 * MIB)),
    "x.npz": lambda: zipped({"x.npy": GIBIBYTE_NPY + bytes(MIB)}),
    "x.npz.gz": lambda: bomb(npz(a=A), b"\0"),
    "x.npy.gz": lambda: bomb(GIBIBYTE_NPY, b"\0"),
    "x.safetensors.gz": lambda: bomb(one_tensor(b"", "U8", [2**30], [0, 2**30]), b"\0"),
    "x.ivecs.gz": lambda: bomb(b"", b"\1\0\0\0"),
    "lines.csv.gz": lambda: gzip.compress(b"0\n" * 4 * MIB),
    "line.csv.gz": lambda: bomb(b"", b"0"),
}

# A child starts with its parent's peak, so a small process stands between it and pytest.
PRINT_PEAK_KIB = (
    "import os, sys;"
    "print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
)


@pytest.fixture(scope="module")
def limited():
    with Server("--max-job-bytes", "64MiB") as running:
        yield running


@pytest.mark.parametrize("name", BOMBS)
def test_a_file_that_would_pass_the_limit_takes_no_memory(limited, tmp_path, name):
    (tmp_path / name).write_bytes(BOMBS[name]())
    done = subprocess.run(
        [sys.executable, "-S", "-c", PRINT_PEAK_KIB, BIN_DIR / "linalgctl", "put", tmp_path / name],
        env=environment({"LINALGD_SERVER": limited.address}),
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert_mentions(done.stderr, "TOO_LARGE", name, 64 * MIB, "--max-job-bytes")
    assert int(done.stdout) * KIB < 64 * MIB
