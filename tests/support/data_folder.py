"""A data folder as docs/data.md lays it out, and checks of what a server has left in one."""

from support import safetensors
from support.checks import assert_error, assert_same_bits, refusal


def _name(tensor_id):
    return tensor_id.replace(":", "-")


class DataFolder:
    def __init__(self, path):
        self.path = path
        self.flags = ("--data-dir", path)
        self.state = path / "linalgd.state"
        self.tensors, self.parents, self.children = (
            path / "tenants/default" / name for name in ("tensors", "parents", "children")
        )

    def piece(self, tensor_id):
        """Where it is now, or else where a write would put it."""
        name = f"{_name(tensor_id)}.safetensors"
        return (self.parents if (self.parents / name).exists() else self.tensors) / name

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
        fixed = {self.path / "FORMAT", self.state, self.tensors, self.parents, self.children}
        fixed |= set(self.tensors.parents)
        needed = set()
        for tensor_id in ids:
            while tensor_id:
                place = self.tensors if tensor_id in ids else self.parents
                needed.add(place / self.piece(tensor_id).name)
                if parent := self.read_piece(tensor_id)[0].get("parent"):
                    siblings = self.children / _name(parent)
                    needed |= {siblings, siblings / _name(tensor_id)}
                tensor_id = parent
        assert set(self.path.rglob("*")) - fixed == needed


def assert_durable(stub, tensors, absent=()):
    """These arrays, by id, are all that the folder lists, and its files give them back."""
    stub.empty_memory()
    assert stub.durable_ids() == sorted(tensors)
    for tensor_id, array in tensors.items():
        assert_same_bits(stub.get(tensor_id), array)
        stub.empty_memory()
    for tensor_id in absent:
        assert_error(refusal(stub.get, tensor_id), "TENSOR_MISSING")
