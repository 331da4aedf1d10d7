// Evaluation: how far the predictions of quantized files are from those of their base model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "quantmill/calibrate/runner_options.h"
#include "quantmill/tools/import.h"
#include "quantmill/tools/run.h"

namespace quantmill {

struct EvaluateOptions {
  /// A GGUF model, or a checkpoint's folder, which is converted under TMPDIR for the while.
  std::filesystem::path base;
  std::vector<std::filesystem::path> files;  ///< GGUF models with the base's vocabulary.
  /// Plain text or JSON Lines. Without any, the base writes its own.
  std::vector<std::filesystem::path> texts = {};
  std::uint32_t context = 512;  ///< Tokens in a chunk.
  /// At most this many. Zero means all of the texts, or 32 of the model's own.
  std::uint32_t chunks = 0;
  std::uint64_t seed = 0;  ///< Of the model's own text. No seed gives a calibration's text.
  /// For the base's predictions. Each time that they fill it, every file is loaded and judged.
  std::uint64_t max_memory = std::uint64_t{2} << 30;
  SourceOptions source = {};  ///< For the base.
  RunnerOptions runner = {};
  /// Called often. An exception ends the work, and passes through.
  std::function<void(const Progress&)> progress = {};
};

struct Estimate {
  double value = 0;
  /// One standard error, from the spread between sequences. A single sequence gives none.
  std::optional<double> error = {};
};

struct FileLoss {
  std::filesystem::path path;
  std::uint64_t bytes = 0;  ///< Of all its shards.
  Estimate kld = {};        ///< The mean Kullback-Leibler divergence from the base, in nats.
  double kld_p99 = 0;       ///< The 99th percentile over the tokens, within 0.4%.
  Estimate same_top = {};   ///< The share of tokens at which both favour the same next one.
  Estimate perplexity = {};
};

/// The KLD of files[file] less that of files[other]. Both saw the same tokens, so its error is
/// usually far less than theirs.
struct LossDifference {
  std::size_t file;
  std::size_t other;
  Estimate kld;
};

struct Evaluation {
  std::uint64_t sequences = 0;
  std::uint64_t tokens = 0;  ///< Those that were scored: the second half of each sequence.
  Estimate base_perplexity = {};
  std::vector<FileLoss> files = {};
  std::vector<LossDifference> differences = {};  ///< Of each file from each earlier one.
  std::vector<std::string> warnings = {};
};

/// Runs the base once, and each file as libllama runs it for its users. Throws kInvalidArgument for
/// a file with another vocabulary before anything runs, and kNotFinite for one that predicts NaN.
Evaluation evaluate(const EvaluateOptions& options);

}  // namespace quantmill
