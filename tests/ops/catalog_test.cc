#include "kernels/ops/catalog.h"

#include "hwy/targets.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/ops/solve/triangle.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

using CatalogTest = OpTest;
ON_EVERY_BACKEND(CatalogTest);

TEST(Catalog, EveryOperationHasACpuKernel) {
  const auto cpu = cpu::NewCpuDevice(1);
  for (const Op& op : Catalog()) EXPECT_TRUE(cpu->Supports(op.info.name, {}, {})) << op.info.name;
}

TEST(Catalog, AProcessorWithNoneOfOurSimdTargetsGetsThePortableKernels) {
  hwy::SetSupportedTargetsForTest(HWY_SSSE3);  // Which no build has.
  EXPECT_EQ(cpu::SimdTargets(), std::vector<std::string>{"SCALAR"});
  EXPECT_EQ(cpu::NewCpuDevice(1)->traits().targets, std::vector<std::string>{"SCALAR"});
  hwy::SetSupportedTargetsForTest(0);
}

// Each reference accepts the right answer, and none accepts it with its top bits changed.
TEST_P(CatalogTest, EveryCasePassesAndEveryReferenceCanFail) {
  for (const Op& op : Catalog()) {
    for (const DType dtype : op.dtypes) {
      SCOPED_TRACE(op.info.name + " " + Name(dtype));
      int judged = 0;
      int refused = 0;
      for (const TestCase& test : op.reference.cases(dtype, FullRun())) {
        // The larger ones are for the CPU's panels and threads, and the models are slow.
        const bool large = !test.inputs.empty() && test.inputs[0].bytes.size() > 200'000;
        if (GetParam().modelled && !FullRun() && large) continue;
        if (!Serves(op.info.name, test.attributes, test.inputs)) continue;
        const absl::StatusOr<Tensors> outputs =
            RunBatch(op.info.name, test.attributes, {test.inputs}).front();
        ASSERT_EQ(outputs.ok() ? std::nullopt : ToError(outputs.status()).index, test.fault_index);
        if (test.fault_index) continue;
        const auto verdict = [&] {
          return Judged(op.info.name, test.attributes, test.inputs, *outputs, Sampler(1 << 20));
        };
        const Tensor& first = outputs->front();
        ASSERT_EQ(verdict(), Verdict::kPass) << ToString(first.spec);
        const int width = ElementBytes(first.spec.dtype);
        for (int64_t i = width - 1; i < first.bytes.size(); i += width)
          first.bytes.data()[i] ^= std::byte{0x41};
        ++judged;
        refused += verdict() == Verdict::kFail ? 1 : 0;
      }
      EXPECT_GE(2 * refused, judged);
    }
  }
}

TEST(Catalog, AnIndexTypeLimitsTheAxis) {
  for (const auto& [index, most] : {std::pair{"uint16", int64_t{1} << 16},
                                    {"int32", int64_t{1} << 31},
                                    {"uint32", int64_t{1} << 32}}) {
    EXPECT_EQ(Refusal("argmin", {{"index_dtype", index}}, {{kInt8, {most}}}), std::nullopt);
    EXPECT_EQ(Refusal("argmin", {{"index_dtype", index}}, {{kInt8, {most + 1}}}),
              Reason::kBadShape);
  }
  EXPECT_EQ(Refusal("argmin", {}, {{kInt8, {int64_t{1} << 62}}}), std::nullopt);
}

TEST(Catalog, PackedLengthsAndOffsetsDoNotWrap) {
  for (const int64_t n : {32768, 46341, 65536, 65537, 92682, 1 << 30}) {
    const int64_t length = n * (n + 1) / 2;
    const Attributes lower = {{"lower", true}};
    EXPECT_EQ(Refusal("solve_triangular", lower, {{kFloat32, {length}}, {kFloat32, {n}}}),
              std::nullopt);
    EXPECT_EQ(Refusal("solve_triangular", lower,
                      {{kFloat32, {length + (int64_t{1} << 32)}}, {kFloat32, {n}}}),
              Reason::kBadShape);
    for (const bool is_lower : {false, true}) {
      const TriangleLayout layout({{"lower", is_lower}, {"trans", false}, {"unit_diagonal", false}},
                                  {kFloat32, {length}}, n);
      EXPECT_EQ(layout.LineOffset(n - 1) + n - 1, length - 1);
    }
  }
  // Here n(n+1)/2 is 2^39 modulo 2^64.
  EXPECT_EQ(Refusal("solve_triangular", {{"lower", true}},
                    {{kFloat32, {int64_t{1} << 39}}, {kFloat32, {int64_t{1} << 40, 0}}}),
            Reason::kBadShape);
}

}  // namespace
}  // namespace linalgd::test
