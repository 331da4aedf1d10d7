// Compiles a codebook into a straight-line program that finds its cheapest entry.
//
// An entry's cost is a sum of one term per element, which depends only on that element's level. The
// cheapest entry is therefore a shortest path through the codebook's prefix tree. Merging equal
// subtrees leaves a few hundred additions and minimums, about one for every two entries of the
// larger codebooks, and the search stays exact.
#pragma once

#include <cstdint>

namespace quantmill::QUANTMILL_TARGET {

/// A codebook of entries with `Width` elements, each of which has one of `Levels` values.
template <int Width, int Levels>
struct GridProgram {
  static constexpr int kPatterns = [] {
    int count = 1;
    for (int i = 0; i < Width; ++i) count *= Levels;
    return count;
  }();
  /// Register `element`·Levels + `digit` holds that term, less the term of digit `base`. So
  /// register `base` holds zero. Step k writes register kInputs + k, and the last step gives the
  /// result.
  static constexpr int kInputs = Width * Levels;

  struct Step {
    bool is_sum;
    int a;
    int b;
  };

  int levels[Levels] = {};  ///< Ascending. A digit is a place in this list.
  int base = 0;             ///< The digit of the least magnitude, which the entries have most.
  /// The entry whose digits, first element most significant, spell each number; or −1.
  std::int16_t entry_of[kPatterns] = {};
  Step steps[1200] = {};
  int step_count = 0;

  template <int Size>
  consteval explicit GridProgram(const std::int8_t (&codebook)[Size]) {
    bool used[256] = {};
    for (const std::int8_t value : codebook) used[value + 128] = true;
    int digit_of[256] = {};
    for (int value = 0, digit = 0; value < 256; ++value) {
      if (!used[value]) continue;
      levels[digit] = value - 128;
      if (value == 128) base = digit;
      digit_of[value] = digit++;
    }
    for (std::int16_t& entry : entry_of) entry = -1;
    for (int entry = 0; entry < Size / Width; ++entry) {
      int pattern = 0;
      for (int i = 0; i < Width; ++i) {
        pattern = pattern * Levels + digit_of[codebook[entry * Width + i] + 128];
      }
      entry_of[pattern] = static_cast<std::int16_t>(entry);
    }
    Known known = {};
    cheapest(0, 0, known);
  }

 private:
  static constexpr int kNone = -1;
  static constexpr int kSlots = 4093;
  /// A hash table of the steps so far, each as its number plus 1.
  using Known = int[kSlots];

  /// The register with the least cost of the elements from `element` on, after this prefix.
  constexpr int cheapest(int element, int prefix, Known& known) {
    if (element == Width) return entry_of[prefix] < 0 ? kNone : base;
    int best = kNone;
    for (int digit = 0; digit < Levels; ++digit) {
      int path = cheapest(element + 1, prefix * Levels + digit, known);
      if (path == kNone) continue;
      const int term = element * Levels + digit;
      if (digit != base) path = path == base ? term : emit({true, term, path}, known);
      best = best == kNone ? path : emit({false, best, path}, known);
    }
    return best;
  }

  constexpr int emit(Step step, Known& known) {
    int slot = (step.a * 1291 + step.b * 7) % kSlots;
    for (; known[slot] != 0; slot = (slot + 1) % kSlots) {
      const Step& old = steps[known[slot] - 1];
      if (old.is_sum == step.is_sum && old.a == step.a && old.b == step.b) break;
    }
    if (known[slot] == 0) {
      steps[step_count] = step;
      known[slot] = ++step_count;
    }
    return kInputs + known[slot] - 1;
  }
};

}  // namespace quantmill::QUANTMILL_TARGET
