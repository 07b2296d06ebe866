// The C++ SDK of linalgd.
//
//   linalgd::Client client("127.0.0.1:50051");
//   const linalgd::Handle factor = client.Put(packed);
//   const linalgd::Tensor x = client.SolveTriangular(factor, b, linalgd::Uplo::kLower);
//
// Threads: a Client is thread-safe, and concurrent calls share its connections.
// Ownership: no call uses the memory behind a view once it has returned, asynchronous ones
// included. Errors: failures are linalgd::Error, thrown by the call or by its future's get(). A
// busy, draining or restarting server is retried until the deadline.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/activity.h"
#include "core/server_info.h"
#include "job_builder.h"

namespace linalgd {

struct ClientOptions {
  Seconds timeout = std::chrono::seconds(60);  // For each call, retries included.
  // If false, a call fails with UNREACHABLE as soon as every address has refused a connection.
  bool wait_for_server = true;
  // Hears how many bytes of a chunked upload or download have moved. It runs under the client's
  // lock, so it must be quick and must not call the client.
  std::function<void(int64_t done, int64_t total)> on_progress;

  std::string token;  // Sent as a bearer token with every call.
  // Paths of PEM files. Any of them turns TLS on; without `ca` the system's authorities are
  // trusted.
  std::string ca;
  std::string cert;  // With `key`, for a server that asks for a client certificate.
  std::string key;

  // Prefer the replica that a job's largest resident input hashes to, so that replicas add room.
  bool affinity = false;
  Priority priority = Priority::kNormal;  // Among the jobs of the token's tenant.
};

struct CallOptions {
  std::optional<Seconds> timeout;  // Replaces the client's.
  bool durable = false;            // For Put, Append, Delete and List: in the server's data folder.
  std::optional<Priority> priority;  // Replaces the client's.
  std::string traceparent;  // A W3C trace context, whose trace id goes into the server's log.
  std::string tenant;       // For Delete by an admin with no name: whose tensor it is.
};

enum class Trans : uint8_t { kNo, kYes };
enum class Diag : uint8_t { kNonUnit, kUnit };

using Outcome = std::variant<Result, Error>;

class Client : public Operations<Client, Tensor> {
 public:
  // `addresses` are replicas, as HOST:PORT or unix:PATH with commas between. Connects on first use.
  explicit Client(const std::string& addresses = "127.0.0.1:50051", ClientOptions options = {});
  // Calls still in flight fail with CANCELLED. Do not destroy it from one of its callbacks.
  ~Client();
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;

  // --- Jobs. Asynchronous calls block while 1024 jobs or 256 MiB are already in flight.

  Result Run(const JobBuilder& job, const CallOptions& call = {});
  std::future<Result> RunAsync(const JobBuilder& job, const CallOptions& call = {});
  // `done` runs once, normally on the client's own thread. It may start asynchronous calls, but
  // must not wait for one, and must not throw.
  void RunThen(const JobBuilder& job, std::function<void(Outcome)> done,
               const CallOptions& call = {});

  // --- Single operations, as in JobBuilder. The others are in operations.h.

  std::vector<Tensor> Call(std::string op, std::vector<Operand> inputs, Attributes attributes = {},
                           int outputs = 1, const CallOptions& call = {});

  Tensor SolveTriangular(Operand a, Operand b, Uplo uplo, const SolveOptions& options = {},
                         const CallOptions& call = {});
  std::future<Tensor> SolveTriangularAsync(Operand a, Operand b, Uplo uplo,
                                           const SolveOptions& options = {},
                                           const CallOptions& call = {});

  Extremes<Tensor> ArgMin(Operand x, const ArgOptions& options = {}, const CallOptions& call = {});
  Extremes<Tensor> ArgMax(Operand x, const ArgOptions& options = {}, const CallOptions& call = {});
  std::future<Extremes<Tensor>> ArgMinAsync(Operand x, const ArgOptions& options = {},
                                            const CallOptions& call = {});
  std::future<Extremes<Tensor>> ArgMaxAsync(Operand x, const ArgOptions& options = {},
                                            const CallOptions& call = {});

  // BLAS's packed solve, in place, for float or double. With a negative `incx` the first element is
  // at x[(n - 1) * -incx]. Like BLAS it does not look for a zero pivot. On failure x is unchanged.
  template <typename T>
  void Tpsv(Uplo uplo, Trans trans, Diag diag, int64_t n, const T* ap, T* x, int64_t incx);
  template <typename T>
  void Tpsv(Uplo uplo, Trans trans, Diag diag, int64_t n, const Handle& ap, T* x, int64_t incx);

  // --- Resident tensors.

  Handle Put(Operand tensor, const CallOptions& call = {});
  Handle Append(const Handle& parent, Operand rows, const CallOptions& call = {});
  Tensor Get(const Handle& handle, const CallOptions& call = {});
  // Frees it at every address that answers. A handle that can restore its tensor stays usable; for
  // any other it is TENSOR_MISSING if no replica had the tensor.
  void Delete(const Handle& handle, const CallOptions& call = {});

  // --- Unfinished jobs, of the token's tenant or for an admin with no name of all.

  // Those of every address that answers, with the tenants' figures summed.
  Activity Jobs(const CallOptions& call = {});
  // False if no address that answered has such a job.
  bool Cancel(const std::string& job_id, const CallOptions& call = {});

  // --- These describe the first replica that answers.

  std::vector<ResidentInfo> List(const CallOptions& call = {});
  ServerInfo Info(const CallOptions& call = {});
  bool IsServing(const CallOptions& call = {});  // By the standard gRPC health check.

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace linalgd
