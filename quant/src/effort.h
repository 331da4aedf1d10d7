// What each effort level means: rows of search limits for the same encoders.
#pragma once

#include <string_view>

namespace quantmill {

struct Search {
  int starts;        ///< Scales tried on a sub-block, each followed by a least-squares fit.
  int refits;        ///< Further rounds of choosing codes and fitting, from the best start.
  int block_starts;  ///< Scales tried for a super-block, on the fitted scales of its sub-blocks.
  int tries;         ///< Stored scales near the fitted one, compared by their real error.
};

/// Each format names the column that it uses.
struct EffortRow {
  std::string_view name;
  Search direct;        ///< Q8_0, MXFP4, NVFP4: no fit, only tries.
  Search coarse;        ///< One scale for a few levels: Q2_0, TQ1_0, TQ2_0.
  Search uniform;       ///< Q4_0, Q5_0, Q6_K.
  Search narrow;        ///< Q3_K.
  Search table;         ///< IQ4_NL, IQ4_XS.
  Search offset;        ///< Q4_1, Q5_1, Q2_K, Q4_K, Q5_K.
  Search grid;          ///< IQ2 and IQ3.
  Search ternary_grid;  ///< IQ1.
};

// clang-format off
inline constexpr EffortRow kEfforts[] = {
  // name    direct        coarse        uniform        narrow         table          offset          grid          ternary_grid
  {"fast",   {0, 0, 0, 1}, {2, 0, 0, 0}, {3, 0, 1, 1},  {2, 0, 1, 1},  {4, 0, 1, 1},  {3, 1, 1, 1},   {2, 0, 4, 1}, {1, 0, 4, 1}},
  {"normal", {0, 0, 0, 3}, {2, 2, 0, 0}, {8, 0, 4, 1},  {6, 0, 4, 1},  {12, 1, 4, 1}, {10, 1, 4, 3},  {4, 0, 8, 1}, {2, 0, 8, 1}},
  {"best",   {0, 0, 0, 8}, {8, 4, 0, 0}, {32, 1, 16, 3}, {24, 1, 16, 3}, {48, 2, 16, 3}, {64, 2, 16, 9}, {12, 1, 16, 3}, {6, 1, 16, 3}},
};
// clang-format on

}  // namespace quantmill
