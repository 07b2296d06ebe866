// The fixture that runs each operation's cases on every back end: the CPU on each SIMD target that
// this machine has, and any accelerator. A case that a back end declines counts as not run, and a
// test that has only such cases as skipped. The run ends by printing the counts.
#pragma once

#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/device.h"
#include "kernels/ops/reference.h"
#include "kernels/ops/values.h"
#include "tests/support/tensors.h"

namespace linalgd::test {

struct Backend {
  std::string name;
  std::function<std::unique_ptr<Device>(int threads)> open;
  std::vector<DType> lacks;  // The dtypes that it is not expected to solve or search.
  bool modelled = false;     // And so too slow for the sweeps that only repeat a case.
  bool best_cpu = false;     // The SIMD target that a server would pick here.
};

inline void PrintTo(const Backend& backend, std::ostream* out) { *out << backend.name; }

std::vector<Backend> CpuBackends();
std::vector<Backend> Backends();

using Tensors = std::vector<Tensor>;
using Numbers = std::vector<long double>;

Numbers NumbersOf(const Tensor& tensor);
std::vector<uint64_t> CodesOf(const Tensor& tensor);  // Each element's bits.
Tensor Codes(DType dtype, const std::vector<uint64_t>& codes);

// Why planning refuses the step, if it does.
std::optional<Reason> Refusal(const std::string& op, const Attributes& attributes,
                              const std::vector<TensorSpec>& inputs);

class OpTest : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override { UseThreads(2); }
  void TearDown() override;
  void UseThreads(int threads);

  // Those of `dtypes` that this back end should serve.
  static std::vector<DType> Served(std::vector<DType> dtypes);

  // One launch over all the jobs. Inputs lie off the vector boundary between NaNs, and the stack is
  // dirty, and the test fails if a byte beside an output changes. Inputs that share bytes share a
  // buffer. If the CPU asks for a copy of one, the launch is run again, and must give the same.
  std::vector<absl::StatusOr<Tensors>> RunBatch(const std::string& op, const Attributes& attributes,
                                                const std::vector<Tensors>& jobs);
  Tensors Run(const std::string& op, const Attributes& attributes, const Tensors& inputs);

  // False counts as a case that was not run.
  bool Serves(const std::string& op, const Attributes& attributes, const Tensors& inputs);
  // On the CPU if this back end declines, so that the test can go on to its other cases.
  absl::StatusOr<Tensors> RunOrFallBack(const std::string& op, const Attributes& attributes,
                                        const Tensors& inputs);
  // One job's outputs, as numbers.
  std::vector<Numbers> Example(const std::string& op, const Attributes& attributes,
                               const Tensors& inputs);
  // Runs those of the jobs that this back end serves as one batch, and judges each by the
  // operation's definition.
  void Check(const std::string& op, const Attributes& attributes, std::vector<Tensors> jobs);

  // The operation's reference's verdict on all of a result.
  static Verdict Judged(const std::string& op, const Attributes& attributes, const Tensors& inputs,
                        const Tensors& outputs, Sampler sampler = Sampler());

  // Up to `max_rank` small sizes, now and then 0 or 1, and now and then one past a few vectors.
  Shape RandomShape(int min_rank, int max_rank);
  int64_t Below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  Tensor Edges(DType dtype, Shape shape) { return EdgeValues(dtype, std::move(shape), random_()); }

  std::mt19937_64 random_{1};

 private:
  std::unique_ptr<Device> device_;
  std::unique_ptr<Stream> stream_;
  int64_t ran_ = 0;
  int64_t declined_ = 0;
};

}  // namespace linalgd::test

#define ON_EVERY_BACKEND(suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(linalgd::test::Backends()), \
                           testing::PrintToStringParamName())
#define ON_EVERY_CPU_TARGET(suite)                                                   \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(linalgd::test::CpuBackends()), \
                           testing::PrintToStringParamName())
