// The room that the CPU's copies take in the store.
#include "gtest/gtest.h"
#include "server/engine/store/copy_maker.h"

namespace linalgd::test {
namespace {

constexpr int64_t kUnit = 64 << 10;

class CopiesTest : public testing::Test {
 protected:
  void Put(const char* tenant, const std::string& id, int64_t units) {
    const Resident resident{id, ValueOrThrow(AllocateTensor({DType::kUint8, {units * kUnit}}))};
    ThrowIfFailed(store_.Keep(tenant, {&resident, 1}));
  }
  Pin Find(const char* tenant, const std::string& id) { return store_.Peek({tenant}, id); }
  bool HasCopy(const char* tenant, const std::string& id) {
    return store_.FindCopy(*Find(tenant, id), "layout").has_value();
  }
  bool Copy(const char* tenant, const std::string& id, int64_t units) {
    maker_.Request(Find(tenant, id), "layout", {units * kUnit, [](auto, auto) {}});
    return HasCopy(tenant, id);
  }

  Store store_{10 * kUnit, [](const std::string&) {}};
  CopyMaker maker_{store_, /*eager=*/true};
};

TEST_F(CopiesTest, ACopyCountsAndLeavesWithItsTensor) {
  Put("a", "x", 2);
  ASSERT_TRUE(Copy("a", "x", 3));
  EXPECT_EQ(store_.BytesOf("a"), 5 * kUnit);
  ASSERT_TRUE(Copy("a", "x", 4));
  EXPECT_EQ(store_.stats().copy_bytes, 4 * kUnit);
  ThrowIfFailed(store_.Delete("a", "x"));
  EXPECT_EQ(store_.stats().bytes, 0);
}

TEST_F(CopiesTest, ACopyEvictsNoTensorAndNoCopyInUse) {
  Put("a", "x", 3);
  Put("a", "y", 3);
  EXPECT_FALSE(Copy("a", "x", 5));
  EXPECT_TRUE(Copy("a", "x", 3));
  EXPECT_FALSE(Copy("a", "y", 3));
  EXPECT_TRUE(HasCopy("a", "x"));
  EXPECT_EQ(store_.stats().evictions, 0);
}

TEST_F(CopiesTest, AnyonesCopiesGoBeforeATensorEvenWhileAJobReadsThem) {
  Put("b", "oldest", 4);
  Put("a", "x", 1);
  Put("a", "y", 1);
  ASSERT_TRUE(Copy("a", "x", 2) && Copy("a", "y", 2));
  const Pin pin = Find("a", "y");
  const std::optional<Bytes> in_use = store_.FindCopy(*pin, "layout");
  Put("b", "new", 2);
  EXPECT_FALSE(HasCopy("a", "x"));
  EXPECT_TRUE(HasCopy("a", "y"));
  Put("b", "newer", 2);
  EXPECT_EQ(store_.stats().copy_bytes, 0);
  EXPECT_EQ(store_.stats().evictions, 0);
}

TEST_F(CopiesTest, CopiesStayWithinReserves) {
  store_.Configure({{"a", {.reserve = 6 * kUnit}}, {"b", {}}});
  Put("a", "x", 2);
  Put("b", "y", 2);
  EXPECT_FALSE(Copy("b", "y", 3));
  EXPECT_FALSE(Copy("a", "x", 5));
  EXPECT_TRUE(Copy("a", "x", 4));
  Put("b", "z", 4);
  EXPECT_TRUE(HasCopy("a", "x"));
}

TEST_F(CopiesTest, OneCountsWhileItIsMadeAndIsDroppedIfItsTensorGoes) {
  Put("a", "x", 2);
  const auto replace = [&](auto, auto) {
    EXPECT_EQ(store_.stats().bytes, 3 * kUnit);
    ThrowIfFailed(store_.Delete("a", "x"));
    Put("a", "x", 2);
  };
  maker_.Request(Find("a", "x"), "layout", {kUnit, replace});
  EXPECT_EQ(store_.stats().bytes, 2 * kUnit);
}

}  // namespace
}  // namespace linalgd::test
