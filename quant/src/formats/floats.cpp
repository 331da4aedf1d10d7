// F32, F16, BF16 and F8_E4M3.
#include "kernel_set.h"
#include "reading/float_products.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

// kLimit is the bit pattern of the largest float that does not round to infinity.

struct F32 {
  static constexpr std::size_t kBytes = 4;
  static constexpr std::int32_t kLimit = 0x7F7FFFFF;
  static F widen(const Byte* from) { return read<F>(from); }
  static void narrow(F value, Byte* to) { write(to, value); }
};

struct F16 {
  static constexpr std::size_t kBytes = 2;
  static constexpr std::int32_t kLimit = 0x477FEFFF;
  static F widen(const Byte* from) { return load_halves(from); }
  static void narrow(F value, Byte* to) { store_u16(to, to_half(value)); }
};

/// The upper half of a float.
struct BF16 {
  static constexpr std::size_t kBytes = 2;
  static constexpr std::int32_t kLimit = 0x7F7F7FFF;
  static F widen(const Byte* from) { return from_bits(load_u16(from) << 16); }
  static void narrow(F value, Byte* to) {
    // Ties go to even. The sum cannot overflow, since the bits are added in two parts.
    const I high = (bits(value) >> 16) & splat(0xFFFF);
    const I low = (bits(value) & splat(0xFFFF)) + (high & splat(1)) + splat(0x7FFF);
    store_u16(to, high + (low >> 16));
  }
};

/// A sign, four bits of exponent with a bias of 7, and three of fraction. There is no infinity, and
/// NaN has all seven bits set. Larger values become ±448, as in ggml.
struct F8_E4M3 {
  static constexpr std::size_t kBytes = 1;
  static constexpr std::int32_t kLimit = F32::kLimit;
  static constexpr float kLargest = 448;

  static F widen(const Byte* from) {
    // In the places of a binary16's fields, the bits give 1/256 of the value, subnormals included.
    const F value = from_half((load_i8(from) << 7) & splat(0xBF80)) * splat(256.0F);
    const F nan = from_bits(sign_bit(value) | splat(0x7FC00000));
    return select(abs(value) > splat(kLargest), nan, value);
  }

  static void narrow(F value, Byte* to) {
    const I size = min(bits(abs(value)), bits(splat(kLargest)));
    // Floats near 2^14 are 2^-9 apart, as the subnormals are.
    const I small = bits(from_bits(size) + splat(0x1p14F)) - bits(splat(0x1p14F));
    const I normal = (size + splat(0x7FFFF - (120 << 23)) + ((size >> 20) & splat(1))) >> 20;
    const I code = select(from_bits(size) < splat(0x1p-6F), small, normal);
    store_u8(to, code | ((bits(value) >> 24) & splat(0x80)));
  }
};

/// Calls convert(from, to) on each vector, and on a zero-padded copy of the rest.
template <std::size_t FromBytes, std::size_t ToBytes, class Convert>
QUANTMILL_INLINE void for_each_vector(const void* source, std::size_t count, void* target,
                                      const Convert& convert) {
  const auto* from = static_cast<const Byte*>(source);
  auto* to = static_cast<Byte*>(target);
  std::size_t i = 0;
#pragma GCC unroll 4
  for (; i + kLanes <= count; i += kLanes) convert(from + i * FromBytes, to + i * ToBytes);
  if (i == count) return;
  Byte rest[sizeof(F)] = {};
  Byte result[sizeof(F)] = {};
  std::memcpy(rest, from + i * FromBytes, (count - i) * FromBytes);
  convert(rest, result);
  if constexpr (ToBytes != 0) std::memcpy(to + i * ToBytes, result, (count - i) * ToBytes);
}

bool exceeds(I magnitudes, std::int32_t limit) {
  return any(to_float(magnitudes - splat(limit)) > zero());
}

template <class Format>
void decode_floats(const Byte* blocks, std::size_t count, float* values) noexcept {
  for_each_vector<Format::kBytes, 4>(
      blocks, count, values, [](const Byte* from, Byte* to) { write(to, Format::widen(from)); });
}

template <class Format>
bool encode_floats(const EncodeJob& job) noexcept {
  I largest = splat(0);
  for_each_vector<4, Format::kBytes>(job.values, job.count, job.blocks,
                                     [&](const Byte* from, Byte* to) {
                                       const F value = read<F>(from);
                                       largest = max(largest, bits(abs(value)));
                                       Format::narrow(value, to);
                                     });
  return !exceeds(largest, Format::kLimit);
}

template <class Format>
bool floats_are_finite(const Byte* blocks, std::size_t count) noexcept {
  I largest = splat(0);
  for_each_vector<Format::kBytes, 0>(blocks, count, nullptr, [&](const Byte* from, Byte* /*to*/) {
    largest = max(largest, bits(abs(Format::widen(from))));
  });
  return !exceeds(largest, F32::kLimit);
}

template <class Format>
constexpr Codec float_codec() {
  return {decode_floats<Format>,
          encode_floats<Format>,
          floats_are_finite<Format>,
          __builtin_bit_cast(float, Format::kLimit),
          nullptr,
          float_products<Format, decode_floats<Format>>()};
}

}  // namespace

extern constinit const Codec kCodecF32 = float_codec<F32>();
extern constinit const Codec kCodecF16 = float_codec<F16>();
extern constinit const Codec kCodecBF16 = float_codec<BF16>();
extern constinit const Codec kCodecF8_E4M3 = float_codec<F8_E4M3>();

}  // namespace quantmill::QUANTMILL_TARGET
