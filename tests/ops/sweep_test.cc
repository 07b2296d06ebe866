// Every length up to past each CPU kernel's last size class, with the element that decides the
// answer at every position. A compiler's mistake may lie in just one of them.
#include <numeric>

#include "kernels/ops/catalog.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

// Past eight of the widest vectors of 16 bits, and two of bytes.
constexpr int64_t kShortLengths = 140;

class SweepTest : public OpTest {
 protected:
  // Rows of `usual` bits, each with `telling` at one of the positions.
  static Tensor OneHot(DType dtype, int64_t length, std::span<const int64_t> positions,
                       uint64_t usual, uint64_t telling) {
    const Tensor x = Blank(dtype, {std::ssize(positions), length});
    WithWidth(ElementBytes(dtype), [&]<typename T>(T) {
      T* const elements = reinterpret_cast<T*>(x.bytes.data());
      std::fill_n(elements, x.spec.elements(), usual);
      for (size_t row = 0; row < positions.size(); ++row)
        elements[row * length + positions[row]] = static_cast<T>(telling);
    });
    return x;
  }

  static std::vector<int64_t> Every(int64_t length) {
    std::vector<int64_t> positions(length);
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }

  // The bits 1 and 2 are in that order in every dtype. Rows go both together and in groups too
  // small for the code that takes sixteen at once.
  void ExpectExtremesAt(DType dtype, int64_t length, const std::vector<int64_t>& positions) {
    for (const bool max : {false, true}) {
      for (const size_t group : {positions.size(), size_t{15}}) {
        std::vector<int64_t> found;
        for (size_t first = 0; first < positions.size(); first += group) {
          const auto part =
              std::span(positions).subspan(first, std::min(group, positions.size() - first));
          const Tensor x = OneHot(dtype, length, part, max ? 1 : 2, max ? 2 : 1);
          const Tensor indices = Run(max ? "argmax" : "argmin", {}, {x})[0];
          std::ranges::copy(indices.values<int64_t>(), std::back_inserter(found));
        }
        ASSERT_EQ(found, positions) << Name(dtype) << " rows of " << length << ", max " << max;
        if (positions.size() <= 15) break;
      }
    }
  }

  // Every element of these operations' results is judged, so every position tells.
  void CheckEveryLength(const std::string& op, const Attributes& attributes,
                        const std::function<Tensors(int64_t)>& inputs_of) {
    std::vector<Tensors> jobs;
    for (int64_t length = 1; length <= (FullRun() ? 600 : kShortLengths); ++length)
      jobs.push_back(inputs_of(length));
    Check(op, attributes, jobs);
  }
};
ON_EVERY_CPU_TARGET(SweepTest);

TEST_P(SweepTest, ArgExtremeOfShortRows) {
  for (const DType dtype : ArithmeticDTypes()) {
    for (int64_t length = 1; length <= kShortLengths; ++length)
      ASSERT_NO_FATAL_FAILURE(ExpectExtremesAt(dtype, length, Every(length)));
  }
}

// The last size class starts past a block of 4 KiB. Here the quick run has every length with a few
// positions, and every position at the lengths where the classes change.
TEST_P(SweepTest, ArgExtremeOfLongRows) {
  for (const DType dtype : {kUint8, kFloat16, kInt32, kFloat32, kFloat64}) {
    const int64_t block = 4096 / ElementBytes(dtype);
    for (int64_t length = kShortLengths; length <= block + 70; ++length) {
      const bool all = length == block / 2 || length == block + 70 || (FullRun() && length < 1100);
      const std::vector<int64_t> few = {0, Below(length), length - 1 - Below(70), length - 1};
      ASSERT_NO_FATAL_FAILURE(ExpectExtremesAt(dtype, length, all ? Every(length) : few));
    }
  }
}

TEST_P(SweepTest, ArgExtremeOfColumns) {
  for (const DType dtype : {kInt8, kBfloat16, kFloat32, kUint64}) {
    for (int64_t n = 2; n <= kShortLengths; ++n) {
      const Tensor indices =
          Run("argmin", {{"axis", int64_t{0}}}, {OneHot(dtype, n, Every(n), 2, 1)})[0];
      ASSERT_EQ(indices.ToVector<int64_t>(), Every(n)) << Name(dtype);
    }
  }
}

// Past a leaf of 512.
TEST_P(SweepTest, Sum) {
  for (const DType dtype : {kInt8, kUint32, kFloat16, kFloat32, kFloat64}) {
    for (int64_t n = 1; n <= 530; n += n < 70 || n >= 510 || FullRun() ? 1 : 110) {
      const uint64_t one = IsFloat(dtype) ? FormatOf(dtype).Nearest(1) : 1;
      for (const int64_t axis : {0, 1}) {
        const Tensor sums = Run("sum", {{"axis", axis}}, {OneHot(dtype, n, Every(n), 0, one)})[0];
        ASSERT_EQ(NumbersOf(sums), Numbers(n, 1)) << Name(dtype) << " axis " << axis;
      }
    }
  }
}

// Query i is point i, the only one that is not zero in dimension i.
TEST_P(SweepTest, Nearest) {
  for (const DType dtype : {kFloat16, kFloat32}) {
    for (int64_t n = 1; n <= 100; ++n) {
      const Tensor points = OneHot(dtype, n, Every(n), 0, FormatOf(dtype).Nearest(1));
      for (const char* metric : {"l2", "inner_product", "cosine"}) {
        ASSERT_EQ(Run("nearest", {{"metric", metric}}, {points, points})[0].ToVector<int64_t>(),
                  Every(n))
            << metric;
      }
    }
  }
}

TEST_P(SweepTest, EveryNumberOfRightHandSides) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const int64_t n : {35, 259}) {  // On each side of where the choice of form changes.
      const Tensor a = Noise(dtype, {n * (n + 1) / 2}, 1, 1.0 / static_cast<double>(n));
      for (int variant = 0; variant < 4; ++variant) {
        const Attributes attributes = {
            {"lower", variant % 2 == 0}, {"trans", variant >= 2}, {"unit_diagonal", true}};
        const Tensor all = Noise(dtype, {n, 66}, 2);
        const Tensor expected = Run("solve_triangular", attributes, {a, all})[0];
        ASSERT_EQ(Judged("solve_triangular", attributes, {a, all}, {expected}), Verdict::kPass);
        for (int64_t k = 1; k < 66; ++k) {
          const auto front = [&](const Tensor& x) {
            return Run("slice", {{"axis", int64_t{1}}, {"start", int64_t{0}}, {"stop", k}}, {x})[0];
          };
          ASSERT_TRUE(
              SameBits(Run("solve_triangular", attributes, {a, front(all)})[0], front(expected)))
              << Name(dtype) << " " << n << " " << k;
        }
      }
    }
  }
}

TEST_P(SweepTest, OperationsOnEachElement) {
  for (const Op& op : Catalog()) {
    const bool unary =
        op.info.inputs == std::vector<std::string>{"x"} && op.info.attributes.empty();
    const bool binary = op.loops != nullptr && op.info.inputs == std::vector<std::string>{"a", "b"};
    for (const DType dtype : unary || binary ? op.dtypes : std::vector<DType>{}) {
      // What takes every dtype only moves bits, by their width.
      if (op.dtypes.size() == kDTypeCount && KindOf(dtype) != DTypeKind::kUnsigned) continue;
      CheckEveryLength(op.info.name, {}, [&](int64_t n) {
        const Tensor x = Edges(dtype, {n});
        if (unary) return Tensors{x};
        const Tensor y = Edges(dtype, {n});
        const auto divisor = [&](int64_t i) { return BitsAt(y, i) | (IsFloat(dtype) ? 0 : 1); };
        return Tensors{x, FromBits(dtype, {n}, divisor)};
      });
    }
  }
}

TEST_P(SweepTest, MaskedFill) {
  for (const DType dtype : {kUint8, kUint16, kUint32, kUint64}) {
    CheckEveryLength("masked_fill", {}, [&](int64_t n) {
      return Tensors{Edges(dtype, {n}), FromBits(kBool, {n}, [&](int64_t) { return Below(2); }),
                     Edges(dtype, {n})};
    });
  }
}

// The pairs that have loops of their own, and one of each kind that goes through the general ones.
TEST_P(SweepTest, Cast) {
  for (const DType from :
       {kBool, kInt8, kUint16, kInt32, kFloat16, kBfloat16, kFloat32, kFloat64}) {
    for (const DType to : {kInt32, kFloat16, kBfloat16, kFloat32, kFloat64, kHifloat8}) {
      if (from != kFloat32 && to != kFloat32 && to != kFloat64) continue;
      CheckEveryLength("cast", {{"dtype", Name(to)}},
                       [&](int64_t n) { return Tensors{Edges(from, {n})}; });
    }
  }
}

}  // namespace
}  // namespace linalgd::test
