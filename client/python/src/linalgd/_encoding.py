"""Encodes the parts of a job. Protobuf reads parts laid end to end as one message.

Applications repeat a few steps and shapes, so the parts are cached. A tensor's bytes are framed
by hand, which copies them once where protobuf would copy them three times.
"""

from functools import lru_cache

from linalgd import _wire
from linalgd._graph import AttributeValue

# The keys of length-delimited fields.
_JOB_INPUTS, _INPUT_TENSOR, _TENSOR_DATA = b"\x0a", b"\x12", b"\x1a"
_FRAME_JOB, _FRAME_CHUNK, _CHUNK_DATA = b"\x12", b"\x1a", b"\x0a"
_LAST_CHUNK = _wire.Chunk(last=True).SerializeToString()


def _field(key: bytes, start: bytes, following: int = 0) -> bytes:
    """A field whose value is `start` and then `following` bytes, which the caller appends."""
    length, header = len(start) + following, bytearray(key)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    header.append(length)
    return bytes(header) + start


@lru_cache(maxsize=1024)
def tensor_input(name: str, dtype: str, shape: tuple[int, ...], size: int, chunked: bool) -> bytes:
    """The tensor's `size` bytes must follow: at once, or else in chunks."""
    following = 0 if chunked else size
    tensor = _wire.Tensor(dtype=_wire.DTYPE_NUMBERS[dtype], shape=shape, chunked=size > following)
    start = tensor.SerializeToString() + (_field(_TENSOR_DATA, b"", size) if following else b"")
    start = _wire.Input(name=name).SerializeToString() + _field(_INPUT_TENSOR, start, following)
    return _field(_JOB_INPUTS, start, following)


@lru_cache(maxsize=1024)
def resident_input(name: str, id: str | None, preloaded: str | None) -> bytes:
    return _field(
        _JOB_INPUTS, _wire.Input(name=name, id=id, preloaded=preloaded).SerializeToString()
    )


@lru_cache(maxsize=1024, typed=True)  # Typed, or True would pass for 1.
def step(
    op: str, inputs: tuple[str, ...], name: str, outputs: int, /, **attributes: AttributeValue
) -> bytes:
    """The outputs are called NAME.0, NAME.1 and so on."""
    job = _wire.Job()
    added = job.steps.add(op=op, inputs=inputs, outputs=[f"{name}.{i}" for i in range(outputs)])
    for key, value in attributes.items():
        attribute = added.attributes[key]
        if isinstance(value, bool):
            attribute.flag = value
        elif isinstance(value, int):
            attribute.integer = value
        elif isinstance(value, float):
            attribute.real = value
        elif isinstance(value, str):
            attribute.text = value
        else:
            attribute.integers.SetInParent()
            attribute.integers.values.extend(value)
    return bytes(job.SerializeToString())


@lru_cache(maxsize=256)
def ending(
    returns: tuple[str, ...], keeps: tuple[str, ...], durable: tuple[str, ...], priority: int
) -> bytes:
    job = _wire.Job(returns=returns, keeps=keeps, durable=durable, priority=priority)
    return bytes(job.SerializeToString())


def job_frame(job: bytes) -> bytes:
    """Frames leave out their tag, which makes it 0."""
    return _field(_FRAME_JOB, job)


def chunk_frame(data: memoryview, last: bool) -> bytes:
    start = (_LAST_CHUNK if last else b"") + _field(_CHUNK_DATA, b"", len(data))
    return _field(_FRAME_CHUNK, start, len(data)) + data
