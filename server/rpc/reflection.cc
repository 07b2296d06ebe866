#include "server/rpc/reflection.h"

#include <set>

#include "google/protobuf/descriptor.pb.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "grpc/reflection/v1alpha/reflection.pb.h"
#include "server/rpc/parsing.h"

namespace linalgd {
namespace {

// The two versions have the same messages under different names.
namespace reflection = grpc::reflection::v1;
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

std::string ServiceOf(const google::protobuf::Descriptor* message) {
  return std::string(message->file()->service(0)->full_name());
}

std::array<std::string, 2> ReflectionServices() {
  return {ServiceOf(Request::descriptor()),
          ServiceOf(grpc::reflection::v1alpha::ServerReflectionRequest::descriptor())};
}

Response Answer(const Request& request, const std::string& service) {
  const auto& pool = *google::protobuf::DescriptorPool::generated_pool();
  Response response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  const FileDescriptor* file =
      request.has_file_by_filename()
          ? pool.FindFileByName(request.file_by_filename())
          : pool.FindFileContainingSymbol(request.file_containing_symbol());
  if (request.has_list_services()) {
    const auto [current, earlier] = ReflectionServices();
    const std::string health = ServiceOf(grpc::health::v1::HealthCheckRequest::descriptor());
    for (const std::string& name : {service, health, current, earlier})
      response.mutable_list_services_response()->add_service()->set_name(name);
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
  Dialogue(Call& call, std::string service) : call_(call), service_(std::move(service)) {
    call.Read(&bytes_);
  }

 private:
  void OnReadDone(bool ok) override {
    if (!ok) return call_.Finish(grpc::Status::OK);
    Request request;
    const absl::Status status = ParseName(bytes_, request);
    status.ok() ? call_.Write(Serialize(Answer(request, service_))) : call_.Finish(status);
  }

  void OnWriteDone(bool ok) override {
    ok ? call_.Read(&bytes_) : call_.Finish(grpc::Status::CANCELLED);
  }

  Call& call_;
  const std::string service_;
  grpc::ByteBuffer bytes_;
};

}  // namespace

Routes ReflectionRoutes(const std::string& service) {
  Routes routes;
  for (const std::string& name : ReflectionServices()) {
    routes[absl::StrCat("/", name, "/ServerReflectionInfo")] = [service](Call& call) {
      return std::make_shared<Dialogue>(call, service);
    };
  }
  return routes;
}

}  // namespace linalgd
