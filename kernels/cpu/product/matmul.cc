// Cuts a product into tiles, one BLAS call for each. A call cannot be stopped, so each is short.

#include "kernels/ops/product/matmul.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/blas.h"
#include "kernels/cpu/stacks/lanes.h"

namespace linalgd::cpu {
namespace {

// Every tile packs its parts of both factors, which this many rows or columns pay for.
constexpr int64_t kMinTileSize = 64;
// Multiply-adds in about a twentieth of a second,
constexpr int64_t kTileWork = int64_t{1} << 30;
// and the same where subnormals, which can be hundreds of times slower, may arise.
constexpr int64_t kSlowTileWork = int64_t{1} << 23;

// One of the product's three sizes, cut into nearly equal parts.
struct Cut {
  int64_t size;
  int64_t parts = std::max<int64_t>(1, DivideUp(size, kMaxBlasSize));

  int64_t longest() const { return DivideUp(size, parts); }
  int64_t Start(int64_t part) const { return size * part / parts; }
  int64_t Size(int64_t part) const { return Start(part + 1) - Start(part); }
};

// Without such elements, every product and every sum of products is zero or normal.
template <typename T>
bool HasTinyElements(const View& x, const Executor& executor) {
  const T least = std::sqrt(std::numeric_limits<T>::min()) / std::numeric_limits<T>::epsilon();
  std::atomic<bool> found = false;
  executor.ForEachRange(x.spec->elements(), sizeof(T), [&](int64_t first, int64_t count) {
    T flag = 0;  // Of the elements' own type, so that the loop is vectorised.
    for (const T value : std::span(x.as<T>() + first, count))
      flag = std::abs(value) < least && value != 0 ? 1 : flag;
    if (flag != 0) found = true;
  });
  return found;
}

template <typename T>
std::array<Cut, 3> CutIntoTiles(const Problem& problem, const Product& product,
                                const Executor& executor) {
  std::array<Cut, 3> cuts = {{{product.m}, {product.n}, {product.k}}};
  auto& [m, n, k] = cuts;
  const auto tile_work = [&] { return cuts[0].longest() * cuts[1].longest() * cuts[2].longest(); };
  // A thin product loses less to small tiles than to a look at its factors.
  const bool ordinary = tile_work() > kSlowTileWork && std::min(m.size, n.size) > kMinTileSize &&
                        !HasTinyElements<T>(problem.input(0), executor) &&
                        !HasTinyElements<T>(problem.input(1), executor);
  while (tile_work() > (ordinary ? kTileWork : kSlowTileWork))
    ++std::ranges::max_element(cuts, {}, &Cut::longest)->parts;

  // Threads take whole tiles of the result, so a few tiles should come out even among them.
  for (int64_t tiles = m.parts * n.parts;
       tiles % executor.threads() != 0 && tiles < 4 * executor.threads();
       tiles = m.parts * n.parts) {
    Cut& longer = m.longest() >= n.longest() ? m : n;
    if (longer.longest() < 2 * kMinTileSize || tile_work() * k.parts < 2 * kMinTaskWork) break;
    ++longer.parts;
  }
  return cuts;
}

template <typename T>
void Multiply(const Problem& problem, const Product& product, const Executor& executor) {
  if (product.m == 0 || product.n == 0) return;
  const Matrix<T> a{problem.input(0).as<T>(), product.trans_a ? product.m : product.k,
                    product.trans_a};
  const Matrix<T> b{problem.input(1).as<T>(), product.trans_b ? product.k : product.n,
                    product.trans_b};
  const Matrix<T> c{problem.output(0).as<T>(), product.n};
  const std::array<Cut, 3> cuts = CutIntoTiles<T>(problem, product, executor);
  executor.ParallelFor(cuts[0].parts * cuts[1].parts, [&](int64_t index) {
    const auto& [m, n, k] = cuts;
    const int64_t i = index / n.parts;
    const int64_t j = index % n.parts;
    const Matrix<T> tile = c.From(m.Start(i), n.Start(j));
    for (int64_t row = 0; row < m.Size(i); ++row) std::fill_n(tile.From(row, 0).data, n.Size(j), 0);
    for (int64_t part = 0; k.size > 0 && part < k.parts && !executor.ShouldStop(); ++part) {
      AddProduct<T>(1, a.From(m.Start(i), k.Start(part)), b.From(k.Start(part), n.Start(j)), tile,
                    m.Size(i), k.Size(part), n.Size(j));
    }
  });
}

// Beyond this, BLAS is faster even for a long stack.
bool SuitsLanes(const Product& product) {
  return std::max({product.m, product.k, product.n}) <= kMaxSmallOrder &&
         product.m * product.k * product.n <= 4096;
}

void Matmul(Launch& launch, const Executor& executor) {
  const auto product_of = [&](const Cores& cores) {
    return Product(*launch.attributes, cores.inputs[0], cores.inputs[1]);
  };
  const auto is_small = [&](const Cores& cores) { return SuitsLanes(product_of(cores)); };
  ForEachGroup(launch, executor, is_small, [&](Problems problems, const Executor& group) {
    const Cores& cores = *problems.front().cores;
    if (is_small(cores)) return MultiplyInLanes(product_of(cores), problems);
    const bool single = cores.inputs[0].dtype == DType::kFloat32;
    ForEachProblem(problems, group, [&](const Problem& problem, const Executor& own) {
      (single ? Multiply<float> : Multiply<double>)(problem, product_of(*problem.cores), own);
      return absl::OkStatus();
    });
  });
}

}  // namespace

std::vector<Kernel> MatmulKernels() { return {{"matmul", Matmul}}; }

}  // namespace linalgd::cpu
