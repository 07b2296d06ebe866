"""A reader written from the safetensors specification, which shares no code with the server's."""

import json
import math
from typing import NamedTuple

# Our name for each of the specification's dtypes that we have.
DTYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    "C64": "complex64",
}


class Entry(NamedTuple):
    dtype: str
    shape: tuple
    data: bytes


def split(content):
    """A file's header, parsed, and the bytes after it."""
    end = 8 + int.from_bytes(content[:8], "little")
    assert content[8:9] == b"{" and end <= len(content)
    return json.loads(content[8:end].decode()), content[end:]


def join(header, buffer):
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + buffer


def read(path):
    """The file's metadata, and its tensors by name. It must keep every rule of the format."""
    header, buffer = split(path.read_bytes())
    metadata = header.pop("__metadata__", {})
    assert all(isinstance(value, str) for value in metadata.values()), metadata
    tensors, covered = {}, 0
    for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"]):
        assert entry.keys() == {"dtype", "shape", "data_offsets"}, entry
        (begin, end), dtype, shape = entry["data_offsets"], entry["dtype"], tuple(entry["shape"])
        bits = 8 if dtype == "BOOL" else int(dtype.partition("_")[0].lstrip("BCFIU"))
        assert (begin, end) == (covered, covered + math.prod(shape) * bits // 8), entry
        tensors[name], covered = Entry(DTYPES[dtype], shape, buffer[begin:end]), end
    assert covered == len(buffer)
    return metadata, tensors
