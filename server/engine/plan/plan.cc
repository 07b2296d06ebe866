#include "server/engine/plan/plan.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_join.h"
#include "kernels/ops/catalog.h"
#include "server/engine/plan/plan_memory.h"
#include "server/engine/plan/plan_time.h"

namespace linalgd {
namespace {

absl::Status CheckCount(const char* what, size_t count, size_t most) {
  if (count <= most) return absl::OkStatus();
  return Fail(Reason::kTooLarge, "the job has ", count, " ", what, "; at most ", most,
              " are allowed");
}

class Planner {
 public:
  Planner(Store& store, const std::vector<Pin>* held, Plan& plan)
      : store_(store), held_(held), plan_(plan) {}

  absl::Status Run(Job job) && {
    LINALGD_RETURN_IF_ERROR(CheckCount("inputs", job.inputs.size(), kMaxInputs));
    LINALGD_RETURN_IF_ERROR(CheckCount("steps", job.steps.size(), kMaxSteps));
    LINALGD_RETURN_IF_ERROR(CheckCount("returns", job.returns.size(), kMaxInputs));
    LINALGD_RETURN_IF_ERROR(CheckCount("keeps", job.keeps.size(), kMaxInputs));
    const size_t names = job.inputs.size() + 2 * job.steps.size();
    plan_.values.reserve(names);
    names_.reserve(names);
    for (Input& input : job.inputs) {
      if (const absl::Status status = AddInput(input); !status.ok()) {
        return InContext(status, "input " + Quoted(input.name));
      }
    }
    if (!missing_.empty()) return Missing(std::move(missing_), name_is_missing_);
    for (size_t i = 0; i < job.steps.size(); ++i) {
      LINALGD_RETURN_IF_ERROR(AtStep(AddStep(job.steps[i]), i, job.steps[i].op));
    }
    LINALGD_ASSIGN_OR_RETURN(plan_.returns, Resolve(job.returns, "returns"));
    LINALGD_ASSIGN_OR_RETURN(plan_.keeps, Resolve(job.keeps, "keeps"));
    for (const size_t value : plan_.returns) plan_.values[value].returned = true;
    for (const size_t value : plan_.keeps) plan_.values[value].kept = true;
    LINALGD_RETURN_IF_ERROR(CheckCount("durable names", job.durable.size(), kMaxInputs));
    LINALGD_ASSIGN_OR_RETURN(const std::vector<size_t> durable, Resolve(job.durable, "durable"));
    for (const size_t value : durable) {
      if (!plan_.values[value].kept)
        return Fail(Reason::kBadRequest, "durable names ", Quoted(names_[value]),
                    "; expected one of keeps");
      plan_.values[value].durable = true;
    }
    if (!durable.empty()) plan_.to_write = std::make_shared<std::vector<Resident>>();
    return absl::OkStatus();
  }

 private:
  absl::Status Define(const std::string& name, Value value) {
    if (name.empty() || name.size() > kMaxNameBytes) {
      return Fail(Reason::kBadRequest, "the name ", Quoted(name), " has ", name.size(),
                  " bytes; expected 1 to ", kMaxNameBytes);
    }
    if (std::ranges::count(names_, name) > 0) {
      return Fail(Reason::kBadRequest, "the name ", Quoted(name),
                  " is defined twice; expected each name once");
    }
    names_.push_back(name);
    plan_.values.push_back(std::move(value));
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<size_t>> Resolve(const std::vector<std::string>& names,
                                              const char* field) const {
    std::vector<size_t> values;
    values.reserve(names.size());
    for (const std::string& name : names) {
      const auto found = std::ranges::find(names_, name);
      if (found == names_.end()) {
        return Fail(Reason::kBadRequest, field, " names ", Quoted(name),
                    "; expected an input or the output of an earlier step");
      }
      values.push_back(found - names_.begin());
    }
    return values;
  }

  static absl::StatusOr<Value> ValueOf(Tensor& tensor) {
    LINALGD_RETURN_IF_ERROR(Validate(tensor));
    return Value{.spec = std::move(tensor.spec), .host = std::move(tensor.bytes)};
  }

  static absl::StatusOr<Value> ValueOf(TensorSpec& spec) {
    LINALGD_RETURN_IF_ERROR(Validate(spec));
    return Value{.spec = std::move(spec), .awaited = true};
  }

  Pin Find(const ResidentId& id) {
    plan_.reads_by_id = true;
    if (held_ == nullptr) return store_.Find(plan_.viewer, id);
    // The store's own may have moved to a newer block since.
    if (Pin pin = store_.Peek(plan_.viewer, id.value)) return pin;
    const auto found = std::ranges::find(*held_, id.value, &Resident::id);
    return found != held_->end() ? *found : nullptr;
  }

  // A job sees one version of a name, however often it uses it.
  Pin Find(const PreloadedName& name) {
    Pin& pin = plan_.named[name.value];
    if (pin == nullptr) pin = store_.Find(name);
    if (missing_.empty()) name_is_missing_ = pin == nullptr;
    return pin;
  }

  template <typename Reference>
  absl::StatusOr<Value> ValueOf(Reference& reference) {
    if (const Pin pin = Find(reference))
      return Value{.spec = pin->tensor.spec,
                   .host = pin->tensor.bytes,
                   .resident = pin,
                   .copy_id = CopyId(pin->tenant, pin->id),
                   .preloaded = std::is_same_v<Reference, PreloadedName>};
    if (std::ranges::count(missing_, reference.value) == 0) missing_.push_back(reference.value);
    return Value{};
  }

  absl::Status AddInput(Input& input) {
    LINALGD_ASSIGN_OR_RETURN(
        Value value, std::visit([this](auto& from) { return this->ValueOf(from); }, input.source));
    return Define(input.name, std::move(value));
  }

  absl::Status AddStep(Step& step) {
    const Op* const op = FindOp(step.op);
    if (op == nullptr) {
      const auto append_name = [](std::string* out, const Op& known) { *out += known.info.name; };
      return Fail(Reason::kUnknownOp, "unknown operation; expected one of ",
                  absl::StrJoin(Catalog(), ", ", append_name));
    }
    PlannedStep& planned = plan_.steps.emplace_back(PlannedStep{.op = op});
    LINALGD_ASSIGN_OR_RETURN(planned.attributes,
                             CompleteAttributes(*planned.op, std::move(step.attributes)));
    LINALGD_ASSIGN_OR_RETURN(planned.inputs, Resolve(step.inputs, "inputs"));
    planned.input_specs.reserve(planned.inputs.size());
    for (const size_t value : planned.inputs)
      planned.input_specs.push_back(plan_.values[value].spec);
    LINALGD_ASSIGN_OR_RETURN(std::vector<TensorSpec> outputs,
                             InferOutputs(*planned.op, planned.attributes, planned.input_specs));
    if (step.outputs.size() != outputs.size()) {
      return Fail(Reason::kBadRequest, "got ", step.outputs.size(), " output names; expected ",
                  outputs.size(), " with these attributes");
    }
    planned.dtype = (planned.inputs.empty() ? outputs : planned.input_specs).front().dtype;
    const bool appends = planned.op->appends != nullptr &&
                         planned.op->appends(planned.attributes, planned.input_specs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      planned.outputs.push_back(plan_.values.size());
      LINALGD_RETURN_IF_ERROR(Define(
          step.outputs[i], {.spec = std::move(outputs[i]),
                            .computed = true,
                            .parent = appends ? std::optional(planned.inputs[0]) : std::nullopt}));
    }
    return absl::OkStatus();
  }

  Store& store_;
  const std::vector<Pin>* const held_;
  Plan& plan_;
  // The job's own, one for each value. A few hundred at most.
  std::vector<std::string_view> names_;
  std::vector<std::string> missing_;
  bool name_is_missing_ = false;  // The first of those is a name.
};

void MakeBatchKey(Plan& plan) {
  constexpr size_t kUsualKeyBytes = 224;
  plan.batch_key.reserve(kUsualKeyBytes);
  for (const PlannedStep& step : plan.steps) {
    const Op& op = *step.op;
    absl::StrAppend(&plan.batch_key, op.info.name, " ",
                    op.batch_extent(step.attributes, step.input_specs));
    for (const auto& [name, value] : step.attributes) {
      if (std::ranges::count(op.unbatched, name) > 0) continue;
      // With its name, since a step may leave some attributes out.
      absl::StrAppend(&plan.batch_key, " ", name, "=", ToString(value));
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      const Value& input = plan.values[step.inputs[i]];
      const bool shared = op.shared_input == i && input.resident != nullptr;
      // An input that may be left out has one dtype, so jobs with and without it share a launch.
      if (op.info.variadic || std::cmp_less(i, op.info.min_inputs.value_or(kMaxInputs))) {
        absl::StrAppend(&plan.batch_key, " ",
                        shared ? input.copy_id.c_str() : Name(input.spec.dtype));
      }
    }
    plan.batch_key += ';';
  }
}

}  // namespace

absl::Status MakePlan(Job job, Store& store, const PlanLimits& limits, const std::vector<Pin>* held,
                      Plan& plan) {
  const Encoding encoding = job.encoding;
  LINALGD_RETURN_IF_ERROR(Planner(store, held, plan).Run(std::move(job)));
  LINALGD_RETURN_IF_ERROR(PlanMemory(plan, encoding, store, limits));
  MakeBatchKey(plan);
  EstimateTime(plan);
  return absl::OkStatus();
}

absl::StatusOr<Plan> MakePlan(Job job, Store& store) {
  Plan plan;
  LINALGD_RETURN_IF_ERROR(MakePlan(std::move(job), store, {}, nullptr, plan));
  return plan;
}

}  // namespace linalgd
