#include "client/cpp/replicas.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cpp/proxy.h"
#include "client/cpp/transport.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "linalgd/v1/linalgd.grpc.pb.h"
#include "proto/codec.h"

namespace linalgd::sdk {
namespace {

// How long a replica that was late may hold up a call that another can answer.
constexpr std::chrono::seconds kLatePatience{1};

std::unique_ptr<grpc::ClientContext> ContextFor(const Replica& replica,
                                                Clock::time_point deadline) {
  auto context = std::make_unique<grpc::ClientContext>();
  replica.Authorize(*context);
  if (deadline != Clock::time_point::max()) {
    context->set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
  }
  return context;
}

// Replicas share their data folder, so its figures are not summed.
void Merge(const Activity& replica, Activity& all) {
  all.jobs.insert(all.jobs.end(), replica.jobs.begin(), replica.jobs.end());
  for (const TenantInfo& tenant : replica.tenants) {
    const auto sum = std::ranges::find(all.tenants, tenant.name, &TenantInfo::name);
    if (sum == all.tenants.end()) {
      all.tenants.push_back(tenant);
      continue;
    }
    sum->device_time += tenant.device_time;
    sum->jobs_answered += tenant.jobs_answered;
    sum->jobs_admitted += tenant.jobs_admitted;
    sum->jobs_turned_away += tenant.jobs_turned_away;
    sum->store_bytes += tenant.store_bytes;
    if (sum->store_limit) *sum->store_limit += tenant.store_limit.value_or(0);
  }
}

}  // namespace

void AwaitShutdown(grpc::CompletionQueue& queue) {
  queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
  }
}

Replicas::Replicas(const std::string& addresses, const ClientOptions& options)
    : wait_for_server_(options.wait_for_server) {
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    throw Error(Reason::kBadRequest,
                "the token has a space, a line break or a character beyond ASCII");
  }
  for (const absl::string_view part : absl::StrSplit(addresses, ','))
    replicas_.emplace_back(std::string(absl::StripAsciiWhitespace(part)), options);
}

template <typename Ask>
void Replicas::AskUntilAnswered(Clock::time_point deadline, bool ask_all, const Ask& ask) {
  for (int round = 1;; ++round) {
    bool answered = false;
    std::optional<Error> failure;
    std::vector<Replica*> order;
    order.reserve(replicas_.size());
    for (Replica& replica : replicas_) order.push_back(&replica);
    const bool any_prompt = std::ranges::stable_partition(order, [](Replica* replica) {
                              return !replica->late;
                            }).begin() != order.begin();
    for (Replica* replica : order) {
      const bool hurried = any_prompt && replica->late;
      const grpc::Status status =
          ask(*replica, hurried ? std::min(deadline, Clock::now() + kLatePatience) : deadline);
      replica->late = status.error_code() == grpc::DEADLINE_EXCEEDED;
      if (hurried && replica->late && (answered || failure)) continue;
      if (status.ok() && !ask_all) return;
      answered |= status.ok();
      if (status.ok()) continue;
      failure = replica->ErrorFrom(status);
      if (failure->code() != Code::kUnavailable) throw Error(*failure);
    }
    if (answered) return;
    const Clock::duration pause = Backoff(round);
    const bool hopeless = !wait_for_server_ && std::ranges::all_of(replicas_, &Replica::IsDown);
    if (hopeless || deadline - Clock::now() <= 2 * pause) throw Error(*failure);
    std::this_thread::sleep_for(pause);
  }
}

ServerInfo Replicas::Info(Clock::time_point deadline) {
  v1::ServerInfo info;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](Replica& replica, Clock::time_point until) {
    return v1::Linalg::NewStub(replica.Channel())
        ->GetServerInfo(ContextFor(replica, until).get(), {}, &info);
  });
  return wire::DecodeServerInfo(info);
}

std::vector<ResidentInfo> Replicas::List(bool durable, Clock::time_point deadline) {
  std::vector<ResidentInfo> tensors;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](Replica& replica, Clock::time_point until) {
    tensors.clear();
    const auto stub = v1::Linalg::NewStub(replica.Channel());
    v1::ListTensorsRequest request;
    request.set_durable(durable);
    do {
      v1::ListTensorsResponse response;
      grpc::Status status = stub->ListTensors(ContextFor(replica, until).get(), request, &response);
      if (!status.ok()) return status;
      const ResidentPage page = wire::DecodeResidentPage(response);
      tensors.insert(tensors.end(), page.tensors.begin(), page.tensors.end());
      request.set_page_token(page.next_page_token);
    } while (!request.page_token().empty());
    return grpc::Status();
  });
  return tensors;
}

bool Replicas::IsServing(Clock::time_point deadline) {
  // These have the wire form of the health messages, whose own classes would clash with those of an
  // application that links them too.
  using Service = google::protobuf::StringValue;
  using ServingStatus = google::protobuf::Int32Value;
  constexpr int kServing = 1;
  ServingStatus reply;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](Replica& replica, Clock::time_point until) {
    const auto context = ContextFor(replica, until);
    grpc::CompletionQueue queue;
    const auto call =
        grpc::TemplatedGenericStub<Service, ServingStatus>(replica.Channel())
            .PrepareUnaryCall(context.get(), "/grpc.health.v1.Health/Check", {}, &queue);
    grpc::Status status;
    call->StartCall();
    call->Finish(&reply, &status, &status);
    AwaitShutdown(queue);
    return status;
  });
  return reply.value() == kServing;
}

template <typename Response, typename Method, typename Request>
std::vector<Response> Replicas::AskEach(Method method, const Request& request,
                                        Clock::time_point deadline) {
  std::map<std::string, Response> by_peer;
  AskUntilAnswered(deadline, /*ask_all=*/true, [&](Replica& replica, Clock::time_point until) {
    // Each call to a name goes to its next replica, so go on until one comes round again.
    for (std::set<std::string> peers;;) {
      Response response;
      const auto context = ContextFor(replica, until);
      grpc::Status status = std::invoke(method, v1::Linalg::NewStub(replica.Channel()),
                                        context.get(), request, &response);
      if (status.ok()) by_peer.try_emplace(context->peer(), std::move(response));
      if (!status.ok() && status.error_code() != grpc::NOT_FOUND) return status;
      if (!IsDnsName(replica.address()) || !peers.insert(context->peer()).second)
        return grpc::Status();
    }
  });
  std::vector<Response> responses;
  responses.reserve(by_peer.size());
  for (auto& [peer, response] : by_peer) responses.push_back(std::move(response));
  return responses;
}

bool Replicas::Delete(const std::string& id, bool durable, const std::string& tenant,
                      Clock::time_point deadline) {
  v1::DeleteTensorRequest request;
  request.set_id(id);
  request.set_durable(durable);
  request.set_tenant(tenant);
  return !AskEach<v1::DeleteTensorResponse>(&v1::Linalg::Stub::DeleteTensor, request, deadline)
              .empty();
}

bool Replicas::Cancel(const std::string& job_id, Clock::time_point deadline) {
  v1::CancelJobRequest request;
  request.set_id(job_id);
  return std::ranges::any_of(
      AskEach<v1::CancelJobResponse>(&v1::Linalg::Stub::CancelJob, request, deadline),
      &v1::CancelJobResponse::found);
}

Activity Replicas::Jobs(Clock::time_point deadline) {
  Activity all;
  for (const auto& response :
       AskEach<v1::ListJobsResponse>(&v1::Linalg::Stub::ListJobs, v1::ListJobsRequest(), deadline))
    Merge(wire::DecodeActivity(response), all);
  std::ranges::stable_sort(all.jobs, std::greater(),
                           [](const JobInfo& job) { return std::pair(job.device_time, job.age); });
  std::ranges::sort(all.tenants, {}, &TenantInfo::name);
  return all;
}

}  // namespace linalgd::sdk
