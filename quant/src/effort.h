// What each effort level means: rows of search limits for the same encoders.
#pragma once

#include <initializer_list>
#include <string_view>

namespace quantmill {

struct Search {
  int starts;  ///< Scales tried on a sub-block, each followed by a least-squares fit.
  /// Further rounds of choosing codes and fitting, from the best start. With a codebook, 1 repeats
  /// the search at every stored scale.
  int refits;
  int block_starts;  ///< Scales tried for a super-block, on the fitted scales of its sub-blocks.
  int tries;         ///< Stored scales near the fitted one, compared by their real error.
  /// Whether the starts come from the format's narrow range, if it has one. Clipping much pays only
  /// under importance, and a short search has no start to spare for it. A format with quick starts
  /// then tries just those.
  bool narrow = false;
  bool even = false;  ///< Set by the encoder if every weight is 1, which saves multiplications.
  const float* picked =
      nullptr;  ///< Set by the encoder to the format's picked starts, if it uses them.
};

/// With error feedback, the stored scales that are tried on each sub-block.
struct Settles {
  int steps;  ///< Multiples of 5 are the fastest.
  int lines;  ///< Q2_K, Q4_K, Q5_K: multiples of 4.
  int codebook;
};

inline constexpr int kMostStarts = 64;
inline constexpr int kMostCodebookStarts = 8;
inline constexpr int kMostTries = 16;

/// Each format names the column that it uses.
struct EffortRow {
  std::string_view name;
  Search bytes;    ///< Q8_0: no fit, only tries.
  Search fp4;      ///< MXFP4, NVFP4: likewise.
  Search coarse;   ///< Q2_0, TQ1_0, TQ2_0.
  Search uniform;  ///< Q4_0, Q5_0, Q3_K.
  Search few;      ///< Q5_0 and Q3_K without importance.
  Search fine;     ///< Q6_K, IQ4_NL, IQ4_XS.
  Search line;     ///< Q4_1, Q5_1.
  Search quick;    ///< Q4_0, Q4_1 and Q5_1 without importance.
  Search lines;    ///< Q2_K, Q4_K, Q5_K.
  Search grid;     ///< IQ2 and IQ3.
  Search ternary;  ///< IQ1, whose starts take its two shifts in turn.
  Search twice;    ///< Q2_K and Q4_K with error feedback, which searches twice.
  Settles settles;
  /// Whether a format's picked starts replace those of its column, unless the search is narrow or
  /// has error feedback. They reach the same error with fewer.
  bool picks = false;
};

// In the order of Effort. Each cell is {starts, refits, block_starts, tries, narrow}.
// clang-format off
inline constexpr EffortRow kEfforts[] = {
  {.name = "fast",            .bytes = {0, 0, 0, 1},    .fp4 = {0, 0, 0, 1},     .coarse = {2, 0, 0, 0},
   .uniform = {3, 0, 1, 1},   .few = {2, 0, 1, 1, true},   .fine = {4, 0, 1, 1},    .line = {3, 0, 0, 0},
   .quick = {0, 0, 0, 0, true}, .lines = {3, 0, 2, 1},    .grid = {2, 0, 8, 1},    .ternary = {3, 0, 8, 1},
   .twice = {2, 0, 2, 1},     .settles = {1, 1, 1}},
  {.name = "normal",          .bytes = {0, 0, 0, 2},    .fp4 = {0, 0, 0, 3},     .coarse = {2, 1, 0, 0},
   .uniform = {6, 0, 4, 1},   .few = {3, 0, 4, 1, true},   .fine = {8, 0, 4, 1},    .line = {12, 1, 0, 0},
   .quick = {0, 0, 0, 0, true}, .lines = {7, 1, 8, 2},    .grid = {3, 0, 8, 1},    .ternary = {4, 0, 8, 2},
   .twice = {3, 1, 8, 1},     .settles = {5, 4, 6},    .picks = true},
  {.name = "best",            .bytes = {0, 0, 0, 8},    .fp4 = {0, 0, 0, 8},     .coarse = {8, 3, 0, 0},
   .uniform = {32, 1, 16, 3}, .few = {32, 1, 16, 3},    .fine = {48, 1, 16, 3},  .line = {64, 2, 0, 0},
   .quick = {64, 2, 0, 0},    .lines = {64, 2, 24, 9},  .grid = {8, 1, 24, 3},   .ternary = {8, 1, 24, 3},
   .twice = {32, 2, 24, 1},   .settles = {15, 16, 14}},
};
// clang-format on

static_assert([] {
  for (const EffortRow& row : kEfforts) {
    for (const Search& search : {row.line, row.quick, row.lines, row.twice}) {
      if (search.starts > kMostStarts || search.tries > kMostTries) return false;
    }
    for (const Search& search : {row.grid, row.ternary}) {
      if (search.starts < 2 || search.starts > kMostCodebookStarts) return false;
    }
    for (const int tries : {row.settles.steps, row.settles.lines, row.settles.codebook}) {
      if (tries > kMostTries) return false;
    }
  }
  return true;
}());

}  // namespace quantmill
