// Codebooks whose entries stand for 4 or 8 values at once: their look-up and their exact search.
#pragma once

#include <utility>

#include "kernels/grid_program.h"
#include "kernels/unpack.h"

namespace quantmill::QUANTMILL_TARGET {

/// The indices of a block's entries, where they have more than eight bits.
template <int Count>
using WideEntries = Unpacked<std::uint16_t, Count>;

/// The same where they are bytes, in runs of four that are `Stride` bytes apart.
template <int Stride>
struct ByteEntries {
  const Byte* first;

  QUANTMILL_INLINE Byte operator()(int n) const { return first[n / 4 * Stride + n % 4]; }
};

template <const auto& Codebook, int Width, int Levels>
class Grid {
  using Program = GridProgram<Width, Levels>;
  static constexpr Program kProgram{Codebook};

 public:
  static constexpr int kWidth = Width;
  static constexpr float kLowest = kProgram.levels[0];
  static constexpr float kHighest = kProgram.levels[Levels - 1];

  /// The levels of values i onward, where entry(n) is the index of a block's n-th entry.
  template <class Entries>
  QUANTMILL_INLINE static F levels_at(int i, const Entries& entry) {
    if constexpr (Width == 4) {
      static constexpr Table<sizeof Codebook> kFloats([](int k) { return Codebook[k]; });
      return load_quads([&](int k) { return kFloats.at + std::size_t{4} * entry(i / 4 + k); });
    } else {
      const auto levels = [&](int n) {
        return read<std::uint64_t>(Codebook + std::size_t{8} * entry(n));
      };
      return to_float(widen_i8(levels(i / 8) >> i % 8 * 8, kLanes == 16 ? levels(i / 8 + 1) : 0));
    }
  }

  /// The same as bytes, from `table`: the codebook, or another array in its order.
  template <class Entries>
  QUANTMILL_INLINE static B bytes_at(Pieces at, const Entries& entry,
                                     const void* table = Codebook) {
    return gather_entries<Width>([&](int k) QUANTMILL_INLINED {
      return static_cast<const Byte*>(table) +
             std::size_t{Width} * entry(at.value(k * Width) / Width);
    });
  }

  /// The levels of the entry that has the least Σ w·(t − level)².
  __attribute__((noinline)) static void nearest(const F* t, const F* w, F* levels) {
    // A term is an integer with the cost in its high bits and its digit in the low ones, so the
    // least sum names its own entry. The costs are scaled so that no sum overflows.
    F wt[Width];
    F bound = zero();
    QUANTMILL_UNROLL
    for (int i = 0; i < Width; ++i) {
      wt[i] = w[i] * t[i];
      bound += fma(w[i], splat(kReach), abs(wt[i]));
    }
    constexpr float kRoom = (1 << (31 - kDigitBits * Width)) - Width;
    const F unit = divide(splat(kRoom / (2 * (kHighest - kLowest))), bound);
    Word registers[Program::kInputs + kProgram.step_count];
    registers[0] = Word{};
    QUANTMILL_UNROLL
    for (int i = 0; i < Width; ++i) {
      const F linear = wt[i] * unit;
      const F constant = w[i] * unit;
      QUANTMILL_UNROLL
      for (int digit = 1; digit < Levels; ++digit) {
        const float level = kLevels.at[digit];
        const F square = fma(constant, splat(level * level - kLowest * kLowest), splat(kRounder));
        const I cost = bits(fma(linear, splat(2 * (kLowest - level)), square));
        registers[i * Levels + digit] =
            __builtin_bit_cast(Word, (cost << kDigitBits * Width) | splat(digit << kDigitBits * i));
      }
    }
    const I digits = run(registers, std::make_integer_sequence<int, kProgram.step_count>());
    QUANTMILL_UNROLL
    for (int i = 0; i < Width; ++i) {
      const I digit = digits >> kDigitBits * i;
      levels[i] = Levels <= 4 ? pick(load(kLevels.at), digit) : look_up(kLevels.at, digit);
    }
  }

  /// The index of the entry whose element i is nearest to level(i).
  template <class Level>
  QUANTMILL_INLINE static I index_of(const Level& level) {
    constexpr float kPerDigit = (Levels - 1) / (kHighest - kLowest);
    F pattern = zero();
    QUANTMILL_UNROLL
    for (int i = 0; i < Width; ++i) {
      const F digit = round_within(level(i) - splat(kLowest), splat(kPerDigit), 0, 0, Levels - 1);
      pattern = exact_fma(pattern, splat(float{Levels}), digit);
    }
    return gather(kProgram.entry_of, to_int(pattern));
  }

 private:
  static constexpr int kDigitBits = Levels <= 4 ? 2 : 3;
  /// No cost exceeds 2·(kHighest − kLowest)·w·(kReach + |t|).
  static constexpr float kReach = kLowest < 0 ? kHighest : (kHighest + kLowest) / 2;
  /// Repeats, so that look_up() ignores the bits of the next digit.
  static constexpr Table<16> kLevels{[](int i) {
    const int digit = i % (1 << kDigitBits);
    return digit < Levels ? kProgram.levels[digit] : 0;
  }};

  /// The compiler's own vector, which it handles much faster than a class in so long a function.
  using Word = std::int32_t __attribute__((vector_size(sizeof(I))));

  template <int... K>
  QUANTMILL_INLINE static I run(Word* registers, std::integer_sequence<int, K...> /*steps*/) {
    [[maybe_unused]] const bool done[] = {
        (registers[Program::kInputs + K] =
             step<kProgram.steps[K].is_sum>(registers[kFirst<K>], registers[kSecond<K>]),
         true)...};
    return __builtin_bit_cast(I, registers[Program::kInputs + sizeof...(K) - 1]);
  }

  template <int K>
  static constexpr int kFirst = kProgram.steps[K].a;
  template <int K>
  static constexpr int kSecond = kProgram.steps[K].b;

  template <bool IsSum>
  QUANTMILL_INLINE static Word step(Word a, Word b) {
    if constexpr (IsSum) return a + b;
    return a < b ? a : b;
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
