#include "client/cpp/lowering.h"

#include <cmath>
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
    if (request.recipe) recipe_ = &*request.recipe;
    for (const Handle& keep : request.keeps) restore_.insert(Access::State(keep));
    for (const auto& step : request.steps) Outputs(*step);
    for (const Operand& value : request.returns) out_.job.returns.push_back(NameOf(value));
    // The request's own keeps come first, in its order.
    for (const Handle& keep : request.keeps) Keep(keep, NameOf(keep), /*own=*/true);
    for (const Handle& keep : request.keeps) restored_.erase(Access::State(keep));
    for (const auto& [state, handle] : restored_) {
      if (keep_restored || !restore_.contains(state)) Keep(handle, NameOf(handle), /*own=*/false);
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
    if (recipe_ != nullptr && !facts.preloaded.empty()) {
      const auto version = recipe_->versions.find(facts.preloaded);
      if (version != recipe_->versions.end()) return AddInput(ResidentId{version->second});
      if (!facts.id.empty()) return AddInput(ResidentId{facts.id});
    }
    if (const auto known = handles_.find(state); known != handles_.end()) return known->second;
    std::string name;
    if (facts.source && (facts.id.empty() || restore_.contains(state))) {
      sources_.push_back(*facts.source);
      const HandleFacts* const outer = std::exchange(recipe_, facts.id.empty() ? recipe_ : &facts);
      name = NameOf(*facts.source);
      recipe_ = outer;
      restored_.emplace(state, handle);
    } else if (!facts.preloaded.empty()) {
      name = AddInput(PreloadedName{facts.preloaded});
      out_.by_name.push_back(state);
      // Keeping it tells us its id, which an old server's result does not.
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

  // Whether the source adds to a handle rows that we have, or that the job can send back.
  bool NoteAppend(const Operand& source, const std::string& name, KeptHandle& kept) {
    const auto* symbol = std::get_if<Symbol>(&source.value);
    if (symbol == nullptr || symbol->step->inputs.size() != 2) return false;
    const Node& node = *symbol->step;
    const auto* parent = std::get_if<Handle>(&node.inputs[0].value);
    const auto* rows = std::get_if<Tensor>(&node.inputs[1].value);
    if (parent == nullptr) return false;
    const HandleFacts facts = Access::State(*parent)->Read();
    const auto has = [&](const char* flag, bool value) {
      return node.attributes.contains(flag) && node.attributes.at(flag) == AttributeValue(value);
    };
    if (node.op == "concatenate" && has("append", true) && rows != nullptr) {
      kept.rows = *rows;
    } else if (node.op == "concatenate" && has("append", true)) {
      kept.rows = out_.job.returns.size();
      out_.job.returns.push_back(NameOf(node.inputs[1]));
    } else if (node.op == "cholesky_append" && has("lower", false) && facts.preloaded.empty() &&
               facts.spec && facts.spec->rank() == 1 && out_.job.steps.size() < kMaxSteps) {
      const int64_t start = facts.spec->shape[0];
      const auto order = static_cast<int64_t>(std::sqrt(2 * static_cast<double>(start)));
      const std::string tail = absl::StrCat("tail", out_.job.steps.size());
      out_.job.steps.push_back(
          {"slice", {name}, {tail}, {{"start", start}, {"stop", start + order + 1}}});
      kept.rows = out_.job.returns.size();
      out_.job.returns.push_back(tail);
    } else {
      return false;
    }
    kept.parent = *parent;
    return true;
  }

  void Keep(const Handle& handle, const std::string& name, bool own) {
    out_.job.keeps.push_back(name);
    KeptHandle& kept = out_.kept.emplace_back(KeptHandle{.handle = Access::State(handle)});
    const HandleFacts facts = kept.handle->Read();
    if (facts.durable) out_.job.durable.push_back(name);
    if (facts.durable || facts.growth ||
        (own && facts.source && NoteAppend(*facts.source, name, kept)))
      return;
    int budget = kMaxRecipeSteps;
    SpendOnRecipe(handle, budget);
    if (budget >= 0) return;
    kept.fetched = out_.job.returns.size();
    out_.job.returns.push_back(name);
  }

  std::set<HandleRef> restore_;
  const bool makes_recipes_;
  const HandleFacts* recipe_ = nullptr;  // The handle being computed again.
  std::map<HandleRef, Handle> restored_;
  std::map<HandleRef, std::string> handles_;
  std::map<const Node*, size_t> steps_;  // Their places in the job.
  std::vector<Operand> sources_;  // Keeps the nodes in `steps_` alive if another thread drops them.
  Lowered out_;
};

std::shared_ptr<const Growth> GrowthOf(const KeptHandle& kept, const Result& result) {
  if (!kept.parent) return nullptr;
  const HandleFacts parent = Access::State(*kept.parent)->Read();
  const auto* place = std::get_if<size_t>(&kept.rows);
  const Tensor& rows = place != nullptr ? result.tensors[*place] : std::get<Tensor>(kept.rows);
  return std::make_shared<Growth>(
      (parent.growth ? *parent.growth : Growth(*kept.parent)).Extended(rows));
}

}  // namespace

Lowered Lower(const Request& request, const std::set<HandleRef>& restore, bool keep_restored) {
  return Lowering(request, restore, keep_restored).Take();
}

void Absorb(const Request& request, const Lowered& lowered, const std::string& route,
            Result& result) {
  std::map<std::string, std::string> versions;
  for (const ResidentInfo& named : result.preloaded) {
    for (const HandleRef& handle : lowered.by_name) {
      const std::lock_guard lock(handle->mutex);
      if (named.preloaded_names != std::vector{handle->facts.preloaded}) continue;
      handle->facts.id = versions[handle->facts.preloaded] = named.id;
      handle->facts.spec = named.spec;
    }
  }
  for (size_t i = 0; i < lowered.kept.size(); ++i) {
    const KeptHandle& kept = lowered.kept[i];
    if (kept.fetched) ReplaceSource(*kept.handle, result.tensors[*kept.fetched]);
    const std::shared_ptr<const Growth> growth = GrowthOf(kept, result);
    // An append's recipe reads the base that its parent's does.
    auto used = growth ? Access::State(*kept.parent)->Read().versions : decltype(versions)();
    used.insert(versions.begin(), versions.end());
    const std::lock_guard lock(kept.handle->mutex);
    HandleFacts& facts = kept.handle->facts;
    facts.id = result.kept[i].id;
    facts.spec = result.kept[i].spec;
    ++facts.times_kept;
    if (i >= request.keeps.size()) continue;
    if (facts.source && !std::holds_alternative<Tensor>(facts.source->value)) facts.route = route;
    for (const auto& [name, id] : used) facts.versions[name] = id;
    if (growth) facts.source = (facts.growth = growth)->Recipe();
    if (facts.durable) facts.source.reset();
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
  handle.facts.growth = nullptr;
}

}  // namespace linalgd::sdk
