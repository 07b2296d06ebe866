"""A bare gRPC stub, as a client written from the .proto alone would have."""

from functools import partial

import grpc
from google.protobuf.message_factory import GetMessageClass

from support.checks import outcome
from support.messages import append_job, get_job, put_job, to_array
from support.protos import health_pb, pb, reflection_pb
from support.server import HANG_SECONDS
from support.stream import Stream


class Stub:
    """Has every RPC of the server as a method of the same name, such as `stub.Execute(job)`."""

    def __init__(self, address, options=(), *, tls=None, metadata=None):
        self.address = address
        options = [("grpc.use_local_subchannel_pool", 1), *options]  # A connection of its own.
        if tls:
            self.channel = grpc.secure_channel(address, tls, options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        for module in (pb, health_pb, reflection_pb):
            for service in module.DESCRIPTOR.services_by_name.values():
                for method in service.methods:
                    call = partial(self._bind(method), timeout=HANG_SECONDS, metadata=metadata)
                    setattr(self, method.name, call)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()

    def run(self, job):
        """The job's returned tensors, as arrays."""
        return [to_array(tensor) for tensor in self.Execute(job).tensors]

    def submit(self, job, timeout=HANG_SECONDS):
        """Starts an Execute call and returns its future."""
        return self.Execute.func.future(job, **self.Execute.keywords | {"timeout": timeout})

    def put(self, x, durable=False):
        return self.Execute(put_job(x, durable)).kept[0].id

    def append(self, parent, *parts, durable=False):
        return self.Execute(append_job(parent, *parts, durable=durable)).kept[0].id

    def delete(self, resident, durable=False):
        self.DeleteTensor(pb.DeleteTensorRequest(id=resident, durable=durable))

    def get(self, resident):
        return self.run(get_job(resident))[0]

    def resident_ids(self):
        return [tensor.id for tensor in self.ListTensors(pb.ListTensorsRequest()).tensors]

    def durable_ids(self):
        listing = self.ListTensors(pb.ListTensorsRequest(durable=True))
        return [tensor.id for tensor in listing.tensors]

    def empty_memory(self):
        """So that the next use of a durable tensor must read its files."""
        for resident in self.resident_ids():
            # Another replica's deletion may get there first.
            assert outcome(self.delete, resident)[0] in ("OK", "TENSOR_MISSING")

    def info(self):
        return self.GetServerInfo(pb.GetServerInfoRequest())

    def stream(self, timeout=HANG_SECONDS):
        return Stream(partial(self.ExecuteStream, timeout=timeout))

    def raw_stream(self):
        """A stream whose requests are bytes, sent as they are."""
        call = self.channel.stream_stream(
            "/linalgd.v1.Linalg/ExecuteStream", response_deserializer=pb.StreamResponse.FromString
        )
        return Stream(partial(call, timeout=HANG_SECONDS))

    def raw_call(self, method, request):
        call = self.channel.unary_unary(f"/linalgd.v1.Linalg/{method}")
        return call(request, timeout=HANG_SECONDS)

    def _bind(self, method):
        sides = (method.client_streaming, method.server_streaming)
        kind = "_".join("stream" if streams else "unary" for streams in sides)
        return getattr(self.channel, kind)(
            f"/{method.containing_service.full_name}/{method.name}",
            request_serializer=GetMessageClass(method.input_type).SerializeToString,
            response_deserializer=GetMessageClass(method.output_type).FromString,
        )
