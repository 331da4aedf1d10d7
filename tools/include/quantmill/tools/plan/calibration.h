// The files of a calibration: an imatrix that any tool can use, and a companion with the error
// feedback. docs/calibration.md describes both.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// For each matrix of a tensor: its tokens, and each column's sum of squares.
struct SquareSums {
  std::vector<float> tokens;
  std::vector<float> squares;
};

/// What was learnt of the activations that some weights share.
struct CalibratedInput {
  std::vector<std::string> weights;
  bool has_experts = false;
  SquareSums plain = {};  ///< For the imatrix.
  /// Of the tokens that the feedback rests on, each by its weight. They take the imatrix's place
  /// wherever the companion is found. Empty to leave it to the imatrix.
  SquareSums weighted = {};
  MatrixFeedback feedback = {};  ///< For each matrix, if it has any.
};

struct Calibration {
  std::vector<std::string> datasets = {};
  std::uint32_t chunk_size = 0;
  std::uint32_t chunks = 0;
  std::vector<CalibratedInput> inputs = {};
  ModelRecord model = {};
  MeasuredLosses losses = {};
  Metadata more_keys = {};  ///< For the imatrix.
};

/// Plans to write both files. Without `force`, they may replace only an earlier calibration.
Plan plan_calibration(const Calibration& calibration, const std::filesystem::path& imatrix,
                      std::vector<Input> inputs, bool force = false);

/// Whether the name ends in ".dat".
bool has_legacy_name(const std::filesystem::path& imatrix);

/// The imatrix alone, in the legacy format if it has such a name. Without `force`, it may replace
/// only another imatrix.
Plan plan_imatrix(const Calibration& calibration, const std::filesystem::path& imatrix,
                  std::vector<Input> inputs, bool force = false);

}  // namespace quantmill
