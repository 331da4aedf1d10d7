// Codebooks whose entries stand for 4 or 8 values at once: their look-up and their exact search.
#pragma once

#include <utility>

#include "kernels/grid_program.h"
#include "kernels/unpack.h"

namespace quantmill::QUANTMILL_TARGET {

/// The largest magnitude among `count` inverse steps, and each as a share of that.
QUANTMILL_INLINE F as_ratios(const F* per_steps, int count, F* ratios) {
  F greatest = zero();
  for (int k = 0; k < count; ++k) greatest = max(greatest, abs(per_steps[k]));
  // The margin keeps the rounded ratios below 1.
  const F per_greatest = inverse(greatest) * splat(1 - 0x1p-22F);
  for (int k = 0; k < count; ++k) ratios[k] = per_steps[k] * per_greatest;
  return greatest;
}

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

  /// What all searches for some values t under the weights w share. A search takes three stages:
  /// this, cheapest() and level_of(). They overlap only if several searches take each together.
  struct Costs {
    F linear[Width];    ///< w·t
    F constant[Width];  ///< w
    F unit;             ///< Of both. It is so large that no sum overflows.

    Costs() = default;
    QUANTMILL_INLINE Costs(const F* t, const F* w) {
      F bound[2] = {zero(), zero()};
      QUANTMILL_UNROLL
      for (int i = 0; i < Width; ++i) {
        bound[i % 2] = fma(w[i], abs(t[i]) + splat(kReach), bound[i % 2]);
      }
      constexpr float kRoom = (1 << (31 - kDigitBits * Width)) - Width;
      unit = (bound[0] + bound[1]) * splat(2 * (kHighest - kLowest) / kRoom);
      const F per_unit = divide(splat(1.0F), unit);
      QUANTMILL_UNROLL
      for (int i = 0; i < Width; ++i) {
        constant[i] = w[i] * per_unit;
        linear[i] = constant[i] * t[i];
      }
    }
  };

  /// The entry that has the least Σ w·(ratio·t − shift − level)², for a ratio from −1 to 1. Only
  /// a codebook with negative levels may have a shift, of at most a half.
  __attribute__((noinline)) static I cheapest(const Costs& costs, F ratio, F shift = zero()) {
    // A term is an integer with the cost in its high bits and its digit in the low ones, so the
    // least sum names its own entry.
    Word registers[Program::kInputs + kProgram.step_count];
    registers[kBase] = Word{};
    const std::int32_t* tags = opaque(kTags.at);
    QUANTMILL_UNROLL
    for (int digit = 0; digit < Levels; ++digit) {
      if (digit == kBase) continue;
      const float level = kLevels.at[digit];
      const F slope = ratio * splat(2 * (kBaseLevel - level));
      F rise = splat(level * level - kBaseLevel * kBaseLevel);
      if constexpr (kLowest < 0) rise = fma(shift, splat(2 * (level - kBaseLevel)), rise);
      QUANTMILL_UNROLL
      for (int i = 0; i < Width; ++i) {
        const I cost =
            bits(fma(costs.linear[i], slope, fma(costs.constant[i], rise, splat(kRounder))));
        registers[i * Levels + digit] = __builtin_bit_cast(
            Word, (cost << kDigitBits * Width) + splat(tags[i * Levels + digit]));
      }
    }
    return run(registers, std::make_integer_sequence<int, kProgram.step_count>()) +
           splat(kTags.of_base);
  }

  /// Element i of a result of cheapest().
  QUANTMILL_INLINE static F level_of(I entry, int i) {
    const I digit = entry >> kDigitBits * i;
    return Levels <= 4 ? pick(load(kLevels.at), digit) : look_up(kLevels.at, digit);
  }

  /// Its cost in the costs' unit, less the cost of the least magnitude in every element.
  QUANTMILL_INLINE static F cost_of(I entry) { return to_float(entry >> kDigitBits * Width); }

  /// The index of the entry whose element i is level(i), give or take a shift.
  template <class Level>
  QUANTMILL_INLINE static I index_of(const Level& level) {
    constexpr float kPerDigit = (Levels - 1) / (kHighest - kLowest);
    F pattern = zero();
    QUANTMILL_UNROLL
    for (int i = 0; i < Width; ++i) {
      const F digit =
          fma(level(i) - splat(kLowest), splat(kPerDigit), splat(kRounder)) - splat(kRounder);
      pattern = exact_fma(pattern, splat(float{Levels}), digit);
    }
    return gather(kProgram.entry_of, to_int(pattern));
  }

 private:
  static constexpr int kBase = kProgram.base;
  static constexpr float kBaseLevel = kProgram.levels[kBase];
  static constexpr int kDigitBits = Levels <= 4 ? 2 : 3;
  /// No cost exceeds 2·(kHighest − kLowest)·w·(kReach + |t|).
  static constexpr float kReach = kLowest < 0 ? kHighest : (kHighest + kLowest) / 2;
  /// Repeats, so that look_up() ignores the bits of the next digit.
  static constexpr Table<16> kLevels{[](int i) {
    const int digit = i % (1 << kDigitBits);
    return digit < Levels ? kProgram.levels[digit] : 0;
  }};

  /// Each term's digit, in its place and counted from kBase, and kBase in every place.
  struct Tags {
    std::int32_t at[Program::kInputs];
    std::int32_t of_base;
  };
  static constexpr Tags kTags = [] {
    Tags tags = {};
    for (int i = 0; i < Width; ++i) {
      const int place = 1 << kDigitBits * i;
      for (int digit = 0; digit < Levels; ++digit)
        tags.at[i * Levels + digit] = (digit - kBase) * place;
      tags.of_base += kBase * place;
    }
    return tags;
  }();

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
    // Regrouping the minimums would cost g++ a quarter more time, in loads and stores.
    if constexpr (IsSum) return settled(a + b);
    return settled(a < b ? a : b);
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
