"""The data folder's format: the committed sample, the pieces' own format, and the version."""

import shutil

import numpy as np
import pytest

from e2e import format1
from support import safetensors
from support.checks import assert_error, assert_mentions, metric_sum, refusal
from support.data_folder import DataFolder, assert_durable
from support.dtypes import dtype_name
from support.ids import append_id
from support.server import run_linalgd
from support.stub import Stub

NEWER = "linalgd data 2\n"


@pytest.fixture
def sample(folder):
    shutil.copytree(format1.FIXTURE, folder.path)
    return folder


def test_the_committed_folder_is_read_and_can_be_changed(serve, sample):
    _, stub = serve(*sample.flags)
    assert_durable(stub, format1.CONTENTS, absent=[format1.DELETED])
    longer = np.vstack([format1.BRANCH, format1.TRUNK])
    child = stub.append(append_id(format1.BRANCH, 2), format1.TRUNK, durable=True)
    assert child == append_id(longer, 2)
    for resident in format1.CONTENTS:
        stub.delete(resident, durable=True)
    assert_durable(stub, {child: longer})
    sample.assert_holds_only([child])


@pytest.mark.parametrize("left_out", ["the empty files", "the index and the state"])
def test_a_copy_needs_only_the_format_and_the_pieces(serve, sample, left_out):
    if left_out == "the empty files":
        for path in sample.children.glob("*/*"):
            path.unlink()
    else:
        shutil.rmtree(sample.children)
        sample.state.unlink(missing_ok=True)
    _, stub = serve(*sample.flags)
    sample.assert_holds_only(format1.CONTENTS)
    stub.delete(format1.BASE, durable=True)  # Only the index says that its piece must stay.
    left = {key: x for key, x in format1.CONTENTS.items() if key != format1.BASE}
    assert_durable(stub, left, absent=[format1.BASE, format1.DELETED])


def whole_bytes(folder, resident):
    metadata, piece = folder.read_piece(resident)
    return (whole_bytes(folder, metadata["parent"]) if "parent" in metadata else b"") + piece.data


@pytest.mark.parametrize("origin", ["committed", "written now"])
def test_the_manual_and_the_safetensors_specification_suffice_to_read_it(folder, origin):
    if origin == "committed":
        folder = DataFolder(format1.FIXTURE)
    else:
        format1.write(folder.path)
    assert (folder.path / "FORMAT").read_text() == "linalgd data 1\n"
    folder.assert_holds_only(format1.CONTENTS)
    for resident, x in format1.CONTENTS.items():
        metadata, piece = folder.read_piece(resident)
        name = dtype_name(x.dtype)
        stored_as = name if name in safetensors.DTYPES.values() else f"uint{8 * x.itemsize}"
        assert (metadata["dtype"], piece.dtype) == (name, stored_as)
        assert whole_bytes(folder, resident) == x.tobytes()
        if resident.startswith("append:"):
            assert (int(metadata["rows"]), *piece.shape[1:]) == x.shape
            assert append_id(x, int(metadata["base_rows"])) == resident
        else:
            assert piece.shape == x.shape


@pytest.mark.parametrize("content", [NEWER, "something else\n"])
def test_another_format_stops_the_start_and_is_left_alone(sample, content):
    (sample.path / "FORMAT").write_text(content)
    (sample.path / "linalgd.incoming-1").write_text("not litter to its own release")
    files = sample.files()
    status, output = run_linalgd(*sample.flags)
    assert status == 1
    assert_mentions(output, sample.path)
    assert "format" in output.lower() and "serving gRPC" not in output
    assert sample.files() == files


def test_a_folder_that_a_newer_release_takes_over_is_left_alone(serve, sample):
    _, stub = serve(*sample.flags)
    (sample.path / "FORMAT").write_text(NEWER)
    files = sample.files()
    assert_error(refusal(stub.put, [1.0], True), "NO_DATA_DIR")
    assert_error(refusal(stub.delete, format1.BASE, True), "NO_DATA_DIR")
    error = refusal(stub.get, format1.BASE)
    assert_error(error, "NO_DATA_DIR")
    assert error.missing == [format1.BASE]
    assert sample.files() == files


def test_the_state_file_is_rebuilt_and_a_volumes_own_folder_is_no_obstacle(serve, folder):
    (folder.path / "lost+found").mkdir(parents=True)
    server, stub = serve(*folder.flags)
    resident = stub.put(format1.TRUNK, durable=True)
    used = metric_sum(server, "data_bytes")
    for damage in (folder.state.unlink, lambda: folder.state.write_bytes(b"?")):
        server.kill()
        damage()
        server.restart()
        assert metric_sum(server, "data_bytes") == used > 0
    with Stub(server.address) as restarted:
        assert_durable(restarted, {resident: format1.TRUNK})
    assert (folder.path / "lost+found").is_dir()
