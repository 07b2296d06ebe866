#include <algorithm>

#include "proto/codec.h"

namespace linalgd::wire {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> DecodeNames(const Names& names) { return {names.begin(), names.end()}; }

void EncodeNames(const std::vector<std::string>& names, Names* message) {
  for (const std::string& name : names) *message->Add() = name;
}

Encoding DecodeEncoding(v1::Encoding encoding) {
  return encoding == v1::ENCODING_LIST ? Encoding::kList : Encoding::kRaw;
}

absl::StatusOr<InputSource> DecodeSource(v1::Input* message) {
  switch (message->source_case()) {
    case v1::Input::kTensor:
      return DecodeTensor(message->mutable_tensor());
    case v1::Input::kId:
      return ResidentId{std::move(*message->mutable_id())};
    case v1::Input::kPreloaded:
      return PreloadedName{message->preloaded()};
    case v1::Input::SOURCE_NOT_SET:
      break;
  }
  return Fail(Reason::kBadRequest, "it is not set; expected a tensor, an id or a preloaded name");
}

absl::Status AddInput(const std::string& name, v1::Input* message, Job& job) {
  absl::StatusOr<InputSource> source = DecodeSource(message);
  if (!source.ok()) return InContext(source.status(), "input " + Quoted(name));
  job.inputs.push_back({name, *std::move(source)});
  return absl::OkStatus();
}

absl::StatusOr<Step> DecodeStep(const v1::Step& message) {
  Step step{message.op(), DecodeNames(message.inputs()), DecodeNames(message.outputs()), {}};
  for (const auto& [name, encoded] : message.attributes()) {
    absl::StatusOr<AttributeValue> value = DecodeAttribute(encoded);
    if (!value.ok()) return InContext(value.status(), "attribute " + Quoted(name));
    step.attributes.emplace(name, *std::move(value));
  }
  return step;
}

void EncodeReport(const Report& report, v1::Report* message) {
  message->set_device(report.device);
  message->set_fallback(report.fallback);
  message->set_batch_size(report.batch_size);
  message->set_queue_seconds(report.queue.count());
  message->set_transfer_seconds(report.transfer.count());
  message->set_kernel_seconds(report.kernel.count());
  message->set_job_id(report.job_id);
  for (const Seconds step : report.steps) message->add_step_seconds(step.count());
  message->set_paused_seconds(report.paused.count());
}

}  // namespace

absl::StatusOr<Job> DecodeJob(v1::Job* message) {
  Job job{.returns = DecodeNames(message->returns()),
          .keeps = DecodeNames(message->keeps()),
          .encoding = DecodeEncoding(message->encoding()),
          .durable = DecodeNames(message->durable()),
          .priority = static_cast<Priority>(message->priority()),
          .traceparent = message->traceparent()};
  const double timeout = message->timeout_seconds();
  if (!(timeout >= 0)) {
    return Fail(Reason::kBadRequest, "timeout_seconds is ", timeout, "; expected 0 (none) or more");
  }
  if (timeout > 0) job.deadline = DeadlineAfter(Seconds(timeout));
  job.inputs.reserve(message->inputs_size());
  for (v1::Input& input : *message->mutable_inputs()) {
    LINALGD_RETURN_IF_ERROR(AddInput(input.name(), &input, job));
  }
  for (const v1::Step& encoded : message->steps()) {
    absl::StatusOr<Step> step = DecodeStep(encoded);
    LINALGD_RETURN_IF_ERROR(AtStep(step.status(), job.steps.size(), encoded.op()));
    job.steps.push_back(*std::move(step));
  }
  return job;
}

absl::StatusOr<Job> DecodeJob(v1::SolveTriangularRequest* message) {
  if (message->triangle() == v1::TRIANGLE_UNSPECIFIED) {
    return Fail(Reason::kBadAttribute,
                "triangle is not set; expected TRIANGLE_LOWER or TRIANGLE_UPPER");
  }
  Attributes attributes = {{"lower", message->triangle() == v1::TRIANGLE_LOWER},
                           {"trans", message->trans()},
                           {"unit_diagonal", message->unit_diagonal()}};
  if (message->has_check_singular()) attributes["check_singular"] = message->check_singular();
  Job job{.returns = {"x"},
          .encoding = DecodeEncoding(message->encoding()),
          .priority = static_cast<Priority>(message->priority())};
  job.steps.push_back({"solve_triangular", {"a", "b"}, job.returns, std::move(attributes)});
  LINALGD_RETURN_IF_ERROR(AddInput("a", message->mutable_a(), job));
  LINALGD_RETURN_IF_ERROR(AddInput("b", message->mutable_b(), job));
  return job;
}

absl::StatusOr<Job> DecodeJob(v1::ArgMinRequest* message) {
  Attributes attributes = {{"values", message->values()}};
  if (message->has_axis()) attributes["axis"] = message->axis();
  if (message->index_dtype() != v1::DTYPE_UNSPECIFIED) {
    LINALGD_ASSIGN_OR_RETURN(const DType index_dtype, DecodeDType(message->index_dtype()));
    attributes["index_dtype"] = Name(index_dtype);
  }
  Job job{.returns = {"indices"},
          .encoding = DecodeEncoding(message->encoding()),
          .priority = static_cast<Priority>(message->priority())};
  if (message->values()) job.returns.emplace_back("values");
  job.steps.push_back({"argmin", {"x"}, job.returns, std::move(attributes)});
  LINALGD_RETURN_IF_ERROR(AddInput("x", message->mutable_x(), job));
  return job;
}

void EncodeJob(const Job& job, ByteCursor* chunks, v1::Job* message) {
  for (const Input& input : job.inputs) {
    v1::Input* encoded = message->add_inputs();
    encoded->set_name(input.name);
    if (const auto* id = std::get_if<ResidentId>(&input.source)) {
      encoded->set_id(id->value);
    } else if (const auto* name = std::get_if<PreloadedName>(&input.source)) {
      encoded->set_preloaded(name->value);
    } else {
      EncodeTensor(std::get<Tensor>(input.source), Encoding::kRaw, chunks,
                   encoded->mutable_tensor());
    }
  }
  for (const Step& step : job.steps) {
    v1::Step* encoded = message->add_steps();
    encoded->set_op(step.op);
    EncodeNames(step.inputs, encoded->mutable_inputs());
    EncodeNames(step.outputs, encoded->mutable_outputs());
    for (const auto& [name, value] : step.attributes) {
      EncodeAttribute(value, &(*encoded->mutable_attributes())[name]);
    }
  }
  EncodeNames(job.returns, message->mutable_returns());
  EncodeNames(job.keeps, message->mutable_keeps());
  EncodeNames(job.durable, message->mutable_durable());
  if (job.encoding == Encoding::kList) message->set_encoding(v1::ENCODING_LIST);
  message->set_priority(static_cast<v1::Priority>(job.priority));
  if (!job.traceparent.empty()) message->set_traceparent(job.traceparent);
  if (job.deadline != Clock::time_point::max()) {
    // Never 0, which would mean no limit.
    message->set_timeout_seconds(std::max(Seconds(job.deadline - Clock::now()).count(), 1e-9));
  }
}

absl::StatusOr<Result> DecodeResult(v1::Result* message, ByteCursor& chunks) {
  const v1::Report& report = message->report();
  Result result{.report = {report.device(),
                           report.fallback(),
                           report.batch_size(),
                           Seconds(report.queue_seconds()),
                           Seconds(report.transfer_seconds()),
                           Seconds(report.kernel_seconds()),
                           report.job_id(),
                           {},
                           Seconds(report.paused_seconds())}};
  for (const double step : report.step_seconds()) result.report.steps.emplace_back(step);
  for (v1::Tensor& encoded : *message->mutable_tensors()) {
    LINALGD_ASSIGN_OR_RETURN(InputSource source, DecodeTensor(&encoded));
    if (const auto* spec = std::get_if<TensorSpec>(&source)) {
      LINALGD_ASSIGN_OR_RETURN(result.tensors.emplace_back(), AllocateTensor(*spec));
      chunks.Add(result.tensors.back().bytes);
    } else {
      LINALGD_RETURN_IF_ERROR(
          Validate(result.tensors.emplace_back(std::get<Tensor>(std::move(source)))));
    }
  }
  for (const v1::ResidentTensor& kept : message->kept()) {
    LINALGD_ASSIGN_OR_RETURN(result.kept.emplace_back(), DecodeResident(kept));
  }
  for (const v1::ResidentTensor& named : message->preloaded()) {
    LINALGD_ASSIGN_OR_RETURN(result.preloaded.emplace_back(), DecodeResident(named));
  }
  return result;
}

void EncodeResult(const Result& result, Encoding encoding, v1::Result* message,
                  ByteCursor* chunks) {
  for (const Tensor& tensor : result.tensors)
    EncodeTensor(tensor, encoding, chunks, message->add_tensors());
  for (const ResidentInfo& kept : result.kept) EncodeResident(kept, message->add_kept());
  for (const ResidentInfo& named : result.preloaded)
    EncodeResident(named, message->add_preloaded());
  EncodeReport(result.report, message->mutable_report());
}

void EncodeResult(const Result& result, Encoding encoding, v1::SolveTriangularResponse* message) {
  EncodeTensor(result.tensors[0], encoding, nullptr, message->mutable_x());
  EncodeReport(result.report, message->mutable_report());
}

void EncodeResult(const Result& result, Encoding encoding, v1::ArgMinResponse* message) {
  EncodeTensor(result.tensors[0], encoding, nullptr, message->mutable_indices());
  if (result.tensors.size() > 1)
    EncodeTensor(result.tensors[1], encoding, nullptr, message->mutable_values());
  EncodeReport(result.report, message->mutable_report());
}

}  // namespace linalgd::wire
