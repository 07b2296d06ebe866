#include "client/cpp/affinity.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "core/tensor_id.h"

namespace linalgd::sdk {
namespace {

std::string RouteOfId(const std::string& id) {
  return absl::BytesToHexString(Sha256().Add(id).Digest().substr(0, 2));
}

}  // namespace

std::string RouteOf(const Request& request) {
  std::optional<HandleFacts> largest;
  const auto bytes_of = [](const HandleFacts& facts) {
    return facts.spec ? facts.spec->bytes() : INT64_MAX;  // A bare id is likely the matrix.
  };
  const auto consider = [&](const Operand& operand) {
    const auto* handle = std::get_if<Handle>(&operand.value);
    if (handle == nullptr) return;
    HandleFacts facts = Access::State(*handle)->Read();
    if (facts.id.empty() && facts.preloaded.empty()) return;
    if (!largest || bytes_of(facts) > bytes_of(*largest)) largest = std::move(facts);
  };
  for (const auto& step : request.steps) std::ranges::for_each(step->inputs, consider);
  std::ranges::for_each(request.returns, consider);
  std::optional<Tensor> put;
  for (const Handle& keep : request.keeps) {
    const std::optional<Operand> source = Access::State(keep)->Read().source;
    consider(source.value_or(keep));
    const Tensor* const tensor = source ? std::get_if<Tensor>(&source->value) : nullptr;
    if (tensor != nullptr && (!put || tensor->bytes.size() > put->bytes.size())) put = *tensor;
  }
  if (!largest) return put ? RouteOfId(TensorId(*put)) : "";
  if (!largest->route.empty()) return largest->route;
  return RouteOfId(largest->preloaded.empty() ? largest->id : largest->preloaded);
}

std::string Preference(const std::string& route, const std::string& replica) {
  return Sha256().Add(route).Add(" ").Add(replica).Digest();
}

}  // namespace linalgd::sdk
