// MXFP4 and NVFP4: four-bit floats, taken as the levels 0, 1, 2, 3, 4, 6, 8 and 12 with a sign bit,
// under an eight-bit scale.
#include "codebooks.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

struct Fp4Codes {
  static constexpr int kGroup = 1;
  static constexpr int kReach = 12;

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    const F t = min(max(*x * per_step, splat(-12.0F)), splat(12.0F));
    // Adding 1.5 × 2^22 times t's power of two, or 2 if that is more, leaves one bit of fraction.
    const I power = max(bits(t) & splat(0x7F800000), bits(splat(2.0F)));
    const F rounder = from_bits(power + splat((22 << 23) + 0x400000));
    *levels = (t + rounder) - rounder;
  }

  QUANTMILL_INLINE static I code(F level) {
    // From 2 up, the code is the float's exponent and its first bit of fraction.
    const F size = abs(level);
    const I code = select(size < splat(2.0F), to_int(size), (bits(size) >> 22) - splat(254));
    return code | ((bits(level) >> 28) & splat(8));
  }
};

template <DType Type, int Sub, class Bits>
struct Fp4 : BlockFormat<Type, Sub> {
  using Codes = Fp4Codes;
  using Levels = TableLevels<codebooks::kFp4, Bits, block_values(Type)>;
  static constexpr auto kSearch = &EffortRow::fp4;
  static constexpr bool kFreeScale = false;
  static constexpr CodeRange kRange = {0, 24, 12};

  QUANTMILL_INLINE static B codes(Pieces at) {
    return pick(repeat_16(codebooks::kFp4) + 12, Bits::load_bytes(at));
  }

  static Levels unpack(const Byte* block) { return Levels::of(block); }

  static void put_levels(const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int i = 0; i < Fp4::kValues; ++i) Bits::put(out, i, Codes::code(levels[i]));
  }
};

/// value = 2^(e − 128) × level, with e in byte 0. Byte j of the rest holds codes j and j + 16.
struct MXFP4 : Fp4<DType::MXFP4, 32, Fields<1, 4, 16>> {
  static constexpr Table<256> kScales{
      [](int e) { return __builtin_bit_cast(float, e < 2 ? 0x200000 << e : (e - 1) << 23); }};

  static bool is_finite(const Byte* block) { return block[0] != 255; }

  QUANTMILL_INLINE static F steps(const Byte* blocks, int j) {
    return few_floats([&](std::size_t k) { return &kScales.at[blocks[(j + k) * kBytes]]; });
  }

  static void decode(const Byte* block, const Levels& levels, float* out) {
    const F step = splat(kScales.at[block[0]]);
    store_all<32>(out, [&](int i) { return step * levels(block, i); });
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    // The first try puts the largest value between 7 and 14, which restores a block that came from
    // this format. Steps stay from 2^-127, whose inverse is finite, to 4096, where 12 still fits.
    const F largest = largest_magnitude<32>(in.x);
    const F power = from_bits(bits(largest * splat(8.0F / 7)) & splat(0x7F800000));
    const auto storable = [](F step) { return min(max(step, splat(0x1p-127F)), splat(4096.0F)); };
    const F first = storable(power * splat(0.125F));
    // The squares of tiny values would vanish, so errors are measured in units of that step.
    const F per_first = inverse(first);
    F x[32];
    for (int i = 0; i < 32; ++i) x[i] = in.x[i] * per_first;
    static constexpr float kFactors[] = {1, 0.5F, 2, 0.25F};
    out.d = best_of<Codes, 32>(
        {x, in.w}, search.tries < 4 ? search.tries : 4,
        [&](int rank) { return storable(first * splat(kFactors[rank])); },
        [&](F step) { return step * per_first; });
    out.scale[0] = splat(1.0F);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    out.put(0, 8, (bits(scales.d) >> 23) + splat(1));
    put_levels(levels, out);
  }
};

/// value = scale × level. Bytes 0-3 hold half an unsigned E4M3 number for each 16 values; within
/// these, byte j holds codes j and j + 8.
struct NVFP4 : Fp4<DType::NVFP4, 16, Fields<4, 4, 8>> {
  static constexpr float kLargest = 12 * 224;
  static constexpr int kLastScale = 0x7E;
  static constexpr bool kHoldsLattices = true;
  static constexpr Table<256> kScales{[](int byte) {
    const int exponent = byte / 8 % 16;
    if (byte == 0x7F) return 0.0;
    return exponent == 0 ? byte % 8 / 1024.0 : ((8 + byte % 8) << exponent) / 2048.0;
  }};

  QUANTMILL_INLINE static F steps(const Byte* blocks, int j) {
    return few_floats(
        [&](std::size_t k) { return &kScales.at[blocks[(j + k) / 4 * kBytes + k % 4]]; });
  }

  static void decode(const Byte* block, const Levels& levels, float* out) {
    store_all<64>(out, [&](int i) { return splat(kScales.at[block[i / 16]]) * levels(block, i); });
  }

  /// The byte of the nearest scale, as a float.
  static F byte_of(F scale) {
    const I normal = ((bits(scale) + splat(1 << 19)) >> 20) - splat(119 << 3);
    return select(scale < splat(0x1p-7F), round_within(scale, splat(1024.0F), 0, 0, 8),
                  to_float(normal));
  }

  static F scale_of(F byte) {
    const F kept = min(max(byte, splat(1.0F)), splat(float{kLastScale}));
    const F normal = from_bits((to_int(kept) + splat(119 << 3)) << 20);
    return select(kept < splat(8.0F), kept * splat(0x1p-10F), normal);
  }

  static F nearest_step(F step) { return scale_of(byte_of(abs(step))); }

  static void fit(Values in, const Search& search, BlockScales& out) {
    // The largest value does best near level 12, or else near 8, which is five bytes further on.
    static constexpr float kMoves[] = {0, 5, 1, -1, 4, 6, -2, 2};
    out.d = splat(1.0F);
    for (int j = 0; j < kSubs; ++j) {
      const Values sub = in + 16 * j;
      const F byte = byte_of(largest_magnitude<16>(sub.x) * splat(1.0F / 12));
      out.scale[j] = best_of<Codes, 16>(
          sub, search.tries, [&](int rank) { return scale_of(byte + splat(kMoves[rank])); },
          [](F scale) { return scale; });
    }
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int j = 0; j < kSubs; ++j) out.put(8 * j, 8, to_int(byte_of(scales.scale[j])));
    put_levels(levels, out);
  }
};

}  // namespace

QUANTMILL_CODEC(MXFP4);
QUANTMILL_CODEC(NVFP4);

}  // namespace quantmill::QUANTMILL_TARGET
