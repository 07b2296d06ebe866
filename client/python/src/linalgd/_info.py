"""What a server says of itself and of the jobs that it ran."""

from dataclasses import dataclass

from linalgd import _wire
from linalgd._graph import AttributeValue


@dataclass(frozen=True)
class Report:
    """Where and how a job ran. The transfer and kernel times are its whole batch's."""

    device: str
    fallback: bool  # The server has an accelerator, but the job ran on the CPU.
    batch_size: int
    queue_seconds: float
    transfer_seconds: float
    kernel_seconds: float

    @staticmethod
    def _decode(report: _wire.Message) -> "Report":
        return Report(
            report.device,
            report.fallback,
            report.batch_size,
            report.queue_seconds,
            report.transfer_seconds,
            report.kernel_seconds,
        )


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    streams: int
    up: bool


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # "flag", "integer", "text" or "integers".
    default: AttributeValue | None  # None if it is required, or depends on the inputs.
    choices: tuple[str, ...]

    @staticmethod
    def _decode(attribute: _wire.Message) -> "Attribute":
        field = attribute.default_value.WhichOneof("value")
        default = getattr(attribute.default_value, field) if field else None
        if field == "integers":
            default = tuple(attribute.default_value.integers.values)
        return Attribute(attribute.name, attribute.type, default, tuple(attribute.choices))


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    support: dict[str, tuple[str, ...]]  # For each device, the dtypes of the first input.

    @staticmethod
    def _decode(operation: _wire.Message) -> "Operation":
        names = _wire.DTYPE_NAMES
        return Operation(
            operation.name,
            operation.summary,
            tuple(operation.inputs),
            tuple(operation.outputs),
            tuple(map(Attribute._decode, operation.attributes)),
            {s.device: tuple(names[d] for d in s.dtypes if d in names) for s in operation.support},
        )


@dataclass(frozen=True)
class ServerInfo:
    version: str
    instance_id: str  # New at every start.
    devices: tuple[Device, ...]
    cpu_target: str
    limits: dict[str, int]
    operations: tuple[Operation, ...]

    @staticmethod
    def _decode(info: _wire.Message) -> "ServerInfo":
        return ServerInfo(
            info.version,
            info.instance_id,
            tuple(Device(d.name, d.description, d.streams, d.up) for d in info.devices),
            info.cpu_target,
            dict(sorted(info.limits.items())),
            tuple(map(Operation._decode, info.operations)),
        )
