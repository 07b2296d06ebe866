// How the self-test checks an operation on a device that it has never met.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/job.h"

namespace linalgd {

struct Probe {
  Attributes attributes;
  std::vector<Tensor> inputs;
  std::optional<int64_t> fault_index;  // Set if it must fail, with this index.
};

struct Proof {
  // Seeded, so every run is the same. The quick set takes milliseconds.
  std::function<std::vector<Probe>(DType dtype, bool thorough)> probes;
  // Judges outputs by the operation's definition. The attributes are complete.
  std::function<bool(const Attributes&, std::span<const Tensor> inputs,
                     std::span<const Tensor> outputs)>
      holds;
  // There is one right answer, so every device must also give the SameAnswer as the CPU.
  bool exact = false;
};

// Bit for bit, but for the sign and payload of a NaN.
bool SameAnswer(const Tensor& a, const Tensor& b);

}  // namespace linalgd
