// The operations that xsimd supplies, alike in versions 8 to 14, for QUANTMILL_XSIMD_ARCH.
#pragma once

// g++ 12 warns falsely inside the AVX-512 headers.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

namespace quantmill::QUANTMILL_TARGET {

using F = xsimd::batch<float, QUANTMILL_XSIMD_ARCH>;
using I = xsimd::batch<std::int32_t, QUANTMILL_XSIMD_ARCH>;
using M = F::batch_bool_type;
inline constexpr int kLanes = F::size;

QUANTMILL_INLINE F splat(float value) { return value; }
QUANTMILL_INLINE I splat(std::int32_t value) { return value; }
QUANTMILL_INLINE F select(M mask, F yes, F no) {
#if defined(QUANTMILL_TARGET_AVX2) && !defined(__clang__)
  // g++ 12 compares the mask with zero before each blend.
  __m256 chosen;
  asm("vblendvps %3, %2, %1, %0"
      : "=x"(chosen)
      : "x"(__m256(no)), "xm"(__m256(yes)), "x"(__m256(mask)));
  return chosen;
#else
  return xsimd::select(mask, yes, no);
#endif
}
QUANTMILL_INLINE bool any(M mask) { return xsimd::any(mask); }
QUANTMILL_INLINE F min(F a, F b) { return xsimd::min(a, b); }
QUANTMILL_INLINE F max(F a, F b) { return xsimd::max(a, b); }
QUANTMILL_INLINE I min(I a, I b) { return xsimd::min(a, b); }
QUANTMILL_INLINE I max(I a, I b) { return xsimd::max(a, b); }
QUANTMILL_INLINE F to_float(I value) { return xsimd::to_float(value); }
QUANTMILL_INLINE I to_int(F value) { return xsimd::to_int(value); }

QUANTMILL_INLINE I select(M mask, I yes, I no) {
  return __builtin_bit_cast(I, select(mask, __builtin_bit_cast(F, yes), __builtin_bit_cast(F, no)));
}

}  // namespace quantmill::QUANTMILL_TARGET
