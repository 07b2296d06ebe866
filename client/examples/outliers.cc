// Finds the least typical handwritten digits, by their Mahalanobis distance from the mean image.
// The covariance is built and factored on a linalgd server, and stays there. Groups of images are
// then scored asynchronously, all in flight at once.
#include <linalgd/client.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace {

constexpr int64_t kPixels = 64;
constexpr int64_t kColumns = kPixels + 1;  // The last is the digit.
constexpr int64_t kGroupRows = 32;

struct Model {
  linalgd::Handle mean;
  linalgd::Handle factor;  // L, where the covariance is L Lᵀ.
};

std::vector<double> ReadTable(const std::string& path) {
  std::ifstream file(path);
  std::vector<double> table;
  for (std::string line; std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::istringstream cells(line);
    const size_t row_end = table.size() + kColumns;
    for (double cell = 0; cells >> cell;) table.push_back(cell);
    if (table.size() != row_end || !cells.eof()) {
      throw std::runtime_error(line.insert(0, path + " has a line that is not 65 numbers: "));
    }
  }
  if (table.empty()) throw std::runtime_error("cannot read any images from " + path);
  return table;
}

// The strides step over the last column, so nothing is copied to drop it.
linalgd::TensorView Images(const std::vector<double>& table, int64_t first, int64_t count) {
  return {&table[first * kColumns], {count, kPixels}, {kColumns, 1}};
}

Model Fit(linalgd::Client& client, const linalgd::TensorView& view) {
  const linalgd::Tensor images = view.Copy();
  const auto count = static_cast<double>(images.spec.shape[0]);
  // Some pixels are always blank, which leaves the covariance singular without this.
  std::vector<double> ridge(kPixels * kPixels);
  for (int64_t i = 0; i < kPixels; ++i) ridge[i * kPixels + i] = 1;

  linalgd::JobBuilder job;
  const linalgd::Symbol mean = job.Divide(job.Sum(images, 0), count);
  const linalgd::Symbol offsets = job.Subtract(images, mean);
  const linalgd::Symbol covariance =
      job.Add(job.Divide(job.Matmul(offsets, offsets, {.trans_a = true}), count),
              linalgd::TensorView(ridge.data(), {kPixels, kPixels}));
  Model model{job.Keep(mean), job.Keep(job.Cholesky(covariance, linalgd::Uplo::kLower))};
  client.Run(job);
  return model;
}

// The distance of x is the length of z, where L z = x - mean.
std::future<linalgd::Result> Score(linalgd::Client& client, const Model& model,
                                   const linalgd::TensorView& images) {
  linalgd::JobBuilder job;
  const linalgd::Symbol offsets = job.Transpose(job.Subtract(images, model.mean));
  const linalgd::Symbol z = job.SolveTriangular(model.factor, offsets, linalgd::Uplo::kLower);
  job.Return(job.Sqrt(job.Sum(job.Multiply(z, z), 0)));
  return client.RunAsync(job);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) throw std::runtime_error("usage: outliers DIGITS.csv [HOST:PORT]");
  const std::vector<double> table = ReadTable(argv[1]);
  const int64_t rows = std::ssize(table) / kColumns;
  linalgd::Client client(argc > 2 ? argv[2] : "127.0.0.1:50051");
  const Model model = Fit(client, Images(table, 0, rows));

  std::vector<std::future<linalgd::Result>> groups;
  for (int64_t first = 0; first < rows; first += kGroupRows) {
    groups.push_back(
        Score(client, model, Images(table, first, std::min(kGroupRows, rows - first))));
  }
  std::vector<double> distances;
  for (std::future<linalgd::Result>& group : groups) {
    const linalgd::Tensor scores = group.get().tensors[0];
    std::ranges::copy(scores.values<double>(), std::back_inserter(distances));
  }

  std::vector<size_t> farthest(rows);
  std::iota(farthest.begin(), farthest.end(), 0);
  std::ranges::stable_sort(farthest, std::greater(), [&](size_t row) { return distances[row]; });
  farthest.resize(std::min<size_t>(rows, 5));
  for (const size_t row : farthest) {
    const double digit = table[row * kColumns + kPixels];
    std::printf("line %zu, a %.0f: distance %.4f\n", row + 1, digit, distances[row]);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
