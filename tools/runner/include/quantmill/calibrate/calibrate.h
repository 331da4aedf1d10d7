// Calibration: running a model to learn what its matrices are multiplied with.
//
// This part links libllama and a BLAS, so it is built only where they are found.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quantmill/calibrate/runner_options.h"
#include "quantmill/tools/import.h"
#include "quantmill/tools/plan/join.h"
#include "quantmill/tools/run.h"

namespace quantmill {

/// What a calibration did.
struct CalibrationSummary {
  struct Matrix {
    std::string tensor;
    std::optional<std::size_t> index;  ///< Of the expert or head, in a stack.
    std::string why;
  };

  std::uint64_t text_tokens = 0;
  std::uint64_t own_tokens = 0;
  std::uint64_t resumed_tokens = 0;  ///< Those of both that an interrupted run had seen.
  std::size_t matrices = 0;          ///< Each expert counts.
  std::vector<Matrix> without_feedback = {};
  /// The matrices of weights that the runner never multiplied by.
  std::vector<std::string> unreached = {};
  std::size_t measured_tensors = 0;  ///< Those whose loss was measured.
  /// The divergence with all of those rounded, over the sum of their own. Zero without any.
  double additivity = 0;
  bool measured_inside = false;  ///< Whether they were then measured inside the rounded model.
};

struct CalibrateOptions {
  /// A GGUF model or a Transformers folder.
  std::filesystem::path model;
  /// Plain text, or JSON Lines of conversations. Without any, the model writes its own.
  std::filesystem::path text = {};
  /// The imatrix to write. Its companion gets the name that feedback_path() gives.
  std::filesystem::path output;
  std::uint32_t context = 512;  ///< Tokens in a chunk.
  /// At most this many of the texts, or all for 0. Without a text: how many the model writes.
  std::uint32_t chunks = 0;
  /// The widest panel of columns whose joint moments are kept: a multiple of 256 up to 65,536.
  std::uint32_t width = Feedback::kMaxWidth;
  /// Panels get narrower until one matrix's moments fit half of this, and feedback rests on no more
  /// tokens than fit the other half.
  std::uint64_t max_memory = std::uint64_t{16} << 30;
  RunnerOptions runner = {};
  bool force = false;  ///< Lets the output replace a file that is no calibration.
  /// It may throw, as Error(kInterrupted) to stop. The state is then saved if it is between two
  /// steps, and the same call goes on from the last save.
  std::function<void(const Progress&)> progress = {};

  std::vector<std::filesystem::path> more_texts = {};
  /// Fits to the texts alone. The model's own then only tells how far to trust them.
  bool text_only = false;
  std::uint64_t seed = 0;  ///< Of the model's own text.
  /// Where to write that text as JSON Lines, if anywhere.
  std::filesystem::path save_text = {};
  SourceOptions source = {};
  CalibrationSummary* summary = nullptr;  ///< Filled in, unless it is null.
  /// Carries out the plan. With it, the saved state goes only once this has returned.
  std::function<void(const Plan&)> write = {};
  /// Disk space that must be left beside the outputs.
  std::uint64_t spare_bytes = 0;
  bool losses = true;  ///< Whether to measure what each matrix loses, for size targets.
  /// No losses, no companion, and no own text beside a user's: only what llama-imatrix writes.
  bool imatrix_only = false;
};

/// Runs the model, and returns the plan that writes what it learnt. It checks the outputs and the
/// disk first.
Plan calibrate(const CalibrateOptions& options);

/// plan_join(), with the error feedback of all files summed and factored again.
Plan join_calibrations(const JoinOptions& options);

}  // namespace quantmill
