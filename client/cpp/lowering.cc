#include "client/cpp/lowering.h"

#include <map>
#include <utility>

#include "absl/strings/str_cat.h"

namespace linalgd::sdk {
namespace {

// The most steps that it may take to restore one handle. A longer recipe is swapped for the bytes,
// so that a chain of handles holds bounded memory and a few repairs fit beside a job's own steps.
constexpr int kMaxRecipeSteps = 16;

// Takes the steps behind `operand` off `budget`, and stops once that is spent.
void SpendOnRecipe(const Operand& operand, int& budget) {
  if (budget < 0) return;
  if (const auto* symbol = std::get_if<Symbol>(&operand.value)) {
    --budget;
    for (const Operand& input : symbol->step->inputs) SpendOnRecipe(input, budget);
  } else if (const auto* handle = std::get_if<Handle>(&operand.value)) {
    const std::optional<Operand> source = Access::State(*handle)->Read().source;
    if (!source) return;
    if (std::holds_alternative<Handle>(source->value)) --budget;
    SpendOnRecipe(*source, budget);
  }
}

class Lowering {
 public:
  Lowering(const Request& request, std::set<HandleRef> restore, bool keep_restored)
      : restore_(std::move(restore)), makes_recipes_(!request.keeps.empty()) {
    for (const Handle& keep : request.keeps) restore_.insert(Access::State(keep));
    for (const auto& step : request.steps) Outputs(*step);
    for (const Operand& value : request.returns) out_.job.returns.push_back(NameOf(value));
    // The request's own keeps come first, in its order.
    for (const Handle& keep : request.keeps) Keep(keep, NameOf(keep));
    for (const Handle& keep : request.keeps) restored_.erase(Access::State(keep));
    for (const auto& [state, handle] : restored_) {
      if (keep_restored || !restore_.contains(state)) Keep(handle, NameOf(handle));
    }
    out_.caller_steps.resize(out_.job.steps.size());
    for (int i = 0; const auto& step : request.steps)
      out_.caller_steps[steps_.at(step.get())] = i++;
  }

  Lowered Take() && { return std::move(out_); }

 private:
  std::string NameOf(const Operand& operand) {
    if (const auto* symbol = std::get_if<Symbol>(&operand.value)) {
      return Outputs(*symbol->step).at(symbol->output);
    }
    if (const auto* handle = std::get_if<Handle>(&operand.value)) return NameOfHandle(*handle);
    const auto& tensor = std::get<Tensor>(operand.value);
    for (const Input& input : out_.job.inputs) {
      const auto* sent = std::get_if<Tensor>(&input.source);
      if (sent && sent->bytes.data() == tensor.bytes.data() && sent->spec == tensor.spec)
        return input.name;
    }
    return AddInput(tensor);
  }

  std::string NameOfHandle(const Handle& handle) {
    const HandleRef& state = Access::State(handle);
    const HandleFacts facts = state->Read();
    // A recipe must give the same tensor again, even if a name has come to mean another.
    if (in_recipe_ && !facts.preloaded.empty() && !facts.id.empty())
      return AddInput(ResidentId{facts.id});
    if (const auto known = handles_.find(state); known != handles_.end()) return known->second;
    std::string name;
    if (facts.source && (facts.id.empty() || restore_.contains(state))) {
      sources_.push_back(*facts.source);
      const bool outer = std::exchange(in_recipe_, in_recipe_ || !facts.id.empty());
      name = NameOf(*facts.source);
      in_recipe_ = outer;
      restored_.emplace(state, handle);
    } else if (!facts.preloaded.empty()) {
      name = AddInput(PreloadedName{facts.preloaded});
      // Keeping it tells us its id.
      if (makes_recipes_ && facts.id.empty()) restored_.emplace(state, handle);
    } else {
      name = AddInput(ResidentId{facts.id});
      out_.by_id.push_back({state, facts.id, facts.source.has_value(), facts.times_kept});
    }
    return handles_[state] = name;
  }

  const std::vector<std::string>& Outputs(const Node& node) {
    if (const auto known = steps_.find(&node); known != steps_.end())
      return out_.job.steps[known->second].outputs;
    Step step{.op = node.op, .attributes = node.attributes};
    for (const Operand& input : node.inputs) step.inputs.push_back(NameOf(input));
    for (int i = 0; i < node.outputs; ++i)
      step.outputs.push_back(absl::StrCat("s", out_.job.steps.size(), ".", i));
    steps_[&node] = out_.job.steps.size();
    return out_.job.steps.emplace_back(std::move(step)).outputs;
  }

  std::string AddInput(InputSource source) {
    out_.job.inputs.push_back({absl::StrCat("in", out_.job.inputs.size()), std::move(source)});
    return out_.job.inputs.back().name;
  }

  void Keep(const Handle& handle, const std::string& name) {
    out_.job.keeps.push_back(name);
    KeptHandle& kept = out_.kept.emplace_back(KeptHandle{.handle = Access::State(handle)});
    int budget = kMaxRecipeSteps;
    SpendOnRecipe(handle, budget);
    if (budget >= 0) return;
    kept.fetched = out_.job.returns.size();
    out_.job.returns.push_back(name);
  }

  std::set<HandleRef> restore_;
  const bool makes_recipes_;
  bool in_recipe_ = false;
  std::map<HandleRef, Handle> restored_;
  std::map<HandleRef, std::string> handles_;
  std::map<const Node*, size_t> steps_;  // Their places in the job.
  std::vector<Operand> sources_;  // Keeps the nodes in `steps_` alive if another thread drops them.
  Lowered out_;
};

}  // namespace

Lowered Lower(const Request& request, const std::set<HandleRef>& restore, bool keep_restored) {
  return Lowering(request, restore, keep_restored).Take();
}

void Absorb(const Request& request, const std::vector<KeptHandle>& kept, Result& result) {
  for (size_t i = 0; i < kept.size(); ++i) {
    HandleState& handle = *kept[i].handle;
    if (const std::optional<size_t> place = kept[i].fetched)
      ReplaceSource(handle, result.tensors[*place]);
    const std::lock_guard lock(handle.mutex);
    handle.facts.id = result.kept[i].id;
    handle.facts.spec = result.kept[i].spec;
    ++handle.facts.times_kept;
  }
  result.tensors.resize(request.returns.size());
  result.kept.resize(request.keeps.size());
}

void RenumberStep(const Lowered& lowered, Error& error) {
  if (!error.step || static_cast<size_t>(*error.step) >= lowered.caller_steps.size()) return;
  const std::string sent = absl::StrCat("step ", *error.step, " ");
  error.step = lowered.caller_steps[*error.step];
  if (!error.message.starts_with(sent)) return;
  error.message.replace(0, sent.size(),
                        error.step ? absl::StrCat("step ", *error.step, " ") : "a handle's step ");
}

void ReplaceSource(HandleState& handle, Tensor bytes) {
  const std::lock_guard lock(handle.mutex);
  handle.facts.source = Operand(std::move(bytes));
}

}  // namespace linalgd::sdk
