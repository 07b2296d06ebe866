"""A data folder as docs/data.md lays it out, and checks of what a server has left in one."""

from pathlib import PurePath

from support import safetensors
from support.checks import assert_error, assert_same_bits, refusal

_TENANT = PurePath("tenants/default")
_FIXED = {
    *map(PurePath, ["FORMAT", "state", "tenants", _TENANT]),
    *(_TENANT / name for name in ("pieces", "tensors", "children")),
}


def _name(tensor_id):
    return tensor_id.replace(":", "-")


class DataFolder:
    def __init__(self, path):
        self.path = path
        self.flags = ("--data-dir", path)

    def piece(self, tensor_id):
        return self.path / _TENANT / "pieces" / f"{_name(tensor_id)}.safetensors"

    def read_piece(self, tensor_id):
        """Its metadata and its one tensor."""
        metadata, tensors = safetensors.read(self.piece(tensor_id))
        assert (metadata["id"], list(tensors)) == (tensor_id, ["data"])
        return metadata, tensors["data"]

    def files(self):
        """The content of each, by its path."""
        return {path: path.read_bytes() for path in self.path.rglob("*") if path.is_file()}

    def assert_holds_only(self, ids):
        """It has every file that these durable tensors need, and no litter."""
        needed = {_TENANT / "tensors" / _name(tensor_id) for tensor_id in ids}
        for tensor_id in ids:
            while tensor_id:
                needed.add(self.piece(tensor_id).relative_to(self.path))
                if parent := self.read_piece(tensor_id)[0].get("parent"):
                    children = _TENANT / "children" / _name(parent)
                    needed |= {children, children / _name(tensor_id)}
                tensor_id = parent
        assert {path.relative_to(self.path) for path in self.path.rglob("*")} - _FIXED == needed


def assert_durable(stub, tensors, absent=()):
    """These arrays, by id, are all that the folder lists, and its files give them back."""
    stub.empty_memory()
    assert stub.durable_ids() == sorted(tensors)
    for tensor_id, array in tensors.items():
        assert_same_bits(stub.get(tensor_id), array)
        stub.empty_memory()
    for tensor_id in absent:
        assert_error(refusal(stub.get, tensor_id), "TENSOR_MISSING")
