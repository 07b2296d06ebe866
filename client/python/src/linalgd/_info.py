"""What a server says of itself and of the jobs that it ran."""

from dataclasses import dataclass

from linalgd import _wire
from linalgd._graph import AttributeValue


@dataclass(frozen=True)
class Report:
    """Where and how a job ran. All but the time in the queue are its whole batch's."""

    device: str
    fallback: bool  # The server has an accelerator, but the job ran on the CPU.
    batch_size: int
    queue_seconds: float
    transfer_seconds: float
    kernel_seconds: float
    job_id: str | None = None  # As in the server's log. An earlier server gives none.
    step_seconds: tuple[float, ...] = ()  # Each step's part of `kernel_seconds`.
    paused_seconds: float = 0.0  # After its launch, while it gave way to others.

    @staticmethod
    def _decode(report: _wire.Message) -> "Report":
        return Report(
            report.device,
            report.fallback,
            report.batch_size,
            report.queue_seconds,
            report.transfer_seconds,
            report.kernel_seconds,
            report.job_id or None,
            tuple(report.step_seconds[:]),
            report.paused_seconds,
        )


@dataclass(frozen=True)
class JobInfo:
    """A job that a server has admitted and not yet answered."""

    id: str
    tenant: str
    state: str  # "uploading", "loading", "queued", "running", "paused" or "finishing".
    priority: str
    peer: str  # Its client's address.
    trace_id: str | None
    steps: str  # The first few, with their inputs' types, for people.
    age_seconds: float
    device_seconds: float  # How long its batch has run, without pauses.

    @staticmethod
    def _decode(job: _wire.Message) -> "JobInfo":
        return JobInfo(
            job.id,
            job.tenant,
            job.state,
            _wire.PRIORITY_NAMES.get(job.priority, str(job.priority)),
            job.peer,
            job.trace_id or None,
            job.steps,
            job.age_seconds,
            job.device_seconds,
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
    type: str  # "flag", "integer", "real", "text" or "integers".
    default: AttributeValue | None  # None if it is required, or depends on the inputs.
    choices: tuple[str, ...]

    @staticmethod
    def _decode(attribute: _wire.Message) -> "Attribute":
        default = _value(attribute.default_value)
        return Attribute(attribute.name, attribute.type, default, tuple(attribute.choices))


@dataclass(frozen=True)
class Omission:
    """An output that is not made when an attribute has a certain value."""

    output: str
    attribute: str
    value: AttributeValue | None


@dataclass(frozen=True)
class Operation:
    name: str
    summary: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: tuple[Attribute, ...]
    support: dict[str, tuple[str, ...]]  # For each device, the dtypes of the first input.
    min_inputs: int  # The later inputs may be left out.
    variadic: bool  # The last input may be repeated.
    omissions: tuple[Omission, ...]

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
            operation.min_inputs if operation.HasField("min_inputs") else len(operation.inputs),
            operation.variadic,
            tuple(Omission(o.output, o.attribute, _value(o.value)) for o in operation.omissions),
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


def _value(message: _wire.Message) -> AttributeValue | None:
    field = message.WhichOneof("value")
    if field == "integers":
        return tuple(message.integers.values)
    return getattr(message, field) if field else None
