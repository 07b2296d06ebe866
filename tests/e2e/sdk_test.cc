// The C++ SDK's calls, against the real server.

#include <cmath>
#include <limits>
#include <numeric>

#include "gtest/gtest.h"
#include "linalgd/client.h"
#include "tests/support/server_process.h"
#include "tests/support/tensors.h"
#include "tests/support/triangles.h"

namespace linalgd::test {
namespace {

using enum DType;
using Vector = std::vector<float>;

const Vector kPacked = {2, 1, 4, 3, 5, 8};

template <typename Call>
Error ErrorOf(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  return {Reason::kInternal, "the call succeeded"};
}

class SdkTest : public testing::Test {
 protected:
  ServerProcess server_;
  Client client_{server_.address()};
  std::mt19937 random_{23};
};

TEST_F(SdkTest, EachOperationsMethodReachesIt) {
  using Numbers = std::vector<double>;
  Client& c = client_;
  const Vector x = {1, 4};
  const Vector y = {2, 2};
  const Tensor square = Make(kFloat32, {2, 2}, {4, 2, 2, 10});
  const std::vector<int8_t> word = {12};
  const std::vector<std::pair<Tensor, Numbers>> cases = {
      {c.Add(x, Vector{1}, {.pair = true}), {2, 4}},
      {c.Subtract(8.0F, x), {7, 4}},
      {c.Multiply(x, y), {2, 8}},
      {c.Divide(41.0F, 41.0F, {.reciprocal = true}), {1 - 0x1p-24}},
      {c.Minimum(x, y), {1, 2}},
      {c.Maximum(x, y), {2, 4}},
      {c.Log(1.0), {0}},
      {c.Sqrt(x), {1, 2}},
      {c.Cast(300.5, kUint8), {255}},
      {c.Cast(300.5, kUint8, {.rounding = "ceil", .saturate = false}), {45}},
      {c.Fill(7, {3}), {7, 7, 7}},
      {c.MaskedFill(x, std::array{true, false}, 9.0F, "zero"), {9, 0}},
      {c.BroadcastLane(x, "highest"), {4, 4}},
      {c.Interleave(x, y)[1], {4, 2}},
      {c.Deinterleave(x, Vector{5, 6})[0], {1, 5}},
      {c.Slice(square, 1, 2, 1), {2, 10}},
      {c.UpdateSlice(x, Vector{9}, 1), {1, 9}},
      {c.Transpose(c.Reshape(kPacked, {2, -1})), {2, 3, 1, 5, 4, 8}},
      {c.CountOnes(word), {2}},
      {c.CountZeros(word), {6}},
      {c.LeadingZeros(word), {4}},
      {c.SignRun(word), {3}},
      {c.FirstOne(int8_t{8}), {3}},
      {c.FirstZero(word), {0}},
      {c.DivisionMagic(7U)[1], {3}},
      {c.Cholesky(square, Uplo::kUpper), {2, 1, 0, 3}},
      {c.ChoSolve(c.Cholesky(square, Uplo::kLower, true), Vector{8, 22}, Uplo::kLower), {1, 2}},
      {c.Matmul(x, Make(kFloat32, {1, 2}, {3, 5}), {.trans_b = true}), {23}},
      {c.Diagonal(kPacked, Uplo::kLower), {2, 3, 8}},
      {c.Sum(square, 0), {6, 12}},
      {c.Nearest(square, square, {.k = 2, .metric = "inner_product"})[0], {1, 0, 1, 0}}};
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(Values(cases[i].first), cases[i].second) << i;

  JobBuilder job;
  job.Return(job.Sum(job.Multiply(job.Interleave(x, y)[0], 10.0F)));
  EXPECT_EQ(Values(c.Run(job).tensors[0]), Numbers{30});
  EXPECT_EQ(ErrorOf([&] { c.Add(x, 2.0); }).reason, Reason::kBadDtype);
}

TEST_F(SdkTest, SolvesEveryVariantInlineAndResident) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (const Variant& variant : AllVariants()) {
      const Tensor a = RandomTriangle(variant, dtype, 70, random_);
      const Tensor b = RandomTensor(dtype, {70, 3}, random_);
      const Uplo uplo = variant.lower ? Uplo::kLower : Uplo::kUpper;
      const SolveOptions options{.trans = variant.trans, .unit_diagonal = variant.unit};
      const Tensor x = client_.SolveTriangular(a, b, uplo, options);
      EXPECT_LT(Judge(variant, a, b, x).netlib, 16) << variant.Describe();
      EXPECT_TRUE(
          SameBits(client_.SolveTriangularAsync(client_.Put(a), b, uplo, options).get(), x));
    }
  }
}

TEST_F(SdkTest, TpsvTakesAnyIncrementAndSparesTheGaps) {
  const auto solved = [&](Vector x, int64_t incx) {
    client_.Tpsv(Uplo::kUpper, Trans::kNo, Diag::kNonUnit, 3, kPacked.data(), x.data(), incx);
    return x;
  };
  EXPECT_EQ(solved({13, 23, 24}, 1), (Vector{1, 2, 3}));
  EXPECT_EQ(solved({13, 99, 23, 99, 24}, 2), (Vector{1, 99, 2, 99, 3}));
  EXPECT_EQ(solved({24, 99, 23, 99, 13}, -2), (Vector{3, 99, 2, 99, 1}));
  EXPECT_EQ(ErrorOf([&] { solved({1, 2, 3}, 0); }).reason, Reason::kBadRequest);

  Vector x = {1, 1};
  client_.Tpsv(Uplo::kUpper, Trans::kNo, Diag::kNonUnit, 2, client_.Put(Vector{1, 1, 0}), x.data(),
               1);
  EXPECT_EQ(x, (Vector{-INFINITY, INFINITY}));
  client_.Tpsv<float>(Uplo::kUpper, Trans::kNo, Diag::kUnit, 0, nullptr, nullptr, -1);
  EXPECT_EQ(ErrorOf([&] {
              client_.Tpsv<float>(Uplo::kUpper, Trans::kNo, Diag::kUnit, -1, nullptr, nullptr, 1);
            }).reason,
            Reason::kBadShape);
}

TEST_F(SdkTest, TpsvPassesNetlibsTest) {
  for (const Variant& variant : AllVariants()) {
    for (const int64_t n : {0, 1, 2, 3, 5, 9}) {
      for (const int64_t incx : {1, 2, -1, -2}) {
        if (!variant.packed) continue;
        const Tensor a = RandomTriangle(variant, kFloat32, n, random_);
        Vector storage = RandomTensor(kFloat32, {2 * n + 1}, random_).ToVector<float>();
        const TensorView x(storage.data() + (incx < 0 && n > 0 ? (1 - n) * incx : 0), {n}, {incx});
        const Tensor b = x.Copy();
        client_.Tpsv(variant.lower ? Uplo::kLower : Uplo::kUpper,
                     variant.trans ? Trans::kYes : Trans::kNo,
                     variant.unit ? Diag::kUnit : Diag::kNonUnit, n, a.values<float>().data(),
                     storage.data(), incx);
        EXPECT_LT(Judge(variant, a, b, x.Copy()).netlib, 16)
            << variant.Describe() << " " << n << " " << incx;
      }
    }
  }
}

TEST_F(SdkTest, ViewsSkipPaddingAndFollowAnyStrides) {
  // The last row has no padding.
  const Vector padded = {3, 1, 2, NAN, -INFINITY, 4, 6, 0};
  const Extremes<Tensor> found = client_.ArgMin(TensorView(padded.data(), {2, 3}, {5, 1}),
                                                {.index_dtype = kUint16, .values = true});
  EXPECT_EQ(found.indices.ToVector<uint16_t>(), (std::vector<uint16_t>{1, 2}));
  EXPECT_EQ(found.values.value_or(Tensor{}).ToVector<float>(), (Vector{1, 0}));

  const auto id = [&](const TensorView& view) { return client_.Put(view).id(); };
  const auto dense = [&](const Vector& values, const Shape& shape) {
    return id({values.data(), shape});
  };
  EXPECT_EQ(id({padded.data(), {3, 2}, {1, 5}}), dense({3, 4, 1, 6, 2, 0}, {3, 2}));
  EXPECT_EQ(id({&padded[7], {2, 3}, {-5, -1}}), dense({0, 6, 4, 2, 1, 3}, {2, 3}));
  EXPECT_EQ(id({padded.data(), {2, 2}, {0, 1}}), dense({3, 1, 3, 1}, {2, 2}));
  EXPECT_EQ(id({padded.data(), {0, 2}, {7, 3}}), dense({}, {0, 2}));
  EXPECT_EQ(client_.Get(client_.Put(TensorView(&padded[5], {}))).ToVector<float>(), Vector{4});
  EXPECT_EQ(ErrorOf([&] { id({padded.data(), {2, 2}, {1}}); }).reason, Reason::kBadShape);
}

TEST_F(SdkTest, AsynchronousCallsCopyTheirViewsAndAllAreAnswered) {
  std::vector<std::future<Extremes<Tensor>>> futures;
  Vector row(50);
  for (int i = 0; i < 3000; ++i) {
    row[i % 50] = static_cast<float>(i + 1);
    futures.push_back(client_.ArgMaxAsync(row));
  }
  for (int i = 0; i < 3000; ++i) ASSERT_EQ(futures[i].get().indices.ToVector<int64_t>()[0], i % 50);
}

TEST_F(SdkTest, AJobChainsStepsAndKeepsAResult) {
  JobBuilder job;
  const Symbol y = job.SolveTriangular(kPacked, Vector{2, 7, 38}, Uplo::kLower);
  const Handle kept = job.Keep(y);
  job.Return(job.ArgMax(y).indices);
  const Result result = client_.Run(job);
  EXPECT_EQ(Values(result.tensors.at(0)), std::vector<double>{2});
  EXPECT_EQ(result.report.device, "cpu");
  EXPECT_EQ(kept.spec(), (TensorSpec{kFloat32, {3}}));
  EXPECT_EQ(client_.Get(Handle::FromId(kept.id())).ToVector<float>(), (Vector{1, 2, 3}));
}

TEST_F(SdkTest, ErrorsCarryTheirDetails) {
  const Error singular =
      ErrorOf([&] { client_.SolveTriangular(Vector{1, 1, 0}, Vector{1, 1}, Uplo::kUpper); });
  EXPECT_EQ(singular.reason, Reason::kSingular);
  EXPECT_EQ(singular.code(), Code::kInvalidArgument);
  EXPECT_EQ(singular.step, 0);
  EXPECT_EQ(singular.index, 1);
  EXPECT_EQ(ErrorOf([&] { client_.Get(Handle::Preloaded("absent")); }).missing,
            std::vector<std::string>{"absent"});
  EXPECT_EQ(ErrorOf([&] { client_.Delete(Handle::FromId("sha256:0")); }).reason,
            Reason::kTensorMissing);
  EXPECT_EQ(ErrorOf([&] { client_.ArgMin(kPacked).indices.ToVector<float>(); }).reason,
            Reason::kBadDtype);
}

TEST_F(SdkTest, DescribesTheServer) {
  const Handle handle = client_.Put(kPacked);
  EXPECT_EQ(client_.List().at(0).id, handle.id());
  client_.Delete(handle);
  EXPECT_TRUE(client_.List().empty());
  EXPECT_TRUE(client_.IsServing());
  const ServerInfo info = client_.Info();
  EXPECT_EQ(info.limits.at("max_message_bytes"), 16 << 20);
  EXPECT_TRUE(info.operations.at(0).attributes.at(0).required);
}

TEST(Sdk, NoMessageLimitShows) {
  for (const auto& [limit, count] : {std::pair{"16MiB", 16 << 20}, {"64KiB", 1 << 20}}) {
    const ServerProcess server({"--max-message-bytes", limit});
    int64_t reports = 0;
    Client client(server.address(), {.on_progress = [&](int64_t, int64_t) { ++reports; }});
    std::vector<int32_t> values(count);
    std::iota(values.begin(), values.end(), 0);
    EXPECT_TRUE(client.Get(Handle::FromId(client.Put(values).id())).ToVector<int32_t>() == values);
    EXPECT_GT(reports, 64);
    for (size_t size = 65'400; size <= 65'540; size += 4) {
      EXPECT_EQ(At(client.ArgMax(std::span(values).first(size / 4)).indices, 0), size / 4 - 1);
    }
  }
}

TEST(Sdk, AFullQueueIsRetried) {
  const ServerProcess server({"--queue-jobs", "2", "--max-batch-wait", "1ms"});
  Client client(server.address());
  std::vector<std::future<Extremes<Tensor>>> futures(50);
  for (auto& future : futures) future = client.ArgMinAsync(kPacked);
  for (auto& future : futures) EXPECT_EQ(At(future.get().indices, 0), 1);
}

TEST(Sdk, ADeadlineOrClosingEndsACall) {
  const ServerProcess server({"--max-batch-wait", "1h"});
  std::future<Extremes<Tensor>> abandoned;
  {
    Client client(server.address());
    abandoned = client.ArgMinAsync(kPacked);
    EXPECT_EQ(ErrorOf([&] { client.ArgMin(kPacked, {}, {.timeout = Seconds(0.5)}); }).reason,
              Reason::kExpired);
  }
  EXPECT_EQ(ErrorOf([&] { abandoned.get(); }).reason, Reason::kCancelled);
}

TEST(Sdk, WaitsForAServerUnlessToldNotTo) {
  ServerProcess server;
  server.Stop(SIGKILL);
  Client impatient(server.address(), {.wait_for_server = false});
  EXPECT_EQ(ErrorOf([&] { impatient.ArgMin(kPacked); }).reason, Reason::kUnreachable);
  EXPECT_EQ(ErrorOf([&] { impatient.Info(); }).reason, Reason::kUnreachable);

  Client client(server.address());
  const Error error = ErrorOf([&] { client.ArgMin(kPacked, {}, {.timeout = Seconds(0.5)}); });
  EXPECT_NE(error.message.find(server.address()), std::string::npos) << error.message;
  std::future<Extremes<Tensor>> waiting = client.ArgMinAsync(kPacked);
  server.Start();
  EXPECT_EQ(At(waiting.get().indices, 0), 1);
}

}  // namespace
}  // namespace linalgd::test
