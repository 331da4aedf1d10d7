// Long sums of products of bytes that are known to fit 16 bits, at the full width of a vector.
#pragma once

#include "simd/pieces.h"

namespace quantmill::QUANTMILL_TARGET {

/// The low bytes of the four, side by side in each lane.
QUANTMILL_INLINE I byte_quad(const I (&parts)[4]) {
  using Words = std::uint32_t __attribute__((vector_size(sizeof(I))));
  const auto two = [&](int k) {
    return (as<Words>(parts[k]) & 0xFF) | as<Words>(parts[k + 1]) << 8;
  };
  return as<I>((two(0) & 0xFFFF) | two(2) << 16);
}

/// Two 16-bit sums in each lane: one of the products of its low two bytes, and one of the others.
/// They may wrap around on their way, but must end within the signed range.
class ByteSum {
 public:
  ByteSum() = default;

#if defined(QUANTMILL_TARGET_NEON) || defined(QUANTMILL_TARGET_NEON_DOT)
  QUANTMILL_INLINE explicit ByteSum(I start)
      : low_(vzip1q_s16(as<int16x8_t>(start), vdupq_n_s16(0))),
        high_(vzip2q_s16(as<int16x8_t>(start), vdupq_n_s16(0))) {}
  QUANTMILL_INLINE void add(I small, I any) {
    low_ = vmlal_s8(low_, vget_low_s8(as<int8x16_t>(small)), vget_low_s8(as<int8x16_t>(any)));
    high_ = vmlal_high_s8(high_, as<int8x16_t>(small), as<int8x16_t>(any));
  }
  QUANTMILL_INLINE I opposite() const { return as<I>(vnegq_s16(vpaddq_s16(low_, high_))); }
  QUANTMILL_INLINE I total() const { return vpaddlq_s16(vpaddq_s16(low_, high_)); }

 private:
  int16x8_t low_;
  int16x8_t high_;
#else
  QUANTMILL_INLINE explicit ByteSum(I start) : sums_(as<Halves>(start)) {}
  /// The bytes of `small` are from 0 to 127, and those of `any` are signed.
  QUANTMILL_INLINE void add(I small, I any) { sums_ = settled(sums_ + products(small, any)); }
  /// The start from which these products would have led to zero.
  QUANTMILL_INLINE I opposite() const { return as<I>(-sums_); }
  QUANTMILL_INLINE I total() const {
#if defined(QUANTMILL_TARGET_AVX512)
    return _mm512_madd_epi16(as<__m512i>(sums_), _mm512_set1_epi16(1));
#else
    return as<I>(widen_pairs(sums_));
#endif
  }

 private:
  using Halves = std::uint16_t __attribute__((vector_size(sizeof(I))));

  QUANTMILL_INLINE static Halves products(I small, I any) {
#if defined(QUANTMILL_TARGET_AVX512)
    return as<Halves>(_mm512_maddubs_epi16(small, any));
#else
    return pair_products(as<B>(small), as<B>(any));
#endif
  }

  Halves sums_;
#endif
};

}  // namespace quantmill::QUANTMILL_TARGET
