"""A damaged file never gives a wrong answer, and writing its tensor again heals it."""

import numpy as np
import pytest

from support import safetensors
from support.checks import assert_error, assert_same_bits, metric_sum, outcome, refusal
from support.data_folder import assert_durable
from support.protos import pb
from support.stub import Stub

X = np.arange(24, dtype="float32").reshape(6, 4)
BASE, TAIL = X[:4], X[4:]


def rewritten(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


def with_header(part, **fields):
    def change(content):
        header, buffer = safetensors.split(content)
        header[part] |= fields
        return safetensors.join(header, buffer)

    return rewritten(change)


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


DAMAGE = {
    "a flipped bit": rewritten(lambda content: flipped(content, len(content) - 1)),
    "truncated": rewritten(lambda content: content[:-1]),
    "emptied": rewritten(lambda content: b""),
    "zeroed": rewritten(lambda content: bytes(len(content))),
    "a huge header": rewritten(lambda content: b"\xff" * 8 + content[8:]),
    "a header of another kind": rewritten(lambda content: safetensors.join([1], b"")),
    "a huge shape": with_header("data", shape=[2**62, 4]),
    "a negative shape": with_header("data", shape=[-4, -4]),
    "an unknown dtype": with_header("__metadata__", dtype="float33"),
    "an absent parent": with_header("__metadata__", parent="sha256:" + "0" * 64),
    "lost": lambda path: path.unlink(),
}


@pytest.fixture
def family(disk):
    """The ids of a durable base and its child, neither of which is in memory."""
    base = disk.put(BASE, durable=True)
    ids = {"base": base, "child": disk.append(base, TAIL, durable=True)}
    disk.empty_memory()
    return ids


@pytest.mark.parametrize("victim", ["base", "child"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_reported_and_healed(disk, module_folder, family, damage, victim):
    base, child = family.values()
    DAMAGE[damage](module_folder.piece(family[victim]))
    error = refusal(disk.get, family[victim])
    assert_error(error, "TENSOR_MISSING" if damage == "lost" else "TENSOR_CORRUPT")
    assert error.missing == [family[victim]]
    if victim == "base":
        assert_error(refusal(disk.get, child), "TENSOR_CORRUPT")
        assert disk.put(BASE, durable=True) == base
    else:
        assert_same_bits(disk.get(base), BASE)
        assert disk.append(base, TAIL, durable=True) == child
    assert_durable(disk, {base: BASE, child: X})
    module_folder.assert_holds_only([base, child])


@pytest.mark.parametrize("victim", ["base", "child"])
def test_no_cut_or_flipped_bit_gives_a_wrong_answer(disk, module_folder, family, victim):
    piece = module_folder.piece(family[victim])
    sound = piece.read_bytes()
    for at in range(len(sound)):
        piece.write_bytes(sound[:at])
        assert outcome(disk.get, family["child"])[0] == "TENSOR_CORRUPT", at
        piece.write_bytes(flipped(sound, at))
        reason, array = outcome(disk.get, family["child"])
        if reason == "OK":  # A bit that the tensor does not depend on.
            assert_same_bits(array, X)
            disk.empty_memory()
        else:
            assert reason == "TENSOR_CORRUPT", at
    piece.write_bytes(sound)


def test_a_piece_that_is_its_own_ancestor_can_be_deleted(disk, module_folder, family):
    base, child = family.values()
    with_header("__metadata__", parent=child)(module_folder.piece(child))
    assert_error(refusal(disk.get, child), "TENSOR_CORRUPT")
    disk.delete(child, durable=True)
    assert_durable(disk, {base: BASE}, absent=[child])
    module_folder.assert_holds_only([base])


def test_a_start_keeps_the_parent_of_a_damaged_child(serve, folder):
    server, stub = serve(*folder.flags)
    base = stub.put(BASE, durable=True)
    child = stub.append(base, TAIL, durable=True)
    stub.delete(base, durable=True)
    sound = folder.piece(child).read_bytes()
    DAMAGE["zeroed"](folder.piece(child))
    server.restart()
    folder.piece(child).write_bytes(sound)  # As from a backup.
    with Stub(server.address) as restarted:
        assert_durable(restarted, {child: X})


def test_a_lost_middle_piece_costs_no_other_and_can_be_restored(serve, folder, tmp_path):
    server, stub = serve(*folder.flags)
    base = stub.put(X[:2], durable=True)
    middle = stub.append(base, X[2:4], durable=True)
    newest = stub.append(middle, X[4:], durable=True)
    for old in (base, middle):
        stub.delete(old, durable=True)
    piece = folder.piece(middle)
    backup = piece.rename(tmp_path / "backup")
    server.restart()
    with Stub(server.address) as restarted:
        assert_error(refusal(restarted.get, newest), "TENSOR_CORRUPT")
        backup.rename(piece)
        assert_durable(restarted, {newest: X}, absent=[base, middle])
    folder.assert_holds_only([newest])


def test_a_sound_piece_under_another_name(disk, module_folder):
    ours, theirs = disk.put(X, durable=True), disk.put(-X, durable=True)
    disk.empty_memory()
    module_folder.piece(ours).write_bytes(module_folder.piece(theirs).read_bytes())
    assert_error(refusal(disk.get, ours), "TENSOR_CORRUPT")
    with_header("__metadata__", id=ours)(module_folder.piece(ours))
    assert_error(refusal(disk.get, ours), "TENSOR_CORRUPT")


def test_a_child_written_on_a_damaged_parent_can_be_read(disk, module_folder):
    base = disk.put(BASE, durable=True)
    disk.empty_memory()
    DAMAGE["a flipped bit"](module_folder.piece(base))
    assert_error(refusal(disk.get, base), "TENSOR_CORRUPT")
    child = disk.append(BASE, TAIL, durable=True)
    disk.empty_memory()
    assert_same_bits(disk.get(child), X)


def test_a_damaged_tensor_is_counted_listed_and_can_be_deleted(serve, folder):
    server, stub = serve(*folder.flags)
    resident = stub.put(X, durable=True)
    stub.empty_memory()
    DAMAGE["emptied"](folder.piece(resident))
    assert_error(refusal(stub.get, resident), "TENSOR_CORRUPT")
    assert metric_sum(server, "jobs_total", code="DATA_LOSS") == 1
    (listed,) = stub.ListTensors(pb.ListTensorsRequest(durable=True)).tensors
    assert (listed.id, listed.dtype, listed.shape) == (resident, pb.DTYPE_UINT8, [0])
    stub.delete(resident, durable=True)
    folder.assert_holds_only([])
    assert resident.partition(":")[2] not in server.log()
