// Calibration: running a model on a text to learn what its matrices are multiplied with.
//
// This part links libllama and a BLAS, so it is built only where they are found.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>

#include "quantmill/tools/run.h"

namespace quantmill {

struct CalibrateOptions {
  std::filesystem::path model;
  std::filesystem::path text;
  /// The imatrix to write. Its companion gets the name that feedback_path() gives.
  std::filesystem::path output;
  std::uint32_t context = 512;  ///< Tokens in a chunk.
  std::uint32_t chunks = 0;     ///< At most this many, or all for 0.
  /// The widest panel of columns whose joint moments are kept: a multiple of 256 up to 4,096.
  std::uint32_t width = Feedback::kMaxWidth;
  /// Panels get narrower until the moments fit this many bytes.
  std::uint64_t max_memory = std::uint64_t{4} << 30;
  int threads = 0;     ///< Zero or less means the default.
  bool force = false;  ///< Lets the output replace a file that is no calibration.
  std::function<void(const Progress&)> progress = {};
};

/// Runs the model, and returns the plan that writes what it learnt. It checks the outputs first.
Plan calibrate(const CalibrateOptions& options);

}  // namespace quantmill
