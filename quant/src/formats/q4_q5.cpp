// Blocks of 32 four- or five-bit codes. Byte j of the nibbles holds codes j and j + 16; the fifth
// bits lie in order in a 32-bit word.
#include "kernels/fits/offset.h"
#include "kernels/fits/quick.h"
#include "kernels/make_codec.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

template <int Offset>
struct FourBits {
  using Low = Fields<Offset, 4, 16>;

  QUANTMILL_INLINE static B codes(Pieces at) { return Low::load_bytes(at); }

  /// The codes plus `Lowest`. Plain nibbles are decoded faster in place than through bytes.
  template <int Lowest>
  static F levels(const Byte* block, int i) {
    if constexpr (kLanes == 16) {
      static constexpr Table<16> kLevels([](int code) { return code + Lowest; });
      return look_up(kLevels.at, Low::load_unmasked(block, i));
    } else {
      return to_float(Low::load(block, i) + splat(Lowest));
    }
  }

  QUANTMILL_INLINE static void put_four(const Packer& out, int i, I codes) {
    Low::put_four(out, i, codes);
  }
};

template <int Offset>
struct FiveBits {
  using High = Fields<Offset, 1>;
  using Low = Fields<Offset + 4, 4, 16>;

  QUANTMILL_INLINE static B codes(Pieces at) {
    return Low::load_bytes(at) | High::template load_bytes<4>(at);
  }

  QUANTMILL_INLINE static void put_four(const Packer& out, int i, I codes) {
    Low::put_four(out, i, codes);
    High::put_four(out, i, codes >> 4);
  }
};

/// value = d × (code − Half), with d at byte 0.
template <DType Type, class Bits, int Half>
struct Centred : BlockFormat<Type, 32, 0> {
  using Codes = Uniform<-Half, Half - 1>;
  static constexpr auto kSearch = &EffortRow::uniform;
  static constexpr bool kHoldsLattices = true;
  static constexpr CodeRange kRange = {0, 2 * Half - 1, Half};

  QUANTMILL_INLINE static B codes(Pieces at) { return Bits::codes(at); }

  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    QUANTMILL_UNROLL
    for (int i = 0; i < 32; i += 4) Bits::put_four(out, i, Codes::four_codes(levels + i));
  }
};

/// value = d × code + m, with d at byte 0 and m at byte 2.
template <DType Type, class Bits, int High>
struct Raised : BlockFormat<Type, 32, 0, 2> {
  using Codes = Uniform<0, High>;
  static constexpr auto kSearch = &EffortRow::line;
  static constexpr auto kUnweightedSearch = &EffortRow::quick;
  static constexpr bool kHasBase = true;
  static constexpr bool kHoldsLattices = true;
  static constexpr Insets kInsets = {High == 15 ? -0.6F : -0.8F, 0.85F};
  static constexpr auto kPicked =
      High == 15 ? PickedStarts{8,
                                {0.52F, 0.02F, -0.13F, 0.0F, -0.9F, -0.07F, 0.35F, 0.43F, 0.61F,
                                 -0.3F, 0.14F, 1.1F, -0.23F, -0.9F, -0.1F, 0.5F}}
                 : PickedStarts{8,
                                {0.32F, -0.08F, -0.23F, -0.1F, -1.0F, 0.03F, 0.25F, 0.33F, 0.71F,
                                 0.0F, 0.24F, 1.1F, -0.63F, -0.8F, -0.1F, 0.5F}};
  static constexpr QuickStart kQuickStarts[] = {QuickStart::between(-0.3, High - 0.05),
                                                QuickStart::between(0.1, High + 0.25)};
  static constexpr CodeRange kRange = {0, High};

  QUANTMILL_INLINE static B codes(Pieces at) { return Bits::codes(at); }

  static void fit(Values in, const Search& search, Scales<1>& out) {
    fit_one_line<Raised>(in, search, out);
  }

  static void pack(const Scales<1>& scales, const F* levels, const Packer& out) {
    out.put_half(0, scales.d);
    out.put_half(2, scales.m);
    QUANTMILL_UNROLL
    for (int i = 0; i < 32; i += 4) Bits::put_four(out, i, Codes::four_codes(levels + i));
  }
};

struct Q4_0 : Centred<DType::Q4_0, FourBits<2>, 8> {
  static constexpr bool kFavoursLargeValues = true;
  static constexpr Starts kStarts = {Starts::kPeak, -6.6F, -11.4F};
  static constexpr auto kPicked = PickedStarts{5, {-7.0F, -7.9F, -8.5F, -9.4F, -10.8F}};
  static constexpr QuickStart kQuickStarts[] = {QuickStart::with_peak_at(-8.3),
                                                QuickStart::with_peak_at(-7.2)};
  static constexpr auto kUnweightedSearch = &EffortRow::quick;

  static void decode(const Byte* block, float* out) {
    const F d = half_at(block);
    store_all<32>(out, [&](int i) { return d * FourBits<2>::levels<-8>(block, i); });
  }

  static void fit(Values in, const Search& search, Scales<1>& out) {
    fit_one_scale<Q4_0>(in, search, out);
  }
};

struct Q5_0 : Centred<DType::Q5_0, FiveBits<2>, 16> {
  static constexpr Starts kStarts = {Starts::kPeak, -13.4F, -19.4F};
  static constexpr auto kPicked = PickedStarts{5, {-13.9F, -15.1F, -16.0F, -16.7F, -18.3F}};
  static constexpr QuickStart kQuickStarts[] = {QuickStart::with_peak_at(-15.9),
                                                QuickStart::with_peak_at(-15.1),
                                                QuickStart::with_peak_at(-16.4)};
  static constexpr auto kUnweightedSearch = &EffortRow::few;

  static void fit(Values in, const Search& search, Scales<1>& out) {
    fit_one_scale<Q5_0>(in, search, out);
  }
};

struct Q4_1 : Raised<DType::Q4_1, FourBits<4>, 15> {
  static void decode(const Byte* block, float* out) {
    const F d = half_at(block);
    const F m = half_at(block + 2);
    store_all<32>(out, [&](int i) { return exact_fma(d, FourBits<4>::levels<0>(block, i), m); });
  }
};

using Q5_1 = Raised<DType::Q5_1, FiveBits<4>, 31>;

}  // namespace

QUANTMILL_CODEC(Q4_0);
QUANTMILL_CODEC(Q4_1);
QUANTMILL_CODEC(Q5_0);
QUANTMILL_CODEC(Q5_1);

}  // namespace quantmill::QUANTMILL_TARGET
