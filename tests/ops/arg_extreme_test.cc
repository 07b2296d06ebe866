#include <cmath>
#include <random>

#include "kernels/ops/op.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

// The definition, one element at a time. Returns flat offsets into x.
std::vector<int64_t> Reference(const Tensor& x, int64_t length, int64_t inner, bool max) {
  std::vector<int64_t> winners;
  for (int64_t base = 0; base < x.spec.elements(); base += length * inner) {
    for (int64_t start = base; start < base + inner; ++start) {
      int64_t best = start;
      long double best_value = At(x, best);
      for (int64_t at = start; at < base + length * inner && !std::isnan(best_value); at += inner) {
        const long double value = At(x, at);
        if (std::isnan(value) || (max ? value > best_value : value < best_value)) {
          best = at;
          best_value = value;
        }
      }
      winners.push_back(best);
    }
  }
  return winners;
}

class ArgExtremeTest : public OpTest {
 protected:
  static std::vector<DType> DTypes() { return Served(ArithmeticDTypes()); }

  // Draws from a few random bit patterns, so that ties abound, with now and then an edge value.
  Tensor Random(DType dtype, Shape shape, int64_t length) {
    const int width = ElementBytes(dtype);
    const uint64_t sign = uint64_t{1} << (8 * width - 1);
    const std::vector<uint64_t> edges = {0, sign, 1, sign + 1, sign - 1, ~uint64_t{0}};
    std::vector<uint64_t> common(1 + random_() % (2 * length));
    // A clear second bit keeps floats finite.
    for (uint64_t& bits : common) bits = HoldsDoubles(dtype) ? random_() & ~(sign >> 1) : random_();
    Tensor x = Blank(dtype, std::move(shape));
    for (int64_t i = 0, count = x.spec.elements(); i < count; ++i) {
      const uint64_t draw = random_();
      const uint64_t bits = draw % (2 * length) == 0 ? edges[(draw >> 32) % edges.size()]
                                                     : common[(draw >> 32) % common.size()];
      std::memcpy(x.bytes.data() + i * width, &bits, width);
    }
    return x;
  }

  void ExpectFound(const Tensor& x, int64_t axis, DType index_dtype = DType::kInt64) {
    const int64_t length = x.spec.shape[axis];
    int64_t inner = 1;
    for (int i = static_cast<int>(axis) + 1; i < x.spec.rank(); ++i) inner *= x.spec.shape[i];
    const int width = ElementBytes(x.spec.dtype);
    for (const bool max : {false, true}) {
      SCOPED_TRACE(absl::StrCat(max ? "argmax " : "argmin ", ToString(x.spec), " axis ", axis));
      const Tensors found =
          Run(max ? "argmax" : "argmin",
              {{"axis", axis}, {"index_dtype", Name(index_dtype)}, {"values", true}}, {x});
      const std::vector<int64_t> winners = Reference(x, length, inner, max);
      ASSERT_EQ(found[0].spec.dtype, index_dtype);
      ASSERT_EQ(found[0].spec.elements(), std::ssize(winners));
      for (int64_t i = 0; i < std::ssize(winners); ++i) {
        ASSERT_EQ(At(found[0], i), winners[i] / inner % length) << "result " << i;
        ASSERT_EQ(found[1].bytes.chars().substr(i * width, width),
                  x.bytes.chars().substr(winners[i] * width, width));
      }
    }
  }

  void ExpectFound(DType dtype, const Shape& shape, int64_t axis,
                   DType index_dtype = DType::kInt64) {
    ExpectFound(Random(dtype, shape, shape[axis]), axis, index_dtype);
  }

  std::mt19937_64 random_{21};
};

TEST_P(ArgExtremeTest, WorkedExamples) {
  struct Example {
    std::vector<double> row;
    double argmin;
    double argmax;
  };
  const std::vector<Example> examples = {
      {{3, 1, 1, 2}, 1, 0},   {{4, 7, 7, 1}, 3, 1}, {{2, kNan, -kInf, kNan}, 1, 1},
      {{0.0, -0.0}, 0, 0},    {{-0.0, 0.0}, 0, 0},  {{kInf, kInf, kInf}, 0, 0},
      {{-kInf, -kInf}, 0, 0}, {{kNan, kNan}, 0, 0}};
  for (const DType dtype :
       Served({DType::kFloat16, DType::kBfloat16, DType::kFloat32, DType::kFloat64})) {
    for (const Example& example : examples) {
      const Tensor x = Make(dtype, {std::ssize(example.row)}, example.row);
      EXPECT_EQ(Values(Run("argmin", {}, {x})[0]), std::vector{example.argmin});
      EXPECT_EQ(Values(Run("argmax", {}, {x})[0]), std::vector{example.argmax});
      ExpectFound(x, 0);
    }
  }
}

TEST_P(ArgExtremeTest, ASpecialValueIsFoundAtEveryPosition) {
  const std::vector<std::pair<double, double>> pairs = {{1, kNan},  {-kInf, kNan}, {kInf, 1},
                                                        {-kInf, 1}, {0.0, -0.0},   {-0.0, 0.0},
                                                        {kNan, 1},  {0, 0x1p-24}};
  for (const DType dtype : Served({DType::kFloat16, DType::kFloat32})) {
    for (const int64_t n : {5, 19, 70, 140}) {
      for (const auto& [usual, special] : pairs) {
        const Tensor x = Make(dtype, {n, n}, std::vector(n * n, usual));
        for (int64_t i = 0; i < n; ++i) Set(x, i * n + i, special);
        ExpectFound(x, 1);
      }
    }
  }
}

TEST_P(ArgExtremeTest, EveryRowLengthAroundTheVectorWidths) {
  for (const DType dtype : DTypes()) {
    for (int64_t n = 1; n <= (FullRun() ? 1100 : 132); ++n)
      ExpectFound(dtype, {n < 8 ? 70 : 6, n}, 1);
    for (const int64_t n : {255, 256, 257, 511, 513, 1023, 1025, 2047, 2049, 4097})
      ExpectFound(dtype, {3, n}, 1);
  }
}

// Rows are searched together unless one has a NaN, and a wide row's search depends on its signs.
TEST_P(ArgExtremeTest, ManyRowsOfOneSignOrBothWithTiesAndOneNan) {
  const std::vector<std::vector<double>> pools = {
      {1, 2, 3, 0.5, kInf}, {-1, -2, -3, -0.5}, {0.0, -0.0, 1}, {-kInf, -1, -0.0, 0.0, 1, kInf}};
  for (const DType dtype : Served({DType::kFloat16, DType::kFloat32, DType::kFloat64})) {
    for (const int64_t n : {2, 4, 8, 9, 12, 16, 31, 64, 255, 512, 513, 1100}) {
      for (const std::vector<double>& pool : pools) {
        const int64_t rows = n > 64 && GetParam().modelled ? 2 : 35;
        std::vector<double> values(rows * n, pool[1]);
        for (int64_t i = 0; i < 4 * rows; ++i)
          values[random_() % values.size()] = pool[random_() % pool.size()];
        values[values.size() / 2] = -kNan;
        ExpectFound(Make(dtype, {rows, n}, values), 1);
      }
    }
  }
}

TEST_P(ArgExtremeTest, EveryAxis) {
  for (const DType dtype : DTypes()) {
    for (int64_t inner = 2; inner <= 66; ++inner) ExpectFound(dtype, {2, 5, inner}, 1);
    for (const int64_t axis : {0, 1, 2, 3}) ExpectFound(dtype, {3, 1, 7, 5}, axis);
    ExpectFound(dtype, {300, 67}, 0);
    ExpectFound(dtype, {2, 3, 1025}, 1);
    ExpectFound(dtype, {1500, 3}, 1);
    ExpectFound(dtype, {0, 4}, 1);
    ExpectFound(dtype, {4, 0}, 0);
  }
}

TEST_P(ArgExtremeTest, TheVendorsFortyShapes) {
  using enum DType;
  struct Group {
    DType dtype;
    DType index;
    std::vector<Shape> shapes;  // Rows and valid columns; the SDKs deal with padding.
  };
  const std::vector<Group> groups = {
      {kFloat32,
       kUint32,
       {{8, 8},
        {1024, 8},
        {13, 13},
        {1023, 17},
        {8, 64},
        {260, 64},
        {1, 128},
        {32, 128},
        {3, 4095},
        {2, 16381}}},
      {kFloat16, kUint32, {{2, 16}, {13, 13}, {260, 64}, {3, 8191}, {1, 16381}, {1, 32761}}},
      {kFloat32, kInt32, {{13, 13}}},
      {kFloat16, kInt32, {{13, 13}}},
      {kFloat32, kUint32, {{3, 3473}, {260, 64}, {1023, 17}}},
      {kFloat16, kUint32, {{3, 3473}, {260, 64}, {1023, 17}}},
      {kFloat32, kUint32, {{8, 8}, {8, 8}, {8, 8}, {8, 8}, {1024, 7}, {2, 16381}}},
      {kFloat16, kUint16, {{8, 16}, {8, 16}, {8, 16}, {8, 16}, {1024, 13}, {2, 16381}}},
      {kFloat16, kUint32, {{2, 4096}, {1, 65552}, {272, 112}, {272, 112}}}};
  int count = 0;
  for (const Group& group : groups) {
    for (const Shape& shape : group.shapes) {
      ExpectFound(group.dtype, shape, 1, group.index);
      ++count;
    }
  }
  EXPECT_EQ(count, 40);
}

TEST_P(ArgExtremeTest, TheLastPositionFitsASixteenBitIndex) {
  const Tensor x = Make(DType::kFloat16, {65536}, std::vector<double>(65536, 1));
  Set(x, 65535, 0);
  EXPECT_EQ(Values(Run("argmin", {{"index_dtype", "uint16"}}, {x})[0]), std::vector<double>{65535});
}

TEST_P(ArgExtremeTest, ThreadsKeepTheFirstTie) {
  UseThreads(3);
  constexpr int64_t kCount = 600'000;
  const Tensor x = Blank(DType::kFloat32, {kCount});
  std::memset(x.bytes.data(), 0, x.bytes.size());
  for (const int64_t at : {kCount - 1, kCount / 2 + 7, kCount / 4 + 1}) {
    Set(x, at, -1);
    EXPECT_EQ(Values(Run("argmin", {}, {x})[0]), std::vector{static_cast<double>(at)});
  }
  ExpectFound(DType::kInt32, {2, 150'001}, 1);
  ExpectFound(DType::kInt32, {7000, 40}, 0);
  ExpectFound(DType::kFloat32, {20'000, 14}, 1);
}

TEST_P(ArgExtremeTest, AFewLongSearchesFindTheFirstNanOrInfinity) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBfloat16}) {
    for (const auto& [shape, axis] : {std::pair{Shape{3, 9001}, 1}, {Shape{2, 4507, 3}, 1}}) {
      for (const double special : {double{NAN}, double{INFINITY}, -double{INFINITY}, -0.0}) {
        const Tensor x = FromValues(
            dtype, shape, [&](int64_t) { return Below(3000) == 0 ? special : Below(900); });
        for (const char* op : {"argmin", "argmax"})
          Check(op, {{"axis", int64_t{axis}}, {"values", true}}, {{x}});
      }
    }
  }
}

TEST_P(ArgExtremeTest, ABatchMayMixRowCounts) {
  std::vector<Tensors> jobs;
  for (const int64_t rows : {10, 2, 0, 10})
    jobs.push_back({Random(DType::kFloat32, {rows, 33}, 33)});
  const auto results = RunBatch("argmin", {}, jobs);
  for (size_t i = 0; i < jobs.size(); ++i)
    EXPECT_TRUE(SameBits(results[i]->front(), Run("argmin", {}, jobs[i])[0]));
}

ON_EVERY_BACKEND(ArgExtremeTest);

}  // namespace
}  // namespace linalgd::test
