// Arithmetic on short vectors in the on-chip buffer, written as expressions. Each operator is one
// instruction of the vector pipe, and makes a new value. The caller hands the operands to that pipe
// first, and takes the results back from it.
#pragma once

#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

constexpr int kMaxElements = 1024;

// Room for values of one length, at the top of the on-chip buffer. It outlives them.
class ValuePool {
 public:
  static constexpr int kSlots = 24;
  static constexpr uint32_t kSlotBytes = kMaxElements * 4;
  static constexpr uint32_t kFirst = kOnChipBytes - kSlots * kSlotBytes;

  AICORE explicit ValuePool(int64_t elements) : elements_(elements) {}

  AICORE int64_t elements() const { return elements_; }

  // How many slots a function needs does not depend on its data, so one test shows that they do.
  AICORE uint32_t FreeSlot() const {
    int slot = 0;
    while (slot < kSlots && users_[slot] > 0) ++slot;
    return kFirst + slot * kSlotBytes;
  }

  // Addresses below the pool are the kernel's own.
  AICORE void AddUsers(uint32_t address, int change) {
    if (address >= kFirst && address < kOnChipBytes)
      users_[(address - kFirst) / kSlotBytes] += change;
  }

 private:
  const int64_t elements_;
  int users_[kSlots] = {};
};

// Copies share a slot, which is free again when the last is gone.
template <typename T>
class Values {
 public:
  using Element = T;
  using Tile = Grid<T, 1, kMaxElements>;

  AICORE Values(ValuePool& pool, uint32_t address) : pool_(pool), address_(address) {
    pool_.AddUsers(address_, 1);
  }
  AICORE explicit Values(ValuePool& pool) : Values(pool, pool.FreeSlot()) {}
  AICORE Values(const Values& other) : Values(other.pool_, other.address_) {}
  AICORE Values& operator=(const Values& other) {
    if (this == &other) return *this;
    pool_.AddUsers(other.address_, 1);
    pool_.AddUsers(address_, -1);
    address_ = other.address_;
    return *this;
  }
  AICORE ~Values() { pool_.AddUsers(address_, -1); }

  AICORE ValuePool& pool() const { return pool_; }
  AICORE Tile tile() const { return TileAt<Tile>(address_, 1, pool_.elements()); }

  // The same bits as another type.
  template <typename Other>
  AICORE Values<Other> As() const {
    return {pool_, address_};
  }

 private:
  ValuePool& pool_;
  uint32_t address_;
};

using Floats = Values<float>;
using Ints = Values<int32_t>;

// Between two values, integers wrap. With a scalar, they must not overflow.
#define LINALGD_OF_TWO(name, instruction)                         \
  template <typename T>                                           \
  AICORE Values<T> name(const Values<T>& a, const Values<T>& b) { \
    const Values<T> result(a.pool());                             \
    auto to = result.tile(), left = a.tile(), right = b.tile();   \
    VECTOR(instruction(to, left, right));                         \
    return result;                                                \
  }
#define LINALGD_WITH_SCALAR(name, instruction)                               \
  template <typename T>                                                      \
  AICORE Values<T> name(const Values<T>& a, typename Values<T>::Element b) { \
    const Values<T> result(a.pool());                                        \
    auto to = result.tile(), left = a.tile();                                \
    VECTOR(instruction(to, left, b));                                        \
    return result;                                                           \
  }

LINALGD_OF_TWO(operator+, TADD)
LINALGD_OF_TWO(operator-, TSUB)
LINALGD_OF_TWO(operator*, TMUL)
LINALGD_WITH_SCALAR(operator+, TADDS)
LINALGD_WITH_SCALAR(operator*, TMULS)
LINALGD_WITH_SCALAR(operator>>, TSHRS)
// Nothing says what these do with NaN, or with zeros of both signs.
LINALGD_OF_TWO(Min, TMIN)
LINALGD_OF_TWO(Max, TMAX)
LINALGD_WITH_SCALAR(Min, TMINS)
LINALGD_WITH_SCALAR(Max, TMAXS)
// It may flush subnormal operands and results. A5's default divider may also be one unit off.
#ifdef PTO_NPU_ARCH_A5
LINALGD_OF_TWO(operator/, pto::TDIV<pto::DivAlgorithm::HIGH_PRECISION>)
#else
LINALGD_OF_TWO(operator/, TDIV)
#endif

#undef LINALGD_OF_TWO
#undef LINALGD_WITH_SCALAR

template <typename T>
AICORE Values<T> Constant(ValuePool& pool, T value) {
  const Values<T> result(pool);
  auto to = result.tile();
  VECTOR(TEXPANDS(to, value));
  return result;
}

// To an integer it saturates, and NaN gives 0.
template <typename To, typename From>
AICORE Values<To> Convert(const Values<From>& x, pto::RoundMode mode = pto::RoundMode::CAST_RINT) {
  const Values<To> result(x.pool());
  auto to = result.tile();
  auto from = x.tile();
  VECTOR(TCVT(to, from, mode,
              std::is_integral_v<To> ? pto::SaturationMode::ON : pto::SaturationMode::OFF));
  return result;
}

// It may flush subnormals, and be one unit off.
AICORE inline Floats RoughSqrt(const Floats& x) {
  const Floats result(x.pool());
  auto to = result.tile(), from = x.tile();
  VECTOR(TSQRT(to, from));
  return result;
}

template <typename T>
AICORE void CopyTo(uint32_t address, const Values<T>& x) {
  using Word = std::conditional_t<sizeof(T) == 2, int16_t, int32_t>;
  auto to = Values<Word>(x.pool(), address).tile();
  auto from = x.template As<Word>().tile();
  VECTOR(TADDS(to, from, Word{0}));
}

}  // namespace linalgd::ascend
#endif
