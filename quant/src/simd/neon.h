// NEON on 64-bit ARM. plain.h says what each operation means.
#pragma once

#define QUANTMILL_XSIMD_ARCH xsimd::neon64
#include "simd/batches.h"

namespace quantmill::QUANTMILL_TARGET {

using B = Byte __attribute__((vector_size(16)));

QUANTMILL_INLINE F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
QUANTMILL_INLINE F exact_fma(F a, F b, F c) { return fma(a, b, c); }
QUANTMILL_INLINE F divide(F a, F b) { return vdivq_f32(a, b); }
QUANTMILL_INLINE F square_root(F value) { return vsqrtq_f32(value); }
QUANTMILL_INLINE I shift_right_each(I value, I counts) {
  return vshlq_s32(value, vnegq_s32(counts));
}

QUANTMILL_INLINE I widen_i8(std::uint64_t low, std::uint64_t /*high*/) {
  return vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(low))));
}
QUANTMILL_INLINE I load_i8(const Byte* from) { return widen_i8(read<std::uint32_t>(from), 0); }
QUANTMILL_INLINE I load_u8(const Byte* from) {
  const uint16x8_t wide = vmovl_u8(vcreate_u8(read<std::uint32_t>(from)));
  return vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(wide)));
}
QUANTMILL_INLINE void store_u8(Byte* to, I value) {
  const int16x4_t narrow = vmovn_s32(value);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(narrow, narrow));
  std::memcpy(to, &bytes, kLanes);
}

QUANTMILL_INLINE I load_u16(const Byte* from) {
  return vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_u8(vld1_u8(from))));
}
QUANTMILL_INLINE void store_u16(Byte* to, I value) {
  vst1_u8(to, vreinterpret_u8_s16(vmovn_s32(value)));
}

QUANTMILL_INLINE F from_half(I half) { return vcvt_f32_f16(vreinterpret_f16_s16(vmovn_s32(half))); }
QUANTMILL_INLINE I to_half(F value) {
  return vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_f16(vcvt_f16_f32(value))));
}
QUANTMILL_INLINE F through_half(F value) { return vcvt_f32_f16(vcvt_f16_f32(value)); }
QUANTMILL_INLINE F load_halves(const Byte* from) {
  return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from)));
}
QUANTMILL_INLINE F splat_half(std::uint16_t half) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(half)));
}

/// The positions of the four bytes of each entry.
QUANTMILL_INLINE uint8x16_t byte_places(I index, int last) {
  return vreinterpretq_u8_s32(
      vmlaq_n_s32(vdupq_n_s32(0x03020100), vandq_s32(index, vdupq_n_s32(last)), 0x04040404));
}
QUANTMILL_INLINE F look_up(const float* table, I index) {
  return vreinterpretq_f32_u8(
      vqtbl4q_u8(vld1q_u8_x4(reinterpret_cast<const Byte*>(table)), byte_places(index, 15)));
}
QUANTMILL_INLINE F pick(F table, I index) {
  return vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(table), byte_places(index, 3)));
}

template <class From>
QUANTMILL_INLINE F load_quads(const From& from) {
  return vld1q_f32(from(0));
}

QUANTMILL_INLINE B repeat_16(const void* from) { return read<B>(from); }
QUANTMILL_INLINE B pick(B table, B index) {
  return __builtin_bit_cast(
      B, vqtbl1q_u8(__builtin_bit_cast(uint8x16_t, table), __builtin_bit_cast(uint8x16_t, index)));
}

QUANTMILL_INLINE void load_transposed(const float* const* rows, int offset, F* out) {
  const auto row = [&](int k) { return read<float32x4_t>(rows[k] + offset); };
  const float32x4x2_t even = vzipq_f32(row(0), row(2));
  const float32x4x2_t odd = vzipq_f32(row(1), row(3));
  out[0] = vzip1q_f32(even.val[0], odd.val[0]);
  out[1] = vzip2q_f32(even.val[0], odd.val[0]);
  out[2] = vzip1q_f32(even.val[1], odd.val[1]);
  out[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

// ARM cores notice a stream of whole cache lines by themselves.
QUANTMILL_INLINE void stream(float* to, F value) { vst1q_f32(to, value); }
QUANTMILL_INLINE void stream_fence() {}

}  // namespace quantmill::QUANTMILL_TARGET
