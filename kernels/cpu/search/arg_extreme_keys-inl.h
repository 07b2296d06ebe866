// Turns elements into the keys that extreme_scan.h describes.

#if defined(LINALGD_EXTREME_KEYS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_EXTREME_KEYS_INL_H_
#undef LINALGD_EXTREME_KEYS_INL_H_
#else
#define LINALGD_EXTREME_KEYS_INL_H_
#endif

#include <limits>
#include <optional>
#include <type_traits>

#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

template <typename K>
constexpr K kLeast = std::numeric_limits<K>::min();
template <typename K>
constexpr K kMost = std::numeric_limits<K>::max();

// Flipping the sign bit orders unsigned integers as signed; flipping every bit reverses the order.
template <typename K>
struct IntegerKeys {
  using Native = void;

  K flip;

  template <class D>
  HWY_INLINE hn::Vec<D> Of(D d, hn::Vec<D> bits) const {
    return hn::Xor(bits, hn::Set(d, flip));
  }

  // The bits that have this key, if only one pattern does.
  std::optional<K> BitsOf(K key) const { return static_cast<K>(key ^ flip); }

  // Each lane's least key, over the vectors added.
  class Tally {
   public:
    HWY_INLINE Tally(const IntegerKeys& keys, Vector<K> bits)
        : keys_(keys), least_(keys.Of(kD, bits)) {}
    HWY_INLINE void Add(Vector<K> a, Vector<K> b) {
      least_ = hn::Min(least_, hn::Min(keys_.Of(kD, a), keys_.Of(kD, b)));
    }
    HWY_INLINE Vector<K> least() const { return least_; }

   private:
    static constexpr hn::ScalableTag<K> kD{};

    const IntegerKeys& keys_;
    Vector<K> least_;
  };
};

// A float's key is its magnitude's bits, negated if its sign bit (after `flip`) is set.
template <typename K>
struct FloatKeys {
  // A type that the processor compares itself. Flipped, it orders as the keys do, NaNs aside.
  using Native =
      std::conditional_t<sizeof(K) == 4, float, std::conditional_t<sizeof(K) == 8, double, void>>;

  K flip;
  K infinity;

  template <class D>
  HWY_INLINE hn::Vec<D> Of(D d, hn::Vec<D> bits) const {
    const auto magnitude = hn::And(bits, hn::Set(d, kMost<K>));
    const auto sign = hn::BroadcastSignBit(hn::Xor(bits, hn::Set(d, flip)));
    return hn::IfThenElse(hn::Gt(magnitude, hn::Set(d, infinity)), hn::Set(d, kLeast<K>),
                          hn::Sub(hn::Xor(magnitude, sign), sign));
  }

  std::optional<K> BitsOf(K key) const {
    if (key == 0 || key == kLeast<K>) return std::nullopt;
    return static_cast<K>((key < 0 ? -key | kLeast<K> : key) ^ flip);
  }

  // Three extremes of the raw bits cost less than keys, and one of them always has the least key.
  class Tally {
   public:
    HWY_INLINE Tally(const FloatKeys& keys, Vector<K> bits)
        : keys_(keys),
          signed_min_(bits),
          signed_max_(bits),
          unsigned_max_(hn::BitCast(kUnsigned, bits)) {}

    HWY_INLINE void Add(Vector<K> a, Vector<K> b) {
      signed_min_ = hn::Min(signed_min_, hn::Min(a, b));
      signed_max_ = hn::Max(signed_max_, hn::Max(a, b));
      unsigned_max_ =
          hn::Max(unsigned_max_, hn::Max(hn::BitCast(kUnsigned, a), hn::BitCast(kUnsigned, b)));
    }

    HWY_INLINE Vector<K> least() const {
      return hn::Min(hn::Min(keys_.Of(kD, signed_min_), keys_.Of(kD, signed_max_)),
                     keys_.Of(kD, hn::BitCast(kD, unsigned_max_)));
    }

   private:
    static constexpr hn::ScalableTag<K> kD{};
    static constexpr hn::ScalableTag<std::make_unsigned_t<K>> kUnsigned{};

    const FloatKeys& keys_;
    Vector<K> signed_min_;                          // The nearest to zero, if all have one sign.
    Vector<K> signed_max_;                          // The largest, or a positive NaN.
    Vector<std::make_unsigned_t<K>> unsigned_max_;  // The most negative, or a negative NaN.
  };
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
