#include "linalgd/client.h"

#include "client/cpp/repairer.h"
#include "core/status.h"

namespace linalgd {
namespace {

// A blocking call outlives its use of the caller's memory, so it need not copy a dense view.
Operand Borrowed(Operand operand) {
  if (const auto* view = std::get_if<TensorView>(&operand.value)) return view->Borrow();
  return operand;
}

// Runs the job, and fulfils the future with `extract` of its result.
template <typename T>
std::future<T> Promise(Client& client, const JobBuilder& job, const CallOptions& call,
                       T (*extract)(Result&)) {
  const auto promise = std::make_shared<std::promise<T>>();
  std::future<T> future = promise->get_future();
  client.RunThen(
      job,
      [promise, extract](Outcome outcome) {
        if (auto* result = std::get_if<Result>(&outcome))
          return promise->set_value(extract(*result));
        promise->set_exception(std::make_exception_ptr(std::get<Error>(std::move(outcome))));
      },
      call);
  return future;
}

Result WholeResult(Result& result) { return std::move(result); }
Tensor OnlyTensor(Result& result) { return std::move(result.tensors.front()); }
Extremes<Tensor> IndicesAndValues(Result& result) {
  return {result.tensors.front(),
          result.tensors.size() > 1 ? std::optional(result.tensors.back()) : std::nullopt};
}

std::future<Extremes<Tensor>> RunExtremes(Client& client, JobBuilder& job,
                                          const Extremes<Symbol>& found, const CallOptions& call) {
  job.Return(found.indices);
  if (found.values) job.Return(*found.values);
  return Promise(client, job, call, IndicesAndValues);
}

void CheckBlasArguments(Trans trans, Diag diag, int64_t n, int64_t incx) {
  constexpr int64_t kMaxOrder = int64_t{1} << 31;  // Beyond it the packed length overflows.
  if (trans > Trans::kYes || diag > Diag::kUnit) {
    throw Error(Reason::kBadAttribute,
                "trans or diag is unknown; expected one of their enumerators");
  }
  if (n < 0 || n > kMaxOrder)
    throw Error(Reason::kBadShape, absl::StrCat("n is ", n, "; expected 0 to 2^31"));
  if (incx == 0) throw Error(Reason::kBadRequest, "incx is 0; expected any other stride");
}

template <typename T>
void SolveInPlace(Client& client, Uplo uplo, Trans trans, Diag diag, int64_t n, Operand ap, T* x,
                  int64_t incx) {
  T* const first = incx > 0 || n == 0 || x == nullptr ? x : x - (n - 1) * incx;
  JobBuilder job;
  job.Return(job.SolveTriangular(Borrowed(std::move(ap)), TensorView(first, {n}, {incx}), uplo,
                                 {.trans = trans == Trans::kYes,
                                  .unit_diagonal = diag == Diag::kUnit,
                                  .check_singular = false}));
  if (n == 0) return;
  const Result result = client.Run(job);
  const std::span<const T> solution = result.tensors.front().values<T>();
  for (int64_t i = 0; i < n; ++i) first[i * incx] = solution[i];
}

}  // namespace

struct Client::Impl {
  Impl(const std::string& addresses, ClientOptions client_options)
      : options(std::move(client_options)), replicas(addresses, options) {}
  ~Impl() { transport.Close(); }

  Clock::time_point Deadline(const CallOptions& call) const {
    return DeadlineAfter(call.timeout.value_or(options.timeout));
  }

  const ClientOptions options;
  sdk::Replicas replicas;
  sdk::Transport transport{replicas, options};
  sdk::Repairer repairer{transport, options.affinity};
};

Client::Client(const std::string& addresses, ClientOptions options)
    : impl_(std::make_unique<Impl>(addresses, std::move(options))) {}
Client::~Client() = default;
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;

void Client::RunThen(const JobBuilder& job, std::function<void(Outcome)> done,
                     const CallOptions& call) {
  sdk::Request request = sdk::Access::RequestOf(job);
  request.priority = call.priority.value_or(impl_->options.priority);
  request.traceparent = call.traceparent;
  impl_->repairer.Run(std::move(request), impl_->Deadline(call), std::move(done));
}

std::future<Result> Client::RunAsync(const JobBuilder& job, const CallOptions& call) {
  return Promise(*this, job, call, WholeResult);
}

Result Client::Run(const JobBuilder& job, const CallOptions& call) {
  return RunAsync(job, call).get();
}

std::vector<Tensor> Client::Call(std::string op, std::vector<Operand> inputs, Attributes attributes,
                                 int outputs, const CallOptions& call) {
  for (Operand& input : inputs) input = Borrowed(std::move(input));
  JobBuilder job;
  for (const Symbol& output :
       job.Call(std::move(op), std::move(inputs), std::move(attributes), outputs))
    job.Return(output);
  return Run(job, call).tensors;
}

std::future<Tensor> Client::SolveTriangularAsync(Operand a, Operand b, Uplo uplo,
                                                 const SolveOptions& options,
                                                 const CallOptions& call) {
  JobBuilder job;
  job.Return(job.SolveTriangular(std::move(a), std::move(b), uplo, options));
  return Promise(*this, job, call, OnlyTensor);
}

Tensor Client::SolveTriangular(Operand a, Operand b, Uplo uplo, const SolveOptions& options,
                               const CallOptions& call) {
  return SolveTriangularAsync(Borrowed(std::move(a)), Borrowed(std::move(b)), uplo, options, call)
      .get();
}

std::future<Extremes<Tensor>> Client::ArgMinAsync(Operand x, const ArgOptions& options,
                                                  const CallOptions& call) {
  JobBuilder job;
  return RunExtremes(*this, job, job.ArgMin(std::move(x), options), call);
}

std::future<Extremes<Tensor>> Client::ArgMaxAsync(Operand x, const ArgOptions& options,
                                                  const CallOptions& call) {
  JobBuilder job;
  return RunExtremes(*this, job, job.ArgMax(std::move(x), options), call);
}

Extremes<Tensor> Client::ArgMin(Operand x, const ArgOptions& options, const CallOptions& call) {
  return ArgMinAsync(Borrowed(std::move(x)), options, call).get();
}

Extremes<Tensor> Client::ArgMax(Operand x, const ArgOptions& options, const CallOptions& call) {
  return ArgMaxAsync(Borrowed(std::move(x)), options, call).get();
}

template <typename T>
void Client::Tpsv(Uplo uplo, Trans trans, Diag diag, int64_t n, const T* ap, T* x, int64_t incx) {
  CheckBlasArguments(trans, diag, n, incx);
  SolveInPlace(*this, uplo, trans, diag, n, TensorView(ap, {n * (n + 1) / 2}), x, incx);
}

template <typename T>
void Client::Tpsv(Uplo uplo, Trans trans, Diag diag, int64_t n, const Handle& ap, T* x,
                  int64_t incx) {
  CheckBlasArguments(trans, diag, n, incx);
  SolveInPlace(*this, uplo, trans, diag, n, ap, x, incx);
}

template void Client::Tpsv(Uplo, Trans, Diag, int64_t, const float*, float*, int64_t);
template void Client::Tpsv(Uplo, Trans, Diag, int64_t, const double*, double*, int64_t);
template void Client::Tpsv(Uplo, Trans, Diag, int64_t, const Handle&, float*, int64_t);
template void Client::Tpsv(Uplo, Trans, Diag, int64_t, const Handle&, double*, int64_t);

Handle Client::Put(Operand tensor, const CallOptions& call) {
  JobBuilder job;
  Handle handle =
      job.Keep(call.durable ? Borrowed(std::move(tensor)) : std::move(tensor), {call.durable});
  Run(job, call);
  return handle;
}

Handle Client::Append(const Handle& parent, Operand rows, const CallOptions& call) {
  JobBuilder job;
  Handle handle = job.Append(parent, Borrowed(std::move(rows)), {call.durable});
  Run(job, call);
  return handle;
}

Tensor Client::Get(const Handle& handle, const CallOptions& call) {
  JobBuilder job;
  job.Return(handle);
  return Promise(*this, job, call, OnlyTensor).get();
}

void Client::Delete(const Handle& handle, const CallOptions& call) {
  const sdk::HandleFacts facts = sdk::Access::State(handle)->Read();
  if (!facts.preloaded.empty()) {
    throw Error(Reason::kBadRequest, Quoted(facts.preloaded) + " is preloaded, so it is read-only");
  }
  if (impl_->replicas.Delete(facts.id, call.durable, call.tenant, impl_->Deadline(call)) ||
      facts.source)
    return;
  Error missing(Reason::kTensorMissing, "no replica has the tensor " + Quoted(facts.id));
  missing.missing = {facts.id};
  throw Error(missing);
}

Activity Client::Jobs(const CallOptions& call) {
  return impl_->replicas.Jobs(impl_->Deadline(call));
}
bool Client::Cancel(const std::string& job_id, const CallOptions& call) {
  return impl_->replicas.Cancel(job_id, impl_->Deadline(call));
}

std::vector<ResidentInfo> Client::List(const CallOptions& call) {
  return impl_->replicas.List(call.durable, impl_->Deadline(call));
}
ServerInfo Client::Info(const CallOptions& call) {
  return impl_->replicas.Info(impl_->Deadline(call));
}
bool Client::IsServing(const CallOptions& call) {
  return impl_->replicas.IsServing(impl_->Deadline(call));
}

}  // namespace linalgd
