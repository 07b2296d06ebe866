#include "client/cli/json_output.h"

#include <cmath>

#include "core/elements.h"
#include "nlohmann/json.hpp"

namespace linalgd::cli {
namespace {

using Json = nlohmann::json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json Describe(const TensorSpec& spec) {
  return {{"dtype", Name(spec.dtype)}, {"shape", spec.shape}};
}

Json Describe(const ResidentInfo& tensor) {
  Json json = Describe(tensor.spec);
  json.update({{"id", tensor.id},
               {"bytes", tensor.spec.bytes()},
               {"preloaded_names", tensor.preloaded_names},
               {"durable", tensor.durable}});
  if (!tensor.tenant.empty()) json["tenant"] = tensor.tenant;
  return json;
}

Json Describe(const std::vector<JobInfo>& jobs) {
  Json list = Json::array();
  for (const JobInfo& job : jobs) {
    list.push_back({{"id", job.id},
                    {"tenant", job.tenant},
                    {"state", job.state},
                    {"priority", Name(job.priority)},
                    {"peer", job.peer},
                    {"trace_id", job.trace_id},
                    {"steps", job.steps},
                    {"age_seconds", job.age.count()},
                    {"device_seconds", job.device_time.count()}});
  }
  return list;
}

Json Describe(const TenantInfo& tenant) {
  const auto limit = [](std::optional<int64_t> bytes) { return bytes ? Json(*bytes) : Json(); };
  return {{"name", tenant.name},
          {"weight", tenant.weight},
          {"device_seconds", tenant.device_time.count()},
          {"jobs_answered", tenant.jobs_answered},
          {"jobs_admitted", tenant.jobs_admitted},
          {"jobs_turned_away", tenant.jobs_turned_away},
          {"store_bytes", tenant.store_bytes},
          {"store_limit", limit(tenant.store_limit)},
          {"disk_bytes", tenant.disk_bytes},
          {"disk_limit", limit(tenant.disk_limit)}};
}

// JSON has no NaN or infinity, so they are spelled as in Protobuf's JSON.
Json Describe(const Number& number) {
  const auto* real = std::get_if<double>(&number);
  if (real != nullptr && std::isnan(*real)) return "NaN";
  if (real != nullptr && std::isinf(*real)) return *real > 0 ? "Infinity" : "-Infinity";
  return std::visit([](auto value) { return Json(value); }, number);
}

Json Describe(const OperationInfo& op) {
  Json attributes = Json::array();
  for (const AttributeInfo& attribute : op.attributes) {
    Json& json = attributes.emplace_back(Json{{"name", attribute.name},
                                              {"type", TypeName(attribute.default_value)},
                                              {"choices", attribute.choices}});
    if (!attribute.required)
      std::visit([&](const auto& value) { json["default_value"] = value; },
                 attribute.default_value);
  }
  Json support = Json::array();
  for (const DeviceSupport& row : op.support) {
    Json dtypes = Json::array();
    for (const DType dtype : row.dtypes) dtypes.push_back(Name(dtype));
    support.push_back({{"device", row.device}, {"dtypes", dtypes}});
  }
  return {{"name", op.name},       {"summary", op.summary},    {"inputs", op.inputs},
          {"outputs", op.outputs}, {"attributes", attributes}, {"support", support}};
}

}  // namespace

std::string ToJson(const Result& result, const std::vector<std::string>& names, bool with_values) {
  Json outputs = Json::array();
  for (size_t i = 0; i < result.tensors.size(); ++i) {
    const Tensor& tensor = result.tensors[i];
    Json& output = outputs.emplace_back(Describe(tensor.spec));
    output["name"] = names[i];
    if (!with_values) continue;
    Json& values = output["values"] = Json::array();
    for (int64_t at = 0, count = NumberCount(tensor.spec); at < count; ++at)
      values.push_back(Describe(GetNumber(tensor, at)));
  }
  const Report& report = result.report;
  Json steps = Json::array();
  for (const Seconds step : report.steps) steps.push_back(step.count());
  return Dump({{"outputs", std::move(outputs)},
               {"report",
                {{"device", report.device},
                 {"fallback", report.fallback},
                 {"batch_size", report.batch_size},
                 {"queue_seconds", report.queue.count()},
                 {"transfer_seconds", report.transfer.count()},
                 {"kernel_seconds", report.kernel.count()},
                 {"paused_seconds", report.paused.count()},
                 {"step_seconds", steps},
                 {"job_id", report.job_id}}}});
}

std::string ToJson(const ResidentInfo& tensor) { return Dump(Describe(tensor)); }

std::string ToJson(const std::vector<ResidentInfo>& tensors) {
  Json list = Json::array();
  for (const ResidentInfo& tensor : tensors) list.push_back(Describe(tensor));
  return Dump(list);
}

std::string ToJson(const ServerInfo& info) {
  Json devices = Json::array();
  for (const DeviceInfo& device : info.devices) {
    devices.push_back({{"name", device.name},
                       {"description", device.description},
                       {"streams", device.streams},
                       {"up", device.up}});
  }
  Json operations = Json::array();
  for (const OperationInfo& op : info.operations) operations.push_back(Describe(op));
  return Dump({{"version", info.version},
               {"instance_id", info.instance_id},
               {"cpu_target", info.cpu_target},
               {"devices", devices},
               {"limits", info.limits},
               {"operations", operations}});
}

std::string ToJson(const std::vector<JobInfo>& jobs) { return Dump(Describe(jobs)); }

std::string ToJson(const Activity& activity) {
  Json tenants = Json::array();
  for (const TenantInfo& tenant : activity.tenants) tenants.push_back(Describe(tenant));
  return Dump({{"tenants", tenants}, {"jobs", Describe(activity.jobs)}});
}

std::string ToJson(const BenchFigures& figures) {
  return Dump({{"jobs", figures.jobs},
               {"jobs_per_second", figures.jobs_per_second},
               {"p50_us", figures.p50_us},
               {"p99_us", figures.p99_us},
               {"mean_batch", figures.mean_batch},
               {"errors", figures.errors}});
}

}  // namespace linalgd::cli
