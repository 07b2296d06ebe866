"""The protocol's messages, built from the descriptor that was compiled at installation."""

from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any

SERVICE = "/linalgd.v1.Linalg/"
UNARY_METHODS = ("Execute", "ListTensors", "DeleteTensor", "GetServerInfo", "ListJobs", "CancelJob")
# Every server reads messages of this size.
SMALLEST_MESSAGE_LIMIT = 64 << 10
# The most tensor bytes that the client puts in one message.
LARGEST_MESSAGE = 1 << 20
MAX_STEPS = 256
MAX_NAMES = 256  # Of a job's inputs, and of its keeps.

# A private pool cannot clash with stubs that the application generates from the same file.
_pool = descriptor_pool.DescriptorPool()
_descriptor = resources.files("linalgd").joinpath("linalgd.binpb").read_bytes()
for _file in descriptor_pb2.FileDescriptorSet.FromString(_descriptor).file:
    _pool.AddSerializedFile(_file.SerializeToString())


def _message(name: str) -> Any:
    return message_factory.GetMessageClass(_pool.FindMessageTypeByName(f"linalgd.v1.{name}"))


CancelJobRequest = _message("CancelJobRequest")
CancelJobResponse = _message("CancelJobResponse")
Chunk = _message("Chunk")
DeleteTensorRequest = _message("DeleteTensorRequest")
Error = _message("Error")
Input = _message("Input")
Job = _message("Job")
ListJobsResponse = _message("ListJobsResponse")
ListTensorsRequest = _message("ListTensorsRequest")
ListTensorsResponse = _message("ListTensorsResponse")
Result = _message("Result")
ServerInfo = _message("ServerInfo")
Status = _message("Status")
StreamResponse = _message("StreamResponse")
Tensor = _message("Tensor")

DTYPE_NUMBERS: dict[str, int] = {
    value.name.removeprefix("DTYPE_").lower(): value.number
    for value in _pool.FindEnumTypeByName("linalgd.v1.DType").values
    if value.number
}
DTYPE_NAMES = {number: name for name, number in DTYPE_NUMBERS.items()}

# Normal is 0, which is not encoded, so a server from before priorities accepts it.
PRIORITY_NUMBERS = {"high": 1, "normal": 0, "low": 2}
PRIORITY_NAMES = {number: name for name, number in PRIORITY_NUMBERS.items()}
