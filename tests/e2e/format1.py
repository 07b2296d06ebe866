"""What data/format1 holds. Every release must read that folder, so neither may ever change.

`PYTHONPATH=tests python -m e2e.format1 FOLDER` writes the same tensors through a server.
"""

import sys
from pathlib import Path

import numpy as np

from support.dtypes import numpy_dtype
from support.ids import append_id, plain_id
from support.server import Server
from support.stub import Stub

FIXTURE = Path(__file__).parent / "data/format1"

# Spelt out, since the server may gain dtypes that this folder lacks.
DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "bfloat16", "float32", "float64", "complex32", "complex64"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "hifloat8"),
    *("float4_e2m1fn_x2", "float4_e1m2_x2"),
]


def _sample(name):
    dtype, byte_values = numpy_dtype(name), 2 if name == "bool" else 256
    data = bytes((37 * at + 11) % byte_values for at in range(6 * dtype.itemsize))
    return np.frombuffer(data, dtype).reshape(2, 3)


PLAIN = [*map(_sample, DTYPES), np.array(2.5), np.zeros((0, 4), "int16")]

TRUNK = np.arange(24, dtype="float32").reshape(8, 3)
BRANCH = np.vstack([TRUNK[:4], -TRUNK[4:6]])
ORPHAN = np.arange(100, 107, dtype="int64")  # Its base never reached the disk.

BASE, DELETED = plain_id(TRUNK[:2]), append_id(TRUNK[:4], 2)
CONTENTS = {plain_id(x): x for x in (*PLAIN, TRUNK[:2])} | {
    append_id(TRUNK[:5], 2): TRUNK[:5],
    append_id(TRUNK, 2): TRUNK,
    append_id(BRANCH, 2): BRANCH,
    append_id(ORPHAN, 3): ORPHAN,
}


def write(path):
    with Server("--data-dir", path) as server, Stub(server.address) as stub:
        for x in (*PLAIN, TRUNK[:2]):
            stub.put(x, durable=True)
        stub.append(BASE, TRUNK[2:4], durable=True)
        stub.append(stub.append(DELETED, TRUNK[4:5], durable=True), TRUNK[5:], durable=True)
        stub.append(DELETED, BRANCH[4:], durable=True)
        stub.delete(DELETED, durable=True)
        stub.append(ORPHAN[:3], ORPHAN[3:], durable=True)
        assert stub.durable_ids() == sorted(CONTENTS)
        assert server.stop() == 0


if __name__ == "__main__":
    (target,) = sys.argv[1:]
    write(Path(target).resolve())
