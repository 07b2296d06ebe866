"""GetServerInfo, health and reflection."""

import grpc
import pytest
from google.protobuf import descriptor_pb2

from support.checks import assert_error, refusal
from support.messages import FLOAT_DTYPES, INTEGER_DTYPES, MIB, dtype_number
from support.protos import health_pb, pb, reflection_pb
from support.server import HANG_SECONDS, ROOT

DEFAULT_LIMITS = {
    "max_message_bytes": 16 * MIB,
    "queue_jobs": 4096,
    "data_bytes": 0,
    "max_batch": 64,
    "max_batch_wait_us": 0,
    "max_rank": 8,
    "max_steps": 256,
    "max_inputs": 256,
    "max_name_bytes": 64,
    "stall_timeout_ms": 30_000,
    "stream_max_age_ms": 300_000,
    "drain_timeout_ms": 30_000,
    "device_timeout_ms": 60_000,
}
MACHINE_LIMITS = [
    "allowance_bytes",
    "max_connections",
    "max_open_streams",
    "spare_bytes",
    "transport_bytes",
    "max_job_bytes",
    "memory_bytes",
    "queue_bytes",
    "store_bytes",
    "threads",
    "stream_unread_bytes",
]

SOLVE = (
    ["a", "b"],
    ["x"],
    {
        "lower": ("flag", None),
        "trans": ("flag", False),
        "unit_diagonal": ("flag", False),
        "check_singular": ("flag", True),
    },
    ["float32", "float64"],
)
SEARCH = (
    ["x"],
    ["indices", "values"],
    {"axis": ("integer", -1), "index_dtype": ("text", "int64"), "values": ("flag", False)},
    FLOAT_DTYPES + INTEGER_DTYPES,
)


def test_info_describes_the_replica(stub):
    info = stub.info()
    assert info.version == (ROOT / "VERSION").read_text().strip()
    assert info.cpu_target
    assert [(device.name, device.streams, device.up) for device in info.devices] == [
        ("cpu", min(2, info.limits["threads"]), True)
    ]


def test_info_has_every_limit(stub):
    limits = dict(stub.info().limits)
    assert all(limits.pop(name) > 0 for name in MACHINE_LIMITS)
    assert limits == DEFAULT_LIMITS


@pytest.mark.parametrize(
    ("name", "expected"), [("solve_triangular", SOLVE), ("argmin", SEARCH), ("argmax", SEARCH)]
)
def test_catalog(stub, name, expected):
    inputs, outputs, attributes, dtypes = expected
    (operation,) = (op for op in stub.info().operations if op.name == name)
    assert operation.summary
    assert (operation.inputs, operation.outputs) == (inputs, outputs)
    assert attributes == {
        a.name: (a.type, getattr(a.default_value, a.type) if a.HasField("default_value") else None)
        for a in operation.attributes
    }
    (support,) = operation.support
    assert (support.device, set(support.dtypes)) == ("cpu", set(map(dtype_number, dtypes)))


def test_catalog_lists_the_choices_of_a_text_attribute(stub):
    (argmin,) = (op for op in stub.info().operations if op.name == "argmin")
    (index_dtype,) = (a for a in argmin.attributes if a.name == "index_dtype")
    assert set(index_dtype.choices) == {"uint16", "int32", "uint32", "int64"}


def test_catalog_says_which_inputs_and_outputs_may_be_left_out(stub):
    ops = {op.name: op for op in stub.info().operations}
    assert (ops["nearest"].inputs, ops["nearest"].min_inputs) == (["queries", "points", "mask"], 2)
    assert [name for name, op in ops.items() if op.variadic] == ["concatenate"]
    assert not ops["eye"].inputs and not ops["solve"].HasField("min_inputs")
    omitted = {
        (name, each.output, each.attribute, getattr(each.value, each.value.WhichOneof("value")))
        for name in ("qr", "eigh", "svd")
        for each in ops[name].omissions
    }
    assert omitted == {
        ("qr", "q", "mode", "r"),
        ("eigh", "v", "vectors", False),
        ("svd", "u", "vectors", False),
        ("svd", "vh", "vectors", False),
    }
    (rcond,) = ops["lstsq"].attributes
    assert (rcond.name, rcond.type, rcond.HasField("default_value")) == ("rcond", "real", False)


def test_instance_id_changes_only_at_a_restart(serve):
    server, stub = serve()
    first = stub.info().instance_id
    assert stub.info().instance_id == first
    server.restart()
    assert stub.GetServerInfo(pb.GetServerInfoRequest(), wait_for_ready=True).instance_id != first


@pytest.mark.parametrize("service", ["", "linalgd.v1.Linalg"])
def test_health_is_serving(stub, service):
    reply = stub.Check(health_pb.HealthCheckRequest(service=service))
    assert reply.status == reply.SERVING


def test_health_of_an_unknown_service(stub):
    with pytest.raises(grpc.RpcError) as raised:
        stub.Check(health_pb.HealthCheckRequest(service="other.Service"))
    assert raised.value.code() == grpc.StatusCode.NOT_FOUND


def test_watching_an_unknown_service(stub):
    reply = next(stub.Watch(health_pb.HealthCheckRequest(service="other.Service")))
    assert reply.status == reply.SERVICE_UNKNOWN


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_health_request_may_be_compressed_but_not_long(stub, compression):
    def check(name_bytes):  # gRPC compresses only what shrinks, such as this name.
        stub.Check(health_pb.HealthCheckRequest(service="x" * name_bytes), compression=compression)

    with pytest.raises(grpc.RpcError) as raised:
        check(1000)
    assert raised.value.code() == grpc.StatusCode.NOT_FOUND
    assert_error(refusal(check, 5000), "TOO_LARGE")


def reflect(stub, version, **request):
    # The two versions' messages differ only in their package's name.
    call = stub.channel.stream_stream(
        f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo",
        request_serializer=reflection_pb.ServerReflectionRequest.SerializeToString,
        response_deserializer=reflection_pb.ServerReflectionResponse.FromString,
    )
    (reply,) = call(iter([reflection_pb.ServerReflectionRequest(**request)]), timeout=HANG_SECONDS)
    return reply


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
@pytest.mark.parametrize("module", [pb, health_pb], ids=["linalgd", "health"])
def test_reflection_lists_and_describes_the_service(stub, module, version):
    (service,) = module.DESCRIPTOR.services_by_name.values()
    listed = reflect(stub, version, list_services="").list_services_response.service
    assert service.full_name in [entry.name for entry in listed]
    reply = reflect(stub, version, file_containing_symbol=service.full_name)
    files = reply.file_descriptor_response
    described = descriptor_pb2.FileDescriptorProto.FromString(files.file_descriptor_proto[0])
    assert [m.name for m in described.service[0].method] == [m.name for m in service.methods]
