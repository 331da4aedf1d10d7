// Decoding, over a format's codes, steps and bases (format.h) or by its own shorter way.
#pragma once

#include <new>
#include <type_traits>

#include "kernels/format.h"

namespace quantmill::QUANTMILL_TARGET {

/// The steps and bases of one block, each for all lanes.
template <class Format, bool IsOneLine = Format::kSubs == 1>
class Lines {
 public:
  Lines() = default;
  QUANTMILL_INLINE explicit Lines(const Byte* block)
      : lines_([&](int j) {
          if constexpr (Format::kHasBase) {
            if (j >= Format::kSubs) return Format::bases(block, j - Format::kSubs);
          }
          return Format::steps(block, j);
        }) {}

  QUANTMILL_INLINE F step(const Byte* /*block*/, int j) const { return splat(lines_(j)); }
  QUANTMILL_INLINE F base(const Byte* /*block*/, int j) const {
    return splat(lines_(Format::kSubs + j));
  }

 private:
  static_assert(Format::kValues == 256);
  Unpacked<float, Format::kSubs*(Format::kHasBase ? 2 : 1)> lines_;
};

template <class Format>
class Lines<Format, true> {
 public:
  Lines() = default;
  QUANTMILL_INLINE explicit Lines(const Byte* /*block*/) {}

  QUANTMILL_INLINE F step(const Byte* block, int /*j*/) const {
    return half_at(block + Format::kHalfAt[0]);
  }
  QUANTMILL_INLINE F base(const Byte* block, int /*j*/) const {
    return half_at(block + Format::kHalfAt[1]);
  }
};

/// The decoder of a format that has none of its own.
template <class Format>
struct ByteDecoder {
  struct Parts {
    [[no_unique_address]] Lines<Format> lines;
    ByteLevels<Format::kValues> levels;
  };

  static Parts unpack(const Byte* block) {
    return {Lines<Format>(block), [&](int i) QUANTMILL_INLINED {
              return Format::codes(Pieces::in_order(block, i)) - Byte{Format::kRange.zero};
            }};
  }

  static void decode(const Byte* block, const Parts& parts, float* out) {
    store_sub_blocks<Format::kValues, Format::kSub>(out, [&](int j) {
      const F step = parts.lines.step(block, j);
      if constexpr (Format::kHasBase) {
        return [&, step, base = parts.lines.base(block, j)](int i) {
          return exact_fma(step, parts.levels(i), base);
        };
      } else {
        return [&, step](int i) { return step * parts.levels(i); };
      }
    });
  }
};

template <class Format>
concept HasUnpack = requires(const Byte* block) {
  Format::unpack(block);
};

template <class Format>
__attribute__((flatten)) void decode_blocks(const Byte* __restrict blocks, std::size_t count,
                                            float* __restrict values) noexcept {
  if constexpr (requires { Format::decode(blocks, values); }) {
    for (std::size_t k = 0; k < count; ++k) {
      Format::decode(blocks + k * Format::kBytes, values + k * Format::kValues);
    }
  } else {
    // Unpacking is a long chain of dependent steps, so it runs ahead of the stores that wait for
    // it.
    using Decoder = std::conditional_t<HasUnpack<Format>, Format, ByteDecoder<Format>>;
    using Parts = decltype(Decoder::unpack(blocks));
    constexpr std::size_t kAhead = std::is_empty_v<Parts> ? 0 : Format::kValues < 256 ? 3 : 1;
    Parts parts[kAhead + 1];
    for (std::size_t k = 0; k < count + kAhead; ++k) {
      if (k < count)
        new (&parts[k % (kAhead + 1)]) Parts(Decoder::unpack(blocks + k * Format::kBytes));
      if (k + 1 <= kAhead) continue;
      const std::size_t due = k - kAhead;
      Decoder::decode(blocks + due * Format::kBytes, parts[due % (kAhead + 1)],
                      values + due * Format::kValues);
    }
  }
}

}  // namespace quantmill::QUANTMILL_TARGET
