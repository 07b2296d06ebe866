#include "linalgd/job_builder.h"

#include "client/cpp/expression.h"

namespace linalgd {
namespace {

Operand Owned(Operand operand) {
  if (const auto* view = std::get_if<TensorView>(&operand.value)) return view->Copy();
  return operand;
}

Extremes<Symbol> ArgExtreme(JobBuilder& job, const char* op, Operand x, const ArgOptions& options) {
  const std::vector<Symbol> outputs = job.Call(op, {std::move(x)},
                                               {{"axis", options.axis},
                                                {"index_dtype", Name(options.index_dtype)},
                                                {"values", options.values}},
                                               options.values ? 2 : 1);
  return {outputs.front(), options.values ? std::optional(outputs.back()) : std::nullopt};
}

}  // namespace

bool IsLower(Uplo uplo) {
  if (uplo == Uplo::kLower || uplo == Uplo::kUpper) return uplo == Uplo::kLower;
  throw Error(Reason::kBadAttribute, "uplo is unknown; expected Uplo::kLower or Uplo::kUpper");
}

Handle sdk::Access::NewHandle(HandleFacts facts) {
  auto state = std::make_shared<HandleState>();
  state->facts = std::move(facts);
  return Handle(std::move(state));
}

Handle Handle::FromId(std::string id) { return sdk::Access::NewHandle({.id = std::move(id)}); }
Handle Handle::Preloaded(std::string name) {
  return sdk::Access::NewHandle({.preloaded = std::move(name)});
}
std::string Handle::id() const { return state_->Read().id; }
std::optional<TensorSpec> Handle::spec() const { return state_->Read().spec; }

std::vector<Symbol> JobBuilder::Call(std::string op, std::vector<Operand> inputs,
                                     Attributes attributes, int outputs) {
  for (Operand& input : inputs) input = Owned(std::move(input));
  steps_.push_back(std::make_shared<sdk::Node>(
      sdk::Node{std::move(op), std::move(inputs), std::move(attributes), outputs}));
  std::vector<Symbol> symbols;
  symbols.reserve(outputs);
  for (int i = 0; i < outputs; ++i) symbols.push_back({steps_.back(), i});
  return symbols;
}

Symbol JobBuilder::SolveTriangular(Operand a, Operand b, Uplo uplo, const SolveOptions& options) {
  return Call("solve_triangular", {std::move(a), std::move(b)},
              {{"lower", IsLower(uplo)},
               {"trans", options.trans},
               {"unit_diagonal", options.unit_diagonal},
               {"check_singular", options.check_singular}})
      .front();
}

Extremes<Symbol> JobBuilder::ArgMin(Operand x, const ArgOptions& options) {
  return ArgExtreme(*this, "argmin", std::move(x), options);
}

Extremes<Symbol> JobBuilder::ArgMax(Operand x, const ArgOptions& options) {
  return ArgExtreme(*this, "argmax", std::move(x), options);
}

void JobBuilder::Return(Operand value) { returns_.push_back(Owned(std::move(value))); }

Handle JobBuilder::Keep(Operand value, const KeepOptions& options) {
  return keeps_.emplace_back(sdk::Access::NewHandle(
      {.source = kept_values_.emplace_back(Owned(std::move(value))), .durable = options.durable}));
}

Handle JobBuilder::Append(Operand parent, Operand rows, const KeepOptions& options) {
  return Keep(Call("concatenate", {std::move(parent), std::move(rows)}, {{"append", true}}).front(),
              options);
}

}  // namespace linalgd
