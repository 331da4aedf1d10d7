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

/// What was learnt of the activations that some weights share.
struct CalibratedInput {
  std::vector<std::string> weights;
  bool has_experts = false;
  /// For each matrix: its tokens, each column's sum of squares, and its feedback if it has any.
  std::vector<float> tokens = {};
  std::vector<float> squares = {};
  MatrixFeedback feedback = {};
};

struct Calibration {
  std::string dataset;
  std::uint32_t chunk_size = 0;
  std::uint32_t chunks = 0;
  std::vector<CalibratedInput> inputs = {};
};

/// Plans to write both files. Without `force`, they may replace only an earlier calibration.
Plan plan_calibration(const Calibration& calibration, const std::filesystem::path& imatrix,
                      std::vector<Input> inputs, bool force = false);

}  // namespace quantmill
