#include "client/cli/workload.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "core/status.h"

namespace linalgd::cli {
namespace {

constexpr int kDistinctJobs = 32;
// The jobs' numbers of rows, in turn, with a mean of 64. Kernels take rows in groups, and have
// other code for those left over and for a single one.
constexpr std::array<int64_t, 8> kSearchRows = {64, 1, 127, 15, 113, 38, 90, 64};
// The matrix is diagonally dominant and the unknowns are near 1, so rounding stays far below this.
constexpr float kTolerance = 1e-3F;

class Noise {
 public:
  float operator()() { return uniform_(engine_); }

 private:
  std::minstd_rand engine_{1};  // Every run does the same work.
  std::uniform_real_distribution<float> uniform_{-1, 1};
};

std::vector<CheckedJob> Solves(int64_t n, Client& client) {
  Noise noise;
  const Tensor packed = ValueOrThrow(AllocateTensor({DType::kFloat32, {n * (n + 1) / 2}}));
  std::vector<std::vector<float>> xs(kDistinctJobs, std::vector<float>(n));
  std::vector<std::vector<float>> bs = xs;
  for (std::vector<float>& x : xs) std::ranges::generate(x, std::ref(noise));
  auto* column = reinterpret_cast<float*>(packed.bytes.data());
  for (int64_t j = 0; j < n; column += n - j, ++j) {
    column[0] = 2;
    for (int64_t i = 1; i < n - j; ++i) column[i] = noise() / static_cast<float>(n);
    for (int k = 0; k < kDistinctJobs; ++k) {
      const float x = xs[k][j];
      float* b = &bs[k][j];
      for (int64_t i = 0; i < n - j; ++i) b[i] += column[i] * x;
    }
  }

  const Handle matrix = client.Put(packed);
  std::vector<CheckedJob> jobs(kDistinctJobs);
  for (int k = 0; k < kDistinctJobs; ++k) {
    jobs[k].job.Return(jobs[k].job.SolveTriangular(matrix, bs[k], Uplo::kLower));
    jobs[k].is_right = [x = std::move(xs[k])](const Result& result) {
      // Counting, unlike stopping at the first, vectorises; the check shares the server's cores.
      const std::span<const float> got = result.tensors[0].values<float>();
      if (got.size() != x.size()) return false;
      uint32_t right = 0;
      for (size_t i = 0; i < x.size(); ++i) right += std::abs(got[i] - x[i]) < kTolerance ? 1 : 0;
      return right == x.size();
    };
  }
  return jobs;
}

std::vector<CheckedJob> Searches(const std::string& op, int64_t n) {
  Noise noise;
  std::vector<CheckedJob> jobs(kDistinctJobs);
  for (int k = 0; k < kDistinctJobs; ++k) {
    const int64_t rows = kSearchRows[k % kSearchRows.size()];
    std::vector<float> x(rows * n);
    std::ranges::generate(x, std::ref(noise));
    std::vector<int64_t> planted(rows);
    for (int64_t row = 0; row < rows; ++row) {
      planted[row] = static_cast<int64_t>(std::abs(noise()) * static_cast<float>(n)) % n;
      x[row * n + planted[row]] = op == "argmin" ? -2 : 2;
    }
    jobs[k].job.Return(jobs[k].job.Call(op, {TensorView(x.data(), {rows, n})}).front());
    jobs[k].is_right = [planted](const Result& result) {
      return std::ranges::equal(result.tensors[0].values<int64_t>(), planted);
    };
  }
  return jobs;
}

}  // namespace

std::vector<std::string> BenchOperations() { return {"solve_triangular", "argmin", "argmax"}; }

std::vector<CheckedJob> MakeWorkload(const std::string& op, int64_t n, Client& client) {
  return op == "solve_triangular" ? Solves(n, client) : Searches(op, n);
}

}  // namespace linalgd::cli
