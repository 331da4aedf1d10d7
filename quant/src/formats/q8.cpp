// Signed bytes under one scale: value = d × byte. Encoders never write −128, which some runners
// misread.
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

/// Any whole number, for steps under which no value can clip.
struct UnboundedCodes {
  static constexpr int kGroup = 1;

  QUANTMILL_INLINE static void nearest(const F* x, const F* /*w*/, F per_step, F* levels) {
    *levels = fma(*x, per_step, splat(kRounder)) - splat(kRounder);
  }
};

template <DType Type, int Offset, int... Halves>
struct SignedBytes : BlockFormat<Type, block_values(Type), Halves...> {
  using Codes = Uniform<-127, 127>;
  static constexpr auto kSearch = &EffortRow::bytes;
  static constexpr int kCount = block_values(Type);
  static constexpr CodeRange kRange = {-128, 127};

  QUANTMILL_INLINE static B codes(Pieces at) { return Fields<Offset, 8>::load_bytes(at); }

  static void decode_with(F d, const Byte* block, float* out) {
    store_all<kCount>(out, [&](int i) { return d * to_float(load_i8(block + Offset + i)); });
  }

  static void decode(const Byte* block, float* out) { decode_with(half_at(block), block, out); }

  /// Nothing needs to clip, so the search only draws again on where the values fall between levels.
  /// The first try restores a block that came from this format.
  /// Inlined, it shares the largest magnitude with the encoder.
  QUANTMILL_INLINE static void fit(Values in, const Search& search, Scales<1>& out) {
    const F largest = largest_magnitude<kCount>(in.x);
    const auto candidate = [&](int rank) {
      return storable_scale(largest * splat(1 / (127 - 0.9F * static_cast<float>(rank))));
    };
    out.d = best_of<UnboundedCodes, kCount>(in, search.tries, candidate, [](F d) { return d; });
    out.scale[0] = splat(1.0F);
  }

  static void put_levels(const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int i = 0; i < kCount; ++i) Fields<Offset, 8>::put(out, i, to_int(levels[i]));
  }

  static F sum(const F* levels, int count) {
    F total = zero();
    for (int i = 0; i < count; ++i) total += levels[i];
    return total;
  }
};

/// d at byte 0, then 32 bytes.
struct Q8_0 : SignedBytes<DType::Q8_0, 2, 0> {
  static constexpr bool kHoldsLattices = true;

  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    put_levels(levels, out);
  }
};

/// d at byte 0, the sum of the values as binary16 at byte 2, then 32 bytes.
struct Q8_1 : SignedBytes<DType::Q8_1, 4, 0, 2> {
  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    const F total = scales.d * sum(levels, 32);
    out.put_half(0, scales.d);
    // An infinite sum makes the encoder report the block as too large.
    out.put(16, 16, select(abs(total) < splat(65520.0F), to_half(total), splat(0x7C00)));
    put_levels(levels, out);
  }
};

/// A float d at byte 0, 256 bytes, then the int16 sum of each 16 of them.
struct Q8_K : SignedBytes<DType::Q8_K, 4> {
  static constexpr bool kFreeScale = false;
  static constexpr float kLargest = 0x1.FEp127F;

  static bool is_finite(const Byte* block) {
    return (read<std::uint32_t>(block) & 0x7F800000) != 0x7F800000;
  }

  static void decode(const Byte* block, float* out) {
    decode_with(splat(read<float>(block)), block, out);
  }

  static void fit(Values in, const Search& /*search*/, Scales<1>& out) {
    out.d = max(divide(largest_magnitude<256>(in.x), splat(127.0F)), splat(0x1p-126F));
    out.scale[0] = splat(1.0F);
  }

  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    out.put(0, 32, bits(scales.d));
    put_levels(levels, out);
    for (int first = 0; first < 256; first += 16) {
      out.put(8 * 260 + first, 16, to_int(sum(levels + first, 16)) & splat(0xFFFF));
    }
  }
};

}  // namespace

QUANTMILL_CODEC(Q8_0);
QUANTMILL_CODEC(Q8_1);
QUANTMILL_CODEC(Q8_K);

}  // namespace quantmill::QUANTMILL_TARGET
