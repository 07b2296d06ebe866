#include <array>

#include "proto/codec.h"

namespace linalgd::wire {
namespace {

AttributeInfo DecodeAttributeInfo(const v1::Attribute& message) {
  AttributeInfo info{.name = message.name(),
                     .required = !message.has_default_value(),
                     .choices = {message.choices().begin(), message.choices().end()}};
  for (const AttributeValue& blank :
       std::array<AttributeValue, 5>{false, int64_t{0}, "", Shape{}, 0.0}) {
    if (message.type() == TypeName(blank)) info.default_value = blank;
  }
  if (auto given = DecodeAttribute(message.default_value()); given.ok())
    info.default_value = *given;
  return info;
}

OperationInfo DecodeOperation(const v1::Operation& message) {
  OperationInfo info{.name = message.name(),
                     .summary = message.summary(),
                     .inputs = {message.inputs().begin(), message.inputs().end()},
                     .outputs = {message.outputs().begin(), message.outputs().end()}};
  for (const v1::Attribute& attribute : message.attributes()) {
    info.attributes.push_back(DecodeAttributeInfo(attribute));
  }
  for (const v1::DeviceSupport& support : message.support()) {
    DeviceSupport& row = info.support.emplace_back(DeviceSupport{.device = support.device()});
    for (const int number : support.dtypes()) {
      if (auto dtype = DecodeDType(static_cast<v1::DType>(number)); dtype.ok())
        row.dtypes.push_back(*dtype);
    }
  }
  for (const int rank : message.input_ranks())
    info.input_ranks.push_back(static_cast<InputRank>(v1::InputRank_IsValid(rank) ? rank : 0));
  if (message.has_min_inputs()) info.min_inputs = message.min_inputs();
  info.variadic = message.variadic();
  for (const v1::Omission& omission : message.omissions()) {
    if (auto value = DecodeAttribute(omission.value()); value.ok())
      info.omissions.push_back({omission.output(), omission.attribute(), *value});
  }
  return info;
}

void EncodeOperation(const OperationInfo& info, v1::Operation* message) {
  message->set_name(info.name);
  message->set_summary(info.summary);
  for (const std::string& input : info.inputs) message->add_inputs(input);
  for (const std::string& output : info.outputs) message->add_outputs(output);
  for (const InputRank rank : info.input_ranks)
    message->add_input_ranks(static_cast<v1::InputRank>(rank));
  if (info.min_inputs) message->set_min_inputs(*info.min_inputs);
  message->set_variadic(info.variadic);
  for (const Omission& omission : info.omissions) {
    v1::Omission* encoded = message->add_omissions();
    encoded->set_output(omission.output);
    encoded->set_attribute(omission.attribute);
    EncodeAttribute(omission.value, encoded->mutable_value());
  }
  for (const AttributeInfo& attribute : info.attributes) {
    v1::Attribute* encoded = message->add_attributes();
    encoded->set_name(attribute.name);
    encoded->set_type(TypeName(attribute.default_value));
    if (!attribute.required)
      EncodeAttribute(attribute.default_value, encoded->mutable_default_value());
    for (const std::string& choice : attribute.choices) encoded->add_choices(choice);
  }
  for (const DeviceSupport& support : info.support) {
    v1::DeviceSupport* encoded = message->add_support();
    encoded->set_device(support.device);
    for (const DType dtype : support.dtypes) encoded->add_dtypes(static_cast<v1::DType>(dtype));
  }
}

}  // namespace

ServerInfo DecodeServerInfo(const v1::ServerInfo& message) {
  ServerInfo info{.version = message.version(),
                  .instance_id = message.instance_id(),
                  .cpu_target = message.cpu_target()};
  for (const v1::Device& device : message.devices()) {
    info.devices.push_back({device.name(), device.description(), device.streams(), device.up()});
  }
  for (const auto& [name, value] : message.limits()) info.limits[name] = value;
  for (const v1::Operation& op : message.operations())
    info.operations.push_back(DecodeOperation(op));
  return info;
}

void EncodeServerInfo(const ServerInfo& info, v1::ServerInfo* message) {
  message->set_version(info.version);
  message->set_instance_id(info.instance_id);
  message->set_cpu_target(info.cpu_target);
  for (const DeviceInfo& device : info.devices) {
    v1::Device* encoded = message->add_devices();
    encoded->set_name(device.name);
    encoded->set_description(device.description);
    encoded->set_streams(device.streams);
    encoded->set_up(device.up);
  }
  for (const auto& [name, value] : info.limits) (*message->mutable_limits())[name] = value;
  for (const OperationInfo& op : info.operations) EncodeOperation(op, message->add_operations());
}

ResidentPage DecodeResidentPage(const v1::ListTensorsResponse& message) {
  ResidentPage page{.next_page_token = message.next_page_token()};
  for (const v1::ResidentTensor& encoded : message.tensors()) {
    if (auto resident = DecodeResident(encoded); resident.ok())
      page.tensors.push_back(*std::move(resident));
  }
  return page;
}

void EncodeResidentPage(const ResidentPage& page, v1::ListTensorsResponse* message) {
  for (const ResidentInfo& resident : page.tensors)
    EncodeResident(resident, message->add_tensors());
  message->set_next_page_token(page.next_page_token);
}

Activity DecodeActivity(const v1::ListJobsResponse& message) {
  Activity activity;
  for (const v1::JobInfo& job : message.jobs()) {
    activity.jobs.push_back(
        {job.id(), job.tenant(), job.state(), static_cast<Priority>(job.priority()), job.peer(),
         job.trace_id(), job.steps(), Seconds(job.age_seconds()), Seconds(job.device_seconds())});
  }
  for (const v1::TenantInfo& tenant : message.tenants()) {
    activity.tenants.push_back(
        {tenant.name(), tenant.weight(), Seconds(tenant.device_seconds()), tenant.jobs_answered(),
         tenant.jobs_admitted(), tenant.store_bytes(),
         tenant.has_store_limit() ? std::optional(tenant.store_limit()) : std::nullopt,
         tenant.disk_bytes(),
         tenant.has_disk_limit() ? std::optional(tenant.disk_limit()) : std::nullopt,
         tenant.jobs_turned_away()});
  }
  return activity;
}

void EncodeActivity(const Activity& activity, v1::ListJobsResponse* message) {
  for (const JobInfo& job : activity.jobs) {
    v1::JobInfo* encoded = message->add_jobs();
    encoded->set_id(job.id);
    encoded->set_tenant(job.tenant);
    encoded->set_state(job.state);
    encoded->set_priority(static_cast<v1::Priority>(job.priority));
    encoded->set_peer(job.peer);
    encoded->set_trace_id(job.trace_id);
    encoded->set_steps(job.steps);
    encoded->set_age_seconds(job.age.count());
    encoded->set_device_seconds(job.device_time.count());
  }
  for (const TenantInfo& tenant : activity.tenants) {
    v1::TenantInfo* encoded = message->add_tenants();
    encoded->set_name(tenant.name);
    encoded->set_weight(tenant.weight);
    encoded->set_device_seconds(tenant.device_time.count());
    encoded->set_jobs_answered(tenant.jobs_answered);
    encoded->set_jobs_admitted(tenant.jobs_admitted);
    encoded->set_store_bytes(tenant.store_bytes);
    if (tenant.store_limit) encoded->set_store_limit(*tenant.store_limit);
    encoded->set_disk_bytes(tenant.disk_bytes);
    if (tenant.disk_limit) encoded->set_disk_limit(*tenant.disk_limit);
    encoded->set_jobs_turned_away(tenant.jobs_turned_away);
  }
}

}  // namespace linalgd::wire
