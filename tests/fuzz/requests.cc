#include <future>
#include <thread>

#include "grpcpp/generic/generic_stub.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/values.h"
#include "server/api/requests.h"
#include "server/api/service.h"
#include "server/rpc/raw_server.h"
#include "tests/fuzz/targets.h"
#include "tests/support/unheeding_observer.h"

namespace linalgd::test {
namespace {

class Strict final : public UnheedingObserver {
  void OnAudit(const std::string& /*device*/, Verdict verdict) override {
    Insist(verdict != Verdict::kFail, "a wrong answer");
  }
};

// The real handlers and engine, with limits so small that no job is slow.
class Rig {
 public:
  static Rig& Get() {
    static Rig& rig = *new Rig;
    return rig;
  }

  // A job's memory is given back just after its completion has run.
  void AwaitIdle() const {
    const Clock::time_point deadline = Clock::now() + std::chrono::seconds(20);
    while (engine.stats().queue_jobs > 0 || engine.stats().queue_bytes > 0 || streams.count() > 0) {
      Insist(Clock::now() < deadline, "a job or a stream never let go");
      std::this_thread::yield();
    }
  }

  const EngineOptions limits{.queue_jobs = 16,
                             .queue_bytes = 1 << 20,
                             .max_job_bytes = 64 << 10,
                             .store_bytes = 16 << 10,
                             .audit_rate = 1};
  const ApiOptions options{.stream_unread_bytes = 256 << 10};
  Strict observer;
  Engine engine{{}, cpu::NewCpuDevice(1), limits, observer};
  JobStreams streams{engine, options};
  const std::unique_ptr<Tokens> tokens = ValueOrThrow(Tokens::Open("", engine));
  grpc::ServerBuilder builder;
  RawServer server{builder, 1, RouterFor(LinalgRoutes(engine, streams, *tokens, options))};
  grpc::GenericStub stub{server.InProcessChannel()};
};

template <typename Request>
absl::StatusOr<Job> Decode(std::string_view bytes) {
  grpc::ByteBuffer buffer = Adopt(std::string(bytes));
  Request request;
  const wire::Screening screening = ScreenMessage(buffer, *request.GetDescriptor(), 1 << 16);
  Engine& engine = Rig::Get().engine;
  LINALGD_RETURN_IF_ERROR(
      ParseRequest(buffer, screening, request, engine, engine.TenantNamed(kDefaultTenant))
          .status());
  return wire::DecodeJob(&request);
}

// The first byte picks the RPC.
void RunRequest(std::string_view input) {
  if (input.empty()) return;
  const std::string_view bytes = input.substr(1);
  absl::StatusOr<Job> job = input[0] == 's'   ? Decode<v1::SolveTriangularRequest>(bytes)
                            : input[0] == 'a' ? Decode<v1::ArgMinRequest>(bytes)
                                              : Decode<v1::Job>(bytes);
  Rig& rig = Rig::Get();
  std::promise<absl::StatusOr<Result>> promise;
  const JobHandle handle = rig.engine.Submit(
      job, {}, [&](absl::StatusOr<Result> result, Lease) { promise.set_value(std::move(result)); });
  if (handle != nullptr) rig.engine.Feed(handle, {""}, /*last=*/true);
  const absl::StatusOr<Result> result = promise.get_future().get();
  rig.AwaitIdle();
  if (!result.ok()) {
    Insist(ToError(result.status()).reason != Reason::kInternal, "an internal error");
    const wire::StatusParts parts = wire::EncodeStatus(ToError(result.status()));
    return Insist(parts.text.size() + parts.details.size() < 4096, "an error of 4 KiB");
  }
  v1::Result reply;
  wire::EncodeResult(*result, job->encoding, &reply);
}

// Each operation's own first few cases, for a few dtypes, alone and followed by a second step.
std::vector<Job> SeedJobs() {
  std::vector<Job> jobs;
  for (const Op& op : Catalog()) {
    for (const DType dtype :
         {op.dtypes.front(), op.dtypes[op.dtypes.size() / 2], op.dtypes.back()}) {
      std::vector<TestCase> cases = op.reference.cases(dtype, /*thorough=*/false);
      cases.resize(std::min<size_t>(cases.size(), 12));
      for (const TestCase& test : cases) {
        Job job = JobOf(op, test);
        for (size_t i = 0; i < test.inputs.size(); ++i) {
          const TensorSpec& spec = test.inputs[i].spec;
          // Short tensors leave the fuzzer more of its time for the structure.
          if (spec.bytes() >= 500) job.inputs[i].source = EdgeValues(spec.dtype, {3, 2}, i);
        }
        jobs.push_back(job);
        job.steps.push_back({"reshape", {job.returns[0]}, {"flat"}, {{"shape", Shape{-1}}}});
        job.keeps = {"flat"};
        if (dtype == op.dtypes.back()) jobs.push_back(std::move(job));
      }
    }
  }
  return jobs;
}

std::vector<std::string> RequestSeeds() {
  std::vector<std::string> seeds;
  for (const Job& job : SeedJobs()) {
    v1::Job message;
    wire::EncodeJob(job, nullptr, &message);
    seeds.push_back("j" + message.SerializeAsString());
  }
  v1::ArgMinRequest argmin;
  v1::Tensor& x = *argmin.mutable_x()->mutable_tensor();
  x.set_dtype(v1::DTYPE_FLOAT32);
  x.add_shape(1);
  x.add_floats(2);
  v1::SolveTriangularRequest solve;
  solve.set_triangle(v1::TRIANGLE_LOWER);
  *solve.mutable_a() = *solve.mutable_b() = argmin.x();
  seeds.push_back("s" + solve.SerializeAsString());
  x.set_dtype(v1::DTYPE_INT8);
  x.clear_floats();
  x.add_ints(-3);
  seeds.push_back("a" + argmin.SerializeAsString());
  return seeds;
}

constexpr std::string_view kFrameBreak = "\xFF\xFE\xFD";

// Writes the frames, then closes the stream or, if the input ends in a break, cancels it.
void RunStream(std::string_view input) {
  Rig& rig = Rig::Get();
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  const auto call = rig.stub.PrepareCall(&context, "/linalgd.v1.Linalg/ExecuteStream", &queue);
  grpc::ByteBuffer incoming;
  bool reading = false;
  // Waits for the event tagged `wanted`, and reads every reply meanwhile.
  const auto await = [&](const void* wanted) {
    for (void* tag = nullptr;;) {
      bool ok = false;
      queue.Next(&tag, &ok);
      if (tag == &incoming) reading = ok;
      if (tag == &incoming && ok) call->Read(&incoming, &incoming);
      if (tag == wanted) return ok;
    }
  };
  call->StartCall(&context);
  await(&context);
  call->Read(&incoming, &incoming);
  reading = true;
  const bool cancels = input.ends_with(kFrameBreak);
  for (bool open = true; open && !input.empty();) {
    const size_t end = input.find(kFrameBreak);
    call->Write(Adopt(std::string(input.substr(0, end))), &context);
    open = await(&context);
    input.remove_prefix(end == std::string_view::npos ? input.size() : end + kFrameBreak.size());
  }
  if (cancels) context.TryCancel();
  call->WritesDone(&context);
  await(&context);
  while (reading) await(&incoming);
  grpc::Status status;
  call->Finish(&status, &context);
  await(&context);
  Insist(status.error_code() != grpc::INTERNAL, "an internal error");
  queue.Shutdown();
  rig.AwaitIdle();
}

std::vector<std::string> StreamSeeds() {
  std::vector<std::string> seeds;
  const std::vector<Job> jobs = SeedJobs();
  for (size_t i = 0; i < jobs.size(); i += 9) {
    std::string& seed = seeds.emplace_back();
    v1::StreamRequest frame;
    const auto add = [&](uint64_t tag) {
      frame.set_tag(tag);
      (seed += frame.SerializeAsString()) += kFrameBreak;
      frame.Clear();
    };
    ByteCursor chunks;
    wire::EncodeJob(jobs[i], &chunks, frame.mutable_job());
    add(1);
    wire::EncodeJob(jobs[i], nullptr, frame.mutable_job());
    add(2);
    while (chunks.remaining() > 0) {
      wire::EncodeChunk(chunks, 100, frame.mutable_chunk());
      add(1);
    }
    frame.mutable_cancel();
    add(2);
    if (i % 2 == 0) seed.resize(seed.size() - kFrameBreak.size());
  }
  return seeds;
}

}  // namespace

FuzzTarget JobTarget() { return {"job", RunRequest, RequestSeeds}; }
FuzzTarget StreamTarget() { return {"stream", RunStream, StreamSeeds}; }

}  // namespace linalgd::test
