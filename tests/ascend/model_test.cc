// The model and the stand-in refuse what the hardware and the runtime would not forgive.

#include <cmath>
#include <thread>

#include "gmock/gmock.h"
#include "kernels/ascend/runtime/runtime.h"
#include "kernels/ascend/runtime/vector_core.h"

namespace linalgd::ascend {
namespace {

using model::Chip;
using testing::HasSubstr;
using Floats = Grid<float, 1, 8>;

// On a core as an earlier kernel left it.
std::string FaultOn(standin::CoreKind kind, const std::function<void()>& kernel,
                    Chip chip = Chip::kA2A3) {
  try {
    standin::CoreCounters counters;
    const model::Core core(chip, kind, 0, counters);
    kernel();
    core.Finish();
  } catch (const standin::KernelFault& fault) {
    return fault.what();
  }
  return "";
}

std::string FaultOf(const std::function<void()>& kernel, Chip chip = Chip::kA2A3) {
  return FaultOn(model::kVectorCore, [&] { VectorCore(0, 0), kernel(); }, chip);
}

TEST(Model, StartsWithAnEarlierKernelsModes) {
  const auto add = [] {
    auto x = TileAt<Floats>(0, 1, 8);
    TADD(x, x, x);
  };
  EXPECT_THAT(FaultOn(model::kVectorCore, [&] { set_mask_norm(), add(); }), HasSubstr("mask"));
  EXPECT_THAT(FaultOn(model::kVectorCore, [&] { set_vector_mask(-1, -1), add(); }),
              HasSubstr("mask"));
  EXPECT_EQ(FaultOf(add), "");
  EXPECT_THAT(FaultOn(model::kVectorCore, [] { StoreWord(64, 0); }), HasSubstr("atomic"));
  EXPECT_THAT(FaultOn(model::kVectorCore, [] { FetchWord(64); }, Chip::kA5), HasSubstr("repeat"));
}

TEST(Model, KnowsTheCubesBuffersModesAndPipes) {
  using Left = pto::TileLeftCompact<float, 16, 16, pto::DYNAMIC, pto::DYNAMIC>;
  using Right = pto::TileRightCompact<float, 16, 16, pto::DYNAMIC, pto::DYNAMIC>;
  using Sums = pto::TileAccCompact<float, 16, 16, pto::DYNAMIC, pto::DYNAMIC>;
  const auto fault = [](const auto& kernel) { return FaultOn(model::kCubeCore, kernel); };
  EXPECT_THAT(fault([] { TileAt<Left>(32, 1, 1); }), HasSubstr("fragment"));
  EXPECT_THAT(fault([] { TileAt<Right>(64 * 1024, 1, 1); }), HasSubstr("does not fit"));
  EXPECT_THAT(fault([] { TileAt<Sums>(128 * 1024, 1, 1); }), HasSubstr("does not fit"));
  EXPECT_THAT(fault([] { TileAt<Floats>(0, 1, 1); }), HasSubstr("does not fit"));
  EXPECT_THAT(FaultOf([] { TileAt<Left>(0, 1, 1); }), HasSubstr("does not fit"));
  EXPECT_THAT(fault([] { HAND_OVER(PIPE_M, PIPE_V); }), HasSubstr("this core's pipes"));
  const auto multiply = [] {
    auto left = TileAt<Left>(0, 2, 3);
    auto right = TileAt<Right>(0, 3, 5);
    auto sums = TileAt<Sums>(0, 2, 5);
    left.SetKAligned(false);
    right.SetKAligned(false);
    TMATMUL(sums, left, right);
    EXPECT_EQ(model::Core::Current().counters().multiply_adds, 30);
  };
  EXPECT_THAT(fault(multiply), HasSubstr("HF32"));
  EXPECT_EQ(fault([&] { set_ctrl(0), multiply(); }), "");
}

TEST(Model, RefusesMisplacedTiles) {
  EXPECT_THAT(FaultOf([] { TileAt<Floats>(4, 1, 8); }), HasSubstr("multiple of 32"));
  EXPECT_THAT(FaultOf([] { TileAt<Floats>(0, 1, 9); }), HasSubstr("exceeds"));
  const auto at_the_top = [] { TileAt<Floats>(184 * 1024, 1, 8); };
  EXPECT_THAT(FaultOf(at_the_top), HasSubstr("does not fit"));
  EXPECT_EQ(FaultOf(at_the_top, Chip::kA5), "");
}

TEST(Model, KnowsEachChipsTypesAndBarriers) {
  const auto divide = [] {
    auto x = TileAt<Grid<int32_t, 1, 8>>(0, 1, 8);
    TDIV(x, x, x);
  };
  const auto add_bytes = [] {
    auto x = TileAt<Grid<int8_t, 1, 32>>(0, 1, 8);
    TADD(x, x, x);
  };
  for (const auto& kernel : std::vector<std::function<void()>>{divide, add_bytes}) {
    EXPECT_THAT(FaultOf(kernel), HasSubstr("lacks"));
    EXPECT_EQ(FaultOf(kernel, Chip::kA5), "");
  }
  const auto dependent = [] {
    auto x = TileAt<Floats>(0, 1, 8);
    TADD(x, x, x);
    TADD(x, x, x);
  };
  EXPECT_THAT(FaultOf(dependent), HasSubstr("has not handed over"));
  EXPECT_EQ(FaultOf(dependent, Chip::kA5), "");
  EXPECT_THAT(FaultOf([] { pipe_barrier(PIPE_V); }, Chip::kA5), HasSubstr("no barrier"));
}

TEST(Model, RefusesUnmatchedFlags) {
  static constexpr auto announce = [] { ANNOUNCE(PIPE_MTE2, PIPE_S, 0); };
  EXPECT_THAT(FaultOf([] { AWAIT(PIPE_MTE2, PIPE_S, 0); }), HasSubstr("would hang"));
  EXPECT_THAT(FaultOf([] { announce(); }), HasSubstr("still set"));
  EXPECT_THAT(FaultOf([] { announce(), announce(); }), HasSubstr("twice"));
  const auto hand_over = [] { HAND_OVER(PIPE_S, PIPE_MTE2); };
  EXPECT_THAT(FaultOf([&] { hand_over(), hand_over(); }), HasSubstr("before its last wait"));
}

TEST(Model, PromisesNothingOfSubnormalQuotientsOrOfTheLeastOfZerosAndNans) {
  const auto kernel = [] {
    auto x = TileAt<Floats>(0, 1, 2);
    auto least = TileAt<Floats>(32, 1, 1);
    auto scratch = TileAt<Floats>(64, 1, 2);
    const auto least_of = [&](float a, float b) {
      x.SetValue(0, a);
      x.SetValue(1, b);
      HAND_OVER(PIPE_S, PIPE_V);
      VECTOR(TROWMIN(least, x, scratch));
      TDIV(x, x, x);
      HAND_OVER(PIPE_V, PIPE_S);
      return least.GetValue(0);
    };
    EXPECT_NE(std::signbit(least_of(0.0F, -0.0F)), std::signbit(least_of(-0.0F, 0.0F)));
    EXPECT_NE(std::isnan(least_of(1, NAN)), std::isnan(least_of(NAN, 1)));
    EXPECT_EQ(least_of(0x1p-140F, 1), 0x1p-140F);
    EXPECT_TRUE(std::isnan(x.GetValue(0))) << "a subnormal over itself is 0/0";
  };
  EXPECT_EQ(FaultOf(kernel), "");
}

TEST(StandIn, RefusesBreachesOfTheContractAndCountsLeaks) {
  setenv("ACL_STANDIN_DELAY_US", "200000", 1);
  std::shared_ptr<Runtime> acl = ValueOrThrow(Runtime::Load());
  unsetenv("ACL_STANDIN_DELAY_US");
  const auto refused = [](int status, const char* why) {
    EXPECT_NE(status, 0) << why;
    EXPECT_THAT(standin::TakeViolations(), testing::ElementsAre(HasSubstr(why)));
  };
  void* device = nullptr;
  void* pinned = nullptr;
  void* stream = nullptr;
  std::array<void*, 2> contexts{};
  int64_t pageable = 0;
  refused(acl->aclrtMalloc(&device, 8, 0), "no current context");
  ASSERT_EQ(acl->aclrtCreateContext(contexts.data(), 0), 0);
  ASSERT_EQ(acl->aclrtCreateStream(&stream), 0);
  refused(acl->aclrtMalloc(&device, 0, 0), "size is 0");
  ASSERT_EQ(acl->aclrtMalloc(&device, 8, 0), 0);
  ASSERT_EQ(acl->aclrtMallocHost(&pinned, 16), 0);
  refused(acl->aclrtMemcpyAsync(device, 8, &pageable, 8, kHostToDevice, stream), "not pinned");
  refused(acl->aclrtMemcpyAsync(device, 16, pinned, 16, kHostToDevice, stream),
          "not this card's memory");
  refused(acl->aclrtDestroyContext(contexts[0]), "still has streams");

  *static_cast<int64_t*>(pinned) = 0;
  ASSERT_EQ(acl->aclrtMemcpyAsync(pinned, 8, device, 8, kDeviceToHost, stream), 0);
  refused(acl->aclrtFree(device), "still uses");
  ASSERT_EQ(acl->aclrtSynchronizeStreamWithTimeout(stream, 30'000), 0);
  EXPECT_EQ(*static_cast<int64_t*>(pinned), -1) << "fresh memory is poisoned";
  std::thread([&] {
    ASSERT_EQ(acl->aclrtCreateContext(&contexts[1], 0), 0);
    refused(acl->aclrtSynchronizeStreamWithTimeout(stream, 1), "another context");
    acl->aclrtDestroyContext(contexts[1]);
  }).join();

  acl->aclFinalize();
  EXPECT_THAT(standin::TakeViolations(),
              testing::ElementsAre("leak: 2 blocks", "leak: 1 streams", "leak: 1 contexts"));
  acl->aclInit(nullptr);
  EXPECT_EQ(acl->aclrtDestroyStreamForce(stream) | acl->aclrtFreeHost(pinned) |
                acl->aclrtFree(device) | acl->aclrtDestroyContext(contexts[0]),
            0);
}

}  // namespace
}  // namespace linalgd::ascend
