#include "server/reflection.h"

#include <set>

#include "google/protobuf/descriptor.pb.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "server/grpc_bytes.h"

namespace linalgd {
namespace {

namespace reflection = grpc::reflection::v1alpha;
using google::protobuf::FileDescriptor;
using Request = reflection::ServerReflectionRequest;
using Response = reflection::ServerReflectionResponse;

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
class Dialogue final : public CallHandler {
 public:
  explicit Dialogue(Call& call) : call_(call) { call.Read(&bytes_); }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return call_.Finish(grpc::Status::OK);
    Request request;
    const absl::Status status = ParseName(bytes_, request);
    status.ok() ? call_.Write(Serialize(Answer(request))) : call_.Finish(status);
  }

  void OnWriteDone(bool ok) override {
    ok ? call_.Read(&bytes_) : call_.Finish(grpc::Status::CANCELLED);
  }

  Call& call_;
  grpc::ByteBuffer bytes_;
};

}  // namespace

std::shared_ptr<CallHandler> Reflect(const Tokens& tokens, Call& call) {
  const absl::Status admission = tokens.Check(call.context(), Right::kUse);
  return admission.ok() ? std::make_shared<Dialogue>(call) : Refuse(call, ToGrpcStatus(admission));
}

}  // namespace linalgd
