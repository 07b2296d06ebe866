#include "server/reflection.h"

#include <set>

#include "google/protobuf/descriptor.pb.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "server/grpc_bytes.h"
#include "server/job_streams.h"

namespace linalgd {
namespace {

namespace reflection = grpc::reflection::v1alpha;
using google::protobuf::FileDescriptor;
using Request = reflection::ServerReflectionRequest;
using Response = reflection::ServerReflectionResponse;

constexpr int64_t kMaxRequestBytes = 4096;  // It holds one name.

// A file, then those that it imports.
void AddFiles(const FileDescriptor& file, std::set<const FileDescriptor*>& added,
              Response& response) {
  if (!added.insert(&file).second) return;
  google::protobuf::FileDescriptorProto description;
  file.CopyTo(&description);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      description.SerializeAsString());
  for (int i = 0; i < file.dependency_count(); ++i) AddFiles(*file.dependency(i), added, response);
}

Response Answer(const Request& request) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  Response response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (request.has_list_services()) {
    for (const auto* message :
         {v1::Job::descriptor(), grpc::health::v1::HealthCheckRequest::descriptor(),
          Request::descriptor()}) {
      response.mutable_list_services_response()->add_service()->set_name(
          std::string(message->file()->service(0)->full_name()));
    }
  } else if (file != nullptr) {
    std::set<const FileDescriptor*> added;
    AddFiles(*file, added, response);
  } else if (pool.FindMessageTypeByName(request.all_extension_numbers_of_type()) != nullptr) {
    // No message of ours has extensions.
    response.mutable_all_extension_numbers_response()->set_base_type_name(
        request.all_extension_numbers_of_type());
  } else {
    response.mutable_error_response()->set_error_code(grpc::NOT_FOUND);
    response.mutable_error_response()->set_error_message("no such file, symbol or type");
  }
  return response;
}

// Reads a request only once the last answer has been written.
class Dialogue final : public RawBidiReactor {
 public:
  explicit Dialogue(const absl::Status& admission) {
    admission.ok() ? StartRead(&bytes_) : Finish(ToGrpcStatus(admission));
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::OK);
    Request request;
    absl::Status status = Inflate(bytes_, kMaxRequestBytes);
    if (status.ok()) {
      grpc::ProtoBufferReader reader(&bytes_);
      if (!request.ParseFromZeroCopyStream(&reader))
        status = wire::Unparsable(*Request::descriptor());
    }
    if (!status.ok()) return Finish(ToGrpcStatus(status));
    bytes_ = Serialize(Answer(request));
    StartWrite(&bytes_);
  }

  void OnWriteDone(bool ok) override {
    bytes_.Clear();
    ok ? StartRead(&bytes_) : Finish(grpc::Status::CANCELLED);
  }

  void OnDone() override { delete this; }

  grpc::ByteBuffer bytes_;
};

using Rpc = reflection::ServerReflection;

class Service final : public Rpc::WithRawCallbackMethod_ServerReflectionInfo<Rpc::Service> {
 public:
  explicit Service(const Tokens& tokens) : tokens_(tokens) {}

  RawBidiReactor* ServerReflectionInfo(grpc::CallbackServerContext* context) override {
    return new Dialogue(tokens_.Check(*context, Right::kUse));
  }

 private:
  const Tokens& tokens_;
};

}  // namespace

std::unique_ptr<grpc::Service> NewReflectionService(const Tokens& tokens) {
  return std::make_unique<Service>(tokens);
}

}  // namespace linalgd
