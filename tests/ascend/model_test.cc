// The model and the stand-in refuse what the hardware and the runtime would not forgive.

#include <cmath>
#include <thread>

#include "gmock/gmock.h"
#include "kernels/ascend/runtime/runtime.h"
#include "kernels/ascend/runtime/tiles.h"

namespace linalgd::ascend {
namespace {

using model::Chip;
using testing::HasSubstr;
using Floats = Grid<float, 1, 8>;

std::string FaultOf(const std::function<void()>& kernel, Chip chip = Chip::kA2A3) {
  try {
    const model::Core core(chip, 0);
    kernel();
    core.Finish();
  } catch (const standin::KernelFault& fault) {
    return fault.what();
  }
  return "";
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
  EXPECT_THAT(FaultOf([] { AWAIT_LOAD(0); }), HasSubstr("would hang"));
  EXPECT_THAT(FaultOf([] { ANNOUNCE_LOAD(0); }), HasSubstr("still set"));
  EXPECT_THAT(FaultOf([] { ANNOUNCE_LOAD(0), ANNOUNCE_LOAD(0); }), HasSubstr("twice"));
}

TEST(Model, FollowsTheHardwareOnSubnormalsZerosAndNans) {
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
    EXPECT_TRUE(std::signbit(least_of(0.0F, -0.0F)));
    EXPECT_TRUE(std::isnan(least_of(1, NAN)));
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
