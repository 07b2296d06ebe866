#include "server/rpc/health.h"

#include <optional>

#include "grpc/health/v1/health.pb.h"
#include "server/rpc/parsing.h"

namespace linalgd {

using grpc::health::v1::HealthCheckRequest;
using grpc::health::v1::HealthCheckResponse;

class Health::Inquiry final : public CallHandler {
 public:
  Inquiry(Health& health, Call& call, bool watch) : health_(health), call_(call), watch_(watch) {
    call.Read(&request_);
  }

  // Writes the status if it is news, or finishes a cancelled call. Needs the lock.
  void Update() {
    if (writing_) return;
    if (cancelled_) {
      health_.watchers_.erase(this);
      return call_.Finish(grpc::Status::CANCELLED);
    }
    const HealthCheckResponse response = Response();
    if (std::exchange(told_, response.status()) == response.status()) return;
    writing_ = true;
    call_.Write(Serialize(response));
  }

 private:
  HealthCheckResponse Response() const {
    HealthCheckResponse response;
    response.set_status(!known_            ? HealthCheckResponse::SERVICE_UNKNOWN
                        : health_.serving_ ? HealthCheckResponse::SERVING
                                           : HealthCheckResponse::NOT_SERVING);
    return response;
  }

  void OnReadDone(bool /*ok*/) override {
    HealthCheckRequest request;
    if (const absl::Status status = ParseName(request_, request); !status.ok())
      return call_.Finish(status);
    known_ = request.service().empty() || request.service() == health_.service_;
    if (!watch_) {
      return known_ ? call_.Reply(Serialize(Response()))
                    : call_.Finish(grpc::Status(grpc::NOT_FOUND, "no such service"));
    }
    const std::lock_guard lock(health_.mutex_);
    health_.watchers_.insert(this);
    Update();
  }

  void OnWriteDone(bool /*ok*/) override {
    const std::lock_guard lock(health_.mutex_);
    writing_ = false;
    Update();
  }

  void OnCancel() override {
    const std::lock_guard lock(health_.mutex_);
    cancelled_ = true;
    if (health_.watchers_.contains(this)) Update();
  }

  Health& health_;
  Call& call_;
  const bool watch_;
  grpc::ByteBuffer request_;
  bool known_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
  std::optional<HealthCheckResponse::ServingStatus> told_;
};

std::shared_ptr<CallHandler> Health::Check(Call& call) {
  return std::make_shared<Inquiry>(*this, call, /*watch=*/false);
}

std::shared_ptr<CallHandler> Health::Watch(Call& call) {
  return std::make_shared<Inquiry>(*this, call, /*watch=*/true);
}

void Health::StopServing() {
  if (!serving_.exchange(false)) return;
  const std::lock_guard lock(mutex_);
  // None is both idle and cancelled, so none leaves the set here.
  for (Inquiry* watcher : watchers_) watcher->Update();
}

}  // namespace linalgd
