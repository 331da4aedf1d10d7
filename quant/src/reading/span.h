// The order in which products go through a span of 256 values.
//
// Each piece of a vector works through 128 values of its own, 16 at a time. So the products of a
// sub-block stay in one piece, where sums across lanes are cheap, and both pieces of most formats
// need the same shifts.
#pragma once

#include <new>

#include "kernels/format.h"
#include "simd/dots.h"

namespace quantmill::QUANTMILL_TARGET {

/// A span takes this many rounds of eight vectors.
inline constexpr int kRounds = 2 / kPieces;

/// Where value i of a span lies among its bytes.
constexpr int place_in_span(int i) {
  return kPieces == 1 ? i : i % 128 / 16 * 32 + i / 128 * 16 + i % 16;
}

/// Where the sum of the j-th 16 values lies among an input's short sums.
constexpr int place_of_short_sum(int j) {
  return kPieces == 1 ? j : j % 8 / 4 * 8 + j / 8 * 4 + j % 4;
}

constexpr std::size_t at_most(std::size_t count, std::size_t most) {
  return count < most ? count : most;
}

void round_inputs(const RoundingJob& job) noexcept;

template <class Format>
struct LookUpsOf {
  struct Type {};
};
template <class Format>
requires requires { typename Format::LookUps; }
struct LookUpsOf<Format> {
  using Type = typename Format::LookUps;
};

/// The codes of a span of blocks.
template <class Format>
class SpanCodes {
 public:
  static constexpr std::size_t kBytes = kSpanValues / Format::kValues * Format::kBytes;

  static constexpr bool kLooksUp = requires { typename Format::LookUps; };
  static constexpr bool kHasSigns = requires { &Format::sign_bytes; };

  /// Goes to the span at `blocks`. Do so well before its codes are needed.
  QUANTMILL_INLINE void move_to(const Byte* blocks) {
    blocks_ = blocks;
    if constexpr (kLooksUp) {
      new (&found_) typename Format::LookUps(Format::look_ups(blocks));
      // Loading an index is faster than taking it out of a vector.
      asm("" : "+m"(found_));
    }
  }

  QUANTMILL_INLINE const Byte* blocks() const { return blocks_; }

  /// The n-th vector, without the signs if these are apart.
  QUANTMILL_INLINE B operator()(int n) const {
    if constexpr (kLooksUp) {
      return Format::codes(found_, pieces(n));
    } else {
      return Format::codes(pieces(n));
    }
  }

  /// `bytes` times any such signs.
  QUANTMILL_INLINE B signed_like([[maybe_unused]] int n, B bytes) const {
    if constexpr (kHasSigns) return with_signs(bytes, Format::sign_bytes(found_, pieces(n)));
    return bytes;
  }

 private:
  QUANTMILL_INLINE Pieces pieces(int n) const {
    const int near = 16 * n;
    const int far = kPieces == 2 ? near + 128 : near;
    const int start = near / Format::kValues * Format::kBytes;
    return {blocks_ + start, near % Format::kValues, far / Format::kValues * Format::kBytes - start,
            far % Format::kValues};
  }

  const Byte* blocks_;
  typename LookUpsOf<Format>::Type found_;
};

/// The most bytes that a span of weights takes, and room for a copy that is filled up with zeros.
struct PaddedSpan {
  alignas(64) Byte bytes[kSpanValues / 32 * block_bytes(DType::Q8_0)];

  const Byte* of(const Byte* blocks, std::size_t size) {
    std::memset(bytes, 0, sizeof bytes);
    std::memcpy(bytes, blocks, size);
    return bytes;
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
