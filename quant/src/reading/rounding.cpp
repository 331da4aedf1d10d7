// Rounds inputs to 8 bits, with a step for each 32 values.
#include "reading/span.h"

namespace quantmill::QUANTMILL_TARGET {
namespace {

/// The j-th 32 values of each piece, four at a time.
struct InputBlock {
  FewFloats fours[8];

  QUANTMILL_INLINE InputBlock(const float* values, int j) {
    QUANTMILL_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int at = 4 * (32 * j + 4 * k);
      fours[k] =
          as<FewFloats>(load_pieces(reinterpret_cast<const Byte*>(values), at, at + 4 * 128));
    }
  }

  /// Magnitudes order as their bits do, with NaN above infinity.
  QUANTMILL_INLINE FewInts largest() const {
    FewInts most = {};
    QUANTMILL_UNROLL
    for (const FewFloats& four : fours) {
      const FewInts size = as<FewInts>(four) & INT32_MAX;
      most = most > size ? most : size;
    }
    return most;
  }
};

void round_span(const float* values, Byte bias, InputSpan& out) {
  for (std::size_t round = 0; round < kRounds; ++round, values += 128) {
    const auto largest = [&](int j) { return InputBlock(values, j).largest(); };
    const FewInts size = max_neighbours(max_neighbours(largest(0), largest(1)),
                                        max_neighbours(largest(2), largest(3)));
    // Below 2^-120 the inverse of a step would overflow, so such values count as zero.
    const FewInts finite = size < 0x7F800000;
    const FewInts usable = finite & (size >= (7 << 23));
    const auto step =
        as<FewFloats>((as<FewInts>(as<FewFloats>(size) / kMostInput) & usable) | ~finite);
    const auto per_step = as<FewFloats>(as<FewInts>(kMostInput / as<FewFloats>(size)) & usable);
    std::memcpy(out.steps + kFew * round, &step, sizeof step);

    FewInts sums[8];
    QUANTMILL_UNROLL
    for (int j = 0; j < 4; ++j) {
      const B own = vector_of<B, Byte>([&](int k) { return 4 * j + k % 4; });
      const auto factor = as<FewFloats>(pick(as<B>(per_step), own));
      const auto kept = as<FewInts>(pick(as<B>(usable), own));
      const InputBlock block(values, j);
      FewInts codes[8];
      QUANTMILL_UNROLL
      for (int k = 0; k < 8; ++k) {
        const auto rounded = as<ByteWords>(block.fours[k] * factor + kRounder);
        codes[k] = as<FewInts>(rounded - as<std::uint32_t>(kRounder)) & kept;
      }
      QUANTMILL_UNROLL
      for (int half = 0; half < 2; ++half) {
        const int n = 2 * j + half;
        const B bytes = narrow_to_bytes(half == 0 ? codes : codes + 4);
        const B biased = bytes ^ bias;
        std::memcpy(out.codes + (8 * round + n) * kByteLanes, &biased, sizeof biased);
        sums[n] = widen_pairs(pair_products(B{} + 1, bytes));
      }
    }
    const auto add = [](FewInts a, FewInts b) { return add_neighbours<INT16_MAX>(a, b); };
    const FewInts first = add(add(sums[0], sums[1]), add(sums[2], sums[3]));
    const FewInts second = add(add(sums[4], sums[5]), add(sums[6], sums[7]));
    const auto put = [](float* to, FewInts whole) {
      const auto floats = __builtin_convertvector(whole, FewFloats);
      std::memcpy(to, &floats, sizeof floats);
    };
    put(out.short_sums + kFew * (2 * round), first);
    put(out.short_sums + kFew * (2 * round + 1), second);
    put(out.sums + kFew * round, add(first, second));
  }
}

}  // namespace

void round_inputs(const RoundingJob& job) noexcept {
  const Byte bias = job.for_tiles ? kTileBias : 0;
  for (std::size_t n = 0; n < job.count; ++n) {
    const float* row = job.inputs + n * job.input_stride;
    InputSpan* out = job.spans + n;
    std::size_t column = 0;
    for (; column + kSpanValues <= job.columns; column += kSpanValues, out += job.count) {
      round_span(row + column, bias, *out);
    }
    if (column == job.columns) continue;
    float rest[kSpanValues] = {};
    std::memcpy(rest, row + column, (job.columns - column) * sizeof(float));
    round_span(rest, bias, *out);
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
