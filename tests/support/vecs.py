"""The bytes of .fvecs, .ivecs and .bvecs files."""

import struct


def vecs_bytes(rows):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in rows)
