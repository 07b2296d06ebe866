#include "server/engine/plan/plan_memory.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "core/elements.h"

namespace linalgd {
namespace {

// Sums of declared sizes, each of which may be nearly 2^63.
using Total = absl::int128;

// Generous bounds on the bookkeeping that goes with the data, in the server and in a reply.
constexpr int64_t kBytesPerJob = 512;
constexpr int64_t kBytesPerTensor = 192;
constexpr int64_t kBytesPerStep = 1280;

int64_t Saturate(Total total) {
  return static_cast<int64_t>(std::min<Total>(total, std::numeric_limits<int64_t>::max()));
}

// A stream runs its work in order, so an output may take over the memory of an intermediate as soon
// as the last step that reads it has been queued.
void AssignSlots(Plan& plan) {
  std::vector<size_t> last_step(plan.values.size());
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    for (const size_t value : plan.steps[s].inputs) last_step[value] = s;
    for (const size_t value : plan.steps[s].outputs) last_step[value] = s;
  }
  constexpr size_t kNever = std::numeric_limits<size_t>::max();
  std::vector<size_t> busy_until;
  for (size_t s = 0; s < plan.steps.size(); ++s) {
    for (const size_t index : plan.steps[s].outputs) {
      Value& value = plan.values[index];
      if (value.kept && value.parent) continue;
      const int64_t bytes = value.spec.bytes();
      // What outlives the job gets a slot of exactly its size.
      const bool leaves = value.returned || value.kept;
      for (size_t slot = 0; slot < plan.slots.size(); ++slot) {
        const int64_t misfit = std::abs(plan.slots[slot] - bytes);
        if (busy_until[slot] >= s || (leaves && plan.slots[slot] > bytes)) continue;
        if (!value.slot || misfit < std::abs(plan.slots[*value.slot] - bytes)) value.slot = slot;
      }
      if (!value.slot) {
        value.slot = plan.slots.size();
        plan.slots.push_back(0);
        busy_until.push_back(0);
      }
      plan.slots[*value.slot] = std::max(plan.slots[*value.slot], bytes);
      busy_until[*value.slot] = leaves ? kNever : last_step[index];
    }
  }
}

// The steps run one at a time.
int64_t ScratchBytes(const Plan& plan) {
  int64_t most = 0;
  for (const PlannedStep& step : plan.steps) {
    most = std::max(most, CostOf(*step.op, step.attributes, step.input_specs).scratch_bytes);
  }
  return most;
}

Total EncodedBytes(const TensorSpec& spec, Encoding encoding) {
  if (encoding == Encoding::kRaw) return spec.bytes();
  // A varint is at most two bytes longer than the integer in it.
  return Total(NumberCount(spec)) * (HoldsDoubles(spec.dtype) ? 8 : ElementBytes(spec.dtype) + 2);
}

// An append goes straight after its parent if it can. Otherwise it gets room to grow, if the store
// has that to spare, and if a repair, which also sends all the bytes, would still be within its
// limit.
absl::Status PlaceKeeps(Plan& plan, const Store& store, int64_t max_job_bytes) {
  if (plan.keeps.empty()) return absl::OkStatus();
  const std::string_view tenant = plan.viewer.tenant;
  const auto is_own = [&](const Pin& pin) { return pin != nullptr && pin->tenant == tenant; };
  Total kept = 0;
  std::vector<Pin> pins;
  for (Value& value : plan.values) {
    if (value.resident) pins.push_back(value.resident);
    if (!value.kept || is_own(value.resident)) continue;
    if (value.parent) {
      kept += Store::kAppendBytes;
      if (const Pin& parent = plan.values[*value.parent].resident; is_own(parent))
        value.extension = Extension::Claim(*parent, value.spec.bytes());
    }
    if (!value.extension) kept += Store::Charge(value.spec.bytes());
  }
  const int64_t room = store.RoomBeside(tenant, pins);
  for (Value& value : plan.values) {
    if (!value.kept || !value.parent || value.extension) continue;
    const int64_t bytes = value.spec.bytes();
    const int64_t spare =
        std::clamp<int64_t>(max_job_bytes / 2 - bytes, 0, Block::CapacityFor(bytes) - bytes);
    value.capacity = bytes + Saturate(std::clamp<Total>(room - kept, 0, spare));
    kept += value.capacity - bytes;
  }
  if (kept <= room) return absl::OkStatus();
  return Fail(
      Reason::kTooLarge, "the job keeps ", Saturate(kept), " bytes; the store can take at most ",
      std::max<int64_t>(room, 0),
      store.ReserveOf(tenant)
          ? " (the tenant's store=, less the tensors used by this job)"
          : " (--store-bytes, less the tensors preloaded or used by this job, and any reserves)");
}

}  // namespace

absl::Status PlanMemory(Plan& plan, Encoding encoding, const Store& store,
                        const PlanLimits& limits) {
  AssignSlots(plan);
  const absl::Status keeps_fit = PlaceKeeps(plan, store, limits.max_job_bytes);

  Total data = 0;
  for (const int64_t slot : plan.slots) data += slot;
  Total repairable = 0;
  Total spare = 0;
  for (const Value& value : plan.values) {
    if (value.slot) continue;
    spare += std::max<int64_t>(value.capacity - value.spec.bytes(), 0);
    if ((!value.resident && !value.extension) || value.returned) {
      data += value.spec.bytes();
    } else if (!value.preloaded) {
      repairable += value.spec.bytes();
    }
  }
  // Resident inputs need no reservation, but they count here: a job that runs by id must also be
  // able to run when its client has to send them again.
  if (data + repairable > limits.max_job_bytes) {
    return Fail(Reason::kTooLarge, "the job's inputs, intermediates and outputs need ",
                Saturate(data + repairable), " bytes; at most ", limits.max_job_bytes,
                " are allowed (--max-job-bytes)");
  }

  const auto tensors =
      static_cast<int64_t>(plan.returns.size() + plan.keeps.size() + plan.named.size());
  Total reply = kBytesPerJob + kBytesPerTensor * tensors;
  for (const size_t value : plan.returns) reply += EncodedBytes(plan.values[value].spec, encoding);
  if (limits.max_reply_bytes && reply > *limits.max_reply_bytes) {
    return Fail(Reason::kTooLarge, "the reply needs up to ", Saturate(reply),
                " bytes; one message holds at most ", *limits.max_reply_bytes,
                " (--max-message-bytes), so use ExecuteStream with raw encoding");
  }
  LINALGD_RETURN_IF_ERROR(keeps_fit);

  // A chunked reply is cut from the tensors themselves, but a single message is a copy.
  const Total message = limits.max_reply_bytes ? reply : 0;
  const Total overhead = kBytesPerJob + kBytesPerTensor * (std::ssize(plan.values) + tensors) +
                         kBytesPerStep * std::ssize(plan.steps);
  plan.footprint = Saturate(std::max(data + spare + ScratchBytes(plan), message) + overhead);
  plan.reply_bytes = Saturate(reply);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> UnplannedFootprint(const Job& job, int64_t max_job_bytes) {
  Total data = 0;
  for (const Input& input : job.inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input.source)) data += tensor->bytes.size();
    if (const auto* spec = std::get_if<TensorSpec>(&input.source)) {
      LINALGD_RETURN_IF_ERROR(InContext(Validate(*spec), "input " + Quoted(input.name)));
      data += spec->bytes();
    }
  }
  if (data > max_job_bytes) {
    return Fail(Reason::kTooLarge, "the job's inputs need ", Saturate(data), " bytes; at most ",
                max_job_bytes, " are allowed (--max-job-bytes)");
  }
  const size_t names = job.inputs.size() + job.returns.size() + job.keeps.size();
  return Saturate(data + kBytesPerJob + kBytesPerTensor * names + kBytesPerStep * job.steps.size());
}

}  // namespace linalgd
