"""An object that wraps an array gives the right answer, or a refusal that names it."""

from collections import deque

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import linalgd
from python.exporter import ExporterOfCode
from support.checks import assert_same_bits
from support.sdk import raises

ROW = np.array([5.0, -999, 2])
MASKED = np.ma.masked_equal(ROW, -999)


class TorchTensor:
    """As PyTorch's: DLPack exports the memory whatever the lazy sign, and NumPy is refused."""

    def __init__(self, memory, negated=False):
        self._memory, self._negated = memory, negated
        self._bfloat16 = memory.dtype == ml_dtypes.bfloat16
        exporter = ExporterOfCode(memory, 4) if self._bfloat16 else memory
        self.__dlpack__ = exporter.__dlpack__

    def __array__(self, dtype=None, copy=None):
        if self._negated:
            raise RuntimeError("the negative bit is set; use resolve_neg()")
        if self._bfloat16:
            raise TypeError("unsupported ScalarType BFloat16")
        return self._memory


class PaddleTensor(ExporterOfCode):
    """Of bfloat16, which it gives NumPy as uint16."""

    dtype = "paddle.bfloat16"

    def __array__(self, dtype=None, copy=None):
        return self._bits


class Lazy:
    """Makes its array on demand, as a variable of a netCDF file does."""

    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


class LazyNegation(Lazy):
    def __array__(self, dtype=None, copy=None):
        return -self._array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


class ArrowColumn(Lazy):
    @property
    def null_count(self):
        return int(np.isnan(self._array).sum())


class ArrowTable(Lazy):
    column_names = ("a",)

    @property
    def columns(self):
        return [ArrowColumn(column) for column in self._array.T]


class PolarsSeries(Lazy):
    def null_count(self):
        return int(np.isnan(self._array).sum())


class Rows:
    """A sequence only by its methods, as a PyTorch data set is."""

    def __init__(self, rows):
        self._rows = rows

    def __len__(self):
        return len(self._rows)

    def __getitem__(self, index):
        return self._rows[index]


NESTINGS = {
    "alone": lambda x: x,
    "list": lambda x: [x, x],
    "nested": lambda x: ([x], [x]),
    "deque": lambda x: deque([x]),
    "rows": lambda x: [Rows([x])],
}
REFUSED = [
    (MASKED, "masked elements"),
    (np.ma.masked, "masked elements"),
    (Lazy(MASKED), "masked elements"),
    (TorchTensor(ROW, negated=True), "resolve_neg"),
    (TorchTensor(ROW.astype(ml_dtypes.bfloat16), negated=True), "resolve_neg"),
    (scipy.sparse.csr_matrix(np.eye(3)), "toarray"),
    (scipy.sparse.dok_array(np.eye(3)), "toarray"),
    (scipy.sparse.coo_array(ROW), "toarray"),
    (pd.array([1, None], "Int64"), "missing values"),
    (pd.Series([1, None], dtype="Float64"), "missing values"),
    (pd.Series([1, None], dtype="category"), "missing values"),
    (pd.Index([1, None], dtype="Int64"), "missing values"),
    (pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [1.0, 2]}), "missing values"),
    (pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), "objects"),
    (ArrowColumn(np.array([1, np.nan])), "missing values"),
    (ArrowTable(np.array([[1, np.nan]])), "missing values"),
    (PolarsSeries(np.array([1, np.nan])), "missing values"),
    ((number for number in ROW), "objects"),
    ({0: 1.0}, "objects"),
]
BFLOAT16 = ROW.astype(ml_dtypes.bfloat16)
ACCEPTED = [
    (np.ma.array(ROW, mask=False), ROW),
    (Lazy(ROW), ROW),
    (LazyNegation(ROW), -ROW),
    (TorchTensor(ROW), ROW),
    (TorchTensor(BFLOAT16), BFLOAT16),
    (PaddleTensor(BFLOAT16, 4), BFLOAT16),
    (ExporterOfCode(ROW, 2), ROW),
    (memoryview(ROW), ROW),
    (linalgd.Tensor("float64", (3,), ROW.tobytes()), ROW),
    (pd.Series([1, np.nan]), np.array([1, np.nan])),
    (pd.Series([1, 2], dtype="Int64"), np.array([1, 2])),
    (pd.arrays.SparseArray([0, 3]), np.array([0, 3])),
    (pd.DataFrame({"a": [1, 2], "b": [3, np.nan]}), np.array([[1, 3], [2, np.nan]])),
    (ArrowTable(ROW[None]), ROW[None]),
    (PolarsSeries(ROW), ROW),
]


def kinds(cases):
    return [type(wrapper).__name__ for wrapper, _ in cases]


def entry_points(client):
    return [
        client.argmin,
        client.put,
        client.job().keep,
        client.job().run,
        lambda x: client.add(x, 1),
        lambda x: client.add(np.int32(1), x),
        lambda x: client.solve_triangular(np.eye(2), x),
        lambda x: client.cholesky(x, lower=True),
        lambda x: client.masked_fill([1.0], x, 0),
        lambda x: client.fill(x, 1, "float64"),
        lambda x: client.call("sqrt", x),
        lambda x: linalgd.pack(x, lower=True),
        lambda x: linalgd.unpack(x, lower=True),
    ]


@pytest.mark.parametrize(("wrapper", "why"), REFUSED, ids=kinds(REFUSED))
def test_what_numpy_would_misread_is_refused_by_name(blocking_client, wrapper, why):
    for nest in NESTINGS.values():
        for call in entry_points(blocking_client):
            with pytest.raises(ValueError, match=f"a {type(wrapper).__name__} .*{why}") as raised:
                call(nest(wrapper))
            assert isinstance(raised.value, linalgd.Error)


@pytest.mark.parametrize(("wrapper", "array"), ACCEPTED, ids=kinds(ACCEPTED))
def test_the_rest_are_read_as_their_arrays(blocking_client, wrapper, array):
    for nest in NESTINGS.values():
        handle = blocking_client.put(nest(wrapper))
        assert_same_bits(blocking_client.get(handle.id), np.array(nest(array)))
    if array.ndim == 1:
        square = np.array([array] * len(array))
        expected = square.T[np.triu_indices(len(array))]
        assert_same_bits(linalgd.pack([wrapper] * len(array), lower=True), expected)


def test_other_refusals_name_the_object_too(blocking_client):
    with raises("BAD_DTYPE", "Series.*complex128"):
        blocking_client.put(pd.Series([1j]))
    with raises("BAD_DTYPE", "Tensor.*hifloat8.*client.cast"):
        blocking_client.put([linalgd.Tensor("hifloat8", (1,), b"A")])
    with raises("BAD_ATTRIBUTE", "masked"):
        blocking_client.argmin([[1]], axis=np.ma.array(0, mask=True))
    endless = []
    endless += [endless, endless]
    with raises("BAD_SHAPE", "nested too deeply"):
        blocking_client.put(endless)


def test_numpy_refuses_handles_and_values(blocking_client):
    job = blocking_client.job()
    value, handle = job.sqrt(ROW), blocking_client.put(ROW)
    for remote in (handle, value, job.keep(value)):
        for use in (np.asarray, np.sum, np.isnan, ROW.__mod__, lambda x: np.array_equal(x, ROW)):
            with pytest.raises(TypeError, match=r"client\.get"):
                use(remote)
        for call in entry_points(blocking_client):
            with raises("BAD_DTYPE", rf"a {type(remote).__name__} .*client\.get"):
                call([[remote]])
        with raises("BAD_DTYPE", r"client\.get"):
            linalgd.pack(remote, lower=True)
    assert np.shape(handle) == (3,)
