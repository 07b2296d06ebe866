"""linalgctl's `append`, and `--durable` on each command that takes it."""

import numpy as np
import pytest

from support.checks import assert_mentions
from support.cli import Linalgctl
from support.ids import append_id, plain_id

X = np.arange(15, dtype="float32").reshape(5, 3)


@pytest.fixture(autouse=True)
def files(tmp_path):
    np.save(tmp_path / "base.npy", X[:2])
    np.save(tmp_path / "rows.npy", X[2:4])
    (tmp_path / "row.csv").write_text("12,13,14\n")


@pytest.fixture
def on_disk(disk_server, disk, tmp_path):
    return Linalgctl(disk_server.address, tmp_path)


def test_append_prints_an_id_that_is_an_input_like_any_other(ctl):
    child = ctl.output(f"append {ctl.output('put base.npy')} rows.npy")
    assert child == f"{append_id(X[:4], 2)}\n"
    assert ctl.output(f"argmin --axis 0 {child}") == "0\n0\n0\n"


def test_text_takes_the_parents_dtype_and_rank(ctl, stub):
    grown = ctl.json(f"append {stub.append(X[:2], X[2:4])} row.csv")
    assert (grown["id"], grown["shape"]) == (append_id(X, 2), [5, 3])
    vector = ctl.output(f"append {stub.put(X[3])} row.csv").strip()
    assert vector == append_id(X[3:].ravel(), 3)


def test_a_durable_tensors_life(on_disk, disk, module_folder):
    base = on_disk.output("put --durable base.npy").strip()
    child = on_disk.json(f"append --durable {base} rows.npy")
    cached = on_disk.output("put rows.npy").strip()
    assert (child["id"], child["durable"]) == (append_id(X[:4], 2), True)
    listing = on_disk.output("ls --durable")
    assert_mentions(listing, base, child["id"])
    assert cached not in listing

    on_disk.output(f"rm {base} {child['id']}")
    assert [entry["id"] for entry in on_disk.json("ls")] == [cached]
    on_disk.output(f"rm --durable {base}")
    assert on_disk.json("ls --durable") == [child]
    # The text must get its dtype from a parent that is only on disk.
    grown = on_disk.output(f"append {child['id']} row.csv").strip()
    assert on_disk.json(f"get {grown}")["outputs"][0]["values"] == X.ravel().tolist()
    on_disk.output(f"rm --durable {child['id']}")
    module_folder.assert_holds_only([])


@pytest.mark.parametrize(
    ("command", "mentions"),
    [
        ("put --durable base.npy", ["NO_DATA_DIR", "--data-dir"]),
        ("ls --durable", ["NO_DATA_DIR", "--data-dir"]),
        (f"append {plain_id(X + 0.5)} rows.npy", ["TENSOR_MISSING"]),
    ],
    ids=["put", "ls", "append"],
)
def test_failures(ctl, command, mentions):
    assert_mentions(ctl.failure(command), *mentions)


def test_append_needs_both_operands(ctl):
    assert_mentions(ctl.failure(f"append {plain_id(X)}", status=2), "required")
