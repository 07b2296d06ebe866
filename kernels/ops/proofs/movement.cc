// Each operation's definition gives the bits of one output element from its index, with no walk.

#include "kernels/ops/movement.h"

#include <map>

#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

struct Element {
  const Attributes& attributes;
  std::span<const Tensor> inputs;
  size_t output;
  const Shape& shape;  // The output's.
  Shape index;

  uint64_t From(size_t input) const {
    return BitsAt(inputs[input], PositionOf(inputs[input].spec.shape, index));
  }
  int axis() const { return *AxisOf(attributes, inputs[0].spec); }
};

struct Case {
  Attributes attributes;
  std::vector<Shape> shapes;
};

// The first case is the quick one.
struct Definition {
  uint64_t (*bits)(Element&);
  std::vector<Case> cases;
};

uint64_t MaskedFill(Element& e) {
  if (e.From(1) != 0) return e.From(2);
  return Get<std::string>(e.attributes, "mode") == "zero" ? 0 : e.From(0);
}

uint64_t Lane(Element& e) {
  e.index.back() = Get<std::string>(e.attributes, "lane") == "lowest" ? 0 : e.shape.back() - 1;
  return e.From(0);
}

uint64_t Interleave(Element& e) {
  const int64_t place = e.index.back() + (e.output == 0 ? 0 : e.shape.back());
  e.index.back() = place / 2;
  return e.From(place % 2);
}

uint64_t Deinterleave(Element& e) {
  const int64_t place = 2 * e.index.back() + (e.output == 0 ? 0 : 1);
  e.index.back() = place % e.shape.back();
  return e.From(place / e.shape.back());
}

uint64_t Slice(Element& e) {
  e.index[e.axis()] += Get<int64_t>(e.attributes, "start");
  return e.From(0);
}

uint64_t UpdateSlice(Element& e) {
  const int64_t inside = e.index[e.axis()] - Get<int64_t>(e.attributes, "start");
  if (inside < 0 || inside >= e.inputs[1].spec.shape[e.axis()]) return e.From(0);
  e.index[e.axis()] = inside;
  return e.From(1);
}

uint64_t Transpose(Element& e) {
  const auto& axes = Get<Shape>(e.attributes, "axes");
  const Shape index = e.index;
  const int64_t rank = std::ssize(index);
  for (int64_t i = 0; i < rank; ++i) {
    e.index[axes.empty() ? rank - 1 - i : (axes[i] + rank) % rank] = index[i];
  }
  return e.From(0);
}

const Definition& DefinitionOf(const std::string& op) {
  constexpr int64_t kOne = 1;
  const std::vector<Case> pairs = {{{}, {{2, 7}, {2, 7}}}, {{}, {{5000}, {5000}}}};
  static const auto& definitions = *new std::map<std::string, Definition>{
      {"fill",
       {[](Element& e) { return e.From(0); },
        {{{{"shape", Shape{3, 11}}}, {{}}}, {{{"shape", Shape{20'001}}}, {{}}}}}},
      {"masked_fill",
       {MaskedFill,
        {{{}, {{2, 35}, {35}, {}}}, {{{"mode", "zero"}}, {{3, 5000}, {3, 5000}, {3, 1}}}}}},
      {"broadcast_lane", {Lane, {{{{"lane", "highest"}}, {{2, 35}}}, {{}, {{70, 3}}}}}},
      {"interleave", {Interleave, pairs}},
      {"deinterleave", {Deinterleave, pairs}},
      {"slice",
       {Slice,
        {{{{"axis", kOne}, {"start", kOne}, {"stop", 34 * kOne}}, {{2, 35}}},
         {{{"axis", kOne}, {"start", kOne}, {"stop", 2 * kOne}}, {{700, 3}}}}}},
      {"update_slice",
       {UpdateSlice,
        {{{{"start", kOne}}, {{3, 11}, {1, 11}}},
         {{{"axis", kOne}, {"start", 3 * kOne}}, {{9, 70, 2}, {9, 5, 2}}}}}},
      {"reshape",
       {[](Element& e) { return BitsAt(e.inputs[0], PositionOf(e.shape, e.index)); },
        {{{{"shape", Shape{-1, 2}}}, {{2, 35}}}}}},
      {"transpose", {Transpose, {{{}, {{9, 2}}}, {{{"axes", Shape{1, -1, 0}}}, {{70, 3, 67}}}}}},
  };
  return definitions.at(op);
}

}  // namespace

Proof MovementProof(const std::string& op) {
  const auto probes = [op](DType dtype, bool thorough) {
    std::vector<Probe> all;
    for (const auto& [attributes, shapes] : DefinitionOf(op).cases) {
      std::vector<Tensor>& inputs = all.emplace_back(Probe{attributes}).inputs;
      for (const Shape& shape : shapes) {
        const bool is_mask = op == "masked_fill" && inputs.size() == 1;
        inputs.push_back(is_mask ? FromBits(DType::kBool, shape, [](int64_t i) { return i % 3; })
                                 : EdgeValues(dtype, shape, inputs.size() + 1));
      }
      if (!thorough) break;
    }
    return all;
  };
  const auto holds = [op](const Attributes& attributes, std::span<const Tensor> inputs,
                          std::span<const Tensor> outputs) {
    const auto bits = DefinitionOf(op).bits;
    for (size_t output = 0; output < outputs.size(); ++output) {
      const TensorSpec& spec = outputs[output].spec;
      for (int64_t i = 0; i < spec.elements(); ++i) {
        Element element{attributes, inputs, output, spec.shape, IndexOf(spec.shape, i)};
        if (BitsAt(outputs[output], i) != bits(element)) return false;
      }
    }
    return true;
  };
  return {.probes = probes, .holds = holds, .exact = true};
}

}  // namespace linalgd
