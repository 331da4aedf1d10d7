// Q3_K and Q6_K: value = (d × scale) × level, with a signed integer scale for each 16 values.
#include "kernels/fits/scale.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

template <DType Type, int DOffset>
struct SixteenScales : BlockFormat<Type, 16, DOffset> {
  static constexpr bool kHoldsLattices = true;
};

/// Codes of 1 + 2 bits for level + 4, then scales of 4 + 2 bits for scale + 32, then d.
struct Q3_K : SixteenScales<DType::Q3_K, 108> {
  using Codes = Uniform<-4, 3>;
  using SubScales = Uniform<-32, 31>;
  using High = Fields<0, 1, 32>;
  using Low = Fields<32, 2, 32>;
  using ScaleLow = Fields<96, 4, 8>;
  using ScaleHigh = Fields<104, 2, 4>;
  static constexpr auto kSearch = &EffortRow::uniform;
  static constexpr Starts kStarts = {Starts::kPeak, -2.8F, -7.0F};
  static constexpr auto kPicked = PickedStarts{5, {-3.1F, -3.9F, -4.4F, -5.1F, -6.6F}};
  static constexpr Starts kNarrowStarts = {Starts::kPeak, -3.0F, -4.8F};
  static constexpr auto kUnweightedSearch = &EffortRow::few;
  static constexpr Starts kBlockStarts = {Starts::kPeak, -30.0F, -33.0F};
  static constexpr CodeRange kRange = {0, 7, 4};

  QUANTMILL_INLINE static B codes(Pieces at) {
    return Low::load_bytes(at) | High::load_bytes<2>(at);
  }

  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    const I scale = ScaleLow::load<kFew>(block, j) | ScaleHigh::load<kFew>(block, j) << 4;
    return half_at(block + 108) * to_float(scale - splat(32));
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    fit_sub_scales<Q3_K>(in, search, out, search.narrow ? kNarrowStarts : kStarts);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int i = 0; i < 256; i += 4) {
      const I codes = Codes::four_codes(levels + i);
      Low::put_four(out, i, codes);
      High::put_four(out, i, codes >> 2);
    }
    QUANTMILL_UNROLL
    for (int j = 0; j < 16; ++j) {
      ScaleLow::put(out, j, SubScales::code(scales.scale[j]));
      ScaleHigh::put(out, j, SubScales::code(scales.scale[j]) >> 4);
    }
    out.put_half(108, scales.d);
  }
};

/// Codes of 4 + 2 bits for level + 32, then 16 signed bytes of scales, then d.
struct Q6_K : SixteenScales<DType::Q6_K, 208> {
  using Codes = Uniform<-32, 31>;
  using SubScales = Uniform<-128, 127>;
  using Low = Fields<0, 4, 64>;
  using High = Fields<128, 2, 32>;
  static constexpr auto kSearch = &EffortRow::fine;
  static constexpr Starts kStarts = {Starts::kPeak, -26.5F, -34.5F};
  static constexpr Starts kBlockStarts = {Starts::kPeak, -124.0F, -128.5F};
  static constexpr CodeRange kRange = {0, 63, 32};

  QUANTMILL_INLINE static B codes(Pieces at) {
    return Low::load_bytes(at) | High::load_bytes<4>(at);
  }

  QUANTMILL_INLINE static F steps(const Byte* block, int j) {
    return half_at(block + 208) * to_float(few_of(read<std::uint64_t>(&block[192 + j / 8 * 8]), j));
  }

  static void fit(Values in, const Search& search, BlockScales& out) {
    fit_sub_scales<Q6_K>(in, search, out);
  }

  static void pack(const BlockScales& scales, const F* levels, const Packer& out) {
    QUANTMILL_UNROLL
    for (int i = 0; i < 256; i += 4) {
      const I codes = Codes::four_codes(levels + i);
      Low::put_four(out, i, codes);
      High::put_four(out, i, codes >> 4);
    }
    QUANTMILL_UNROLL
    for (int j = 0; j < 16; ++j) Fields<192, 8>::put(out, j, to_int(scales.scale[j]));
    out.put_half(208, scales.d);
  }
};

}  // namespace

QUANTMILL_CODEC(Q3_K);
QUANTMILL_CODEC(Q6_K);

}  // namespace quantmill::QUANTMILL_TARGET
