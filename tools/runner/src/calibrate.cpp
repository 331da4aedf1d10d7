#include "quantmill/calibrate/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "corpus/corpus.h"
#include "moments.h"
#include "quantmill/tools/edit.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

constexpr std::size_t kNarrowest = 256;

/// The widths of the panels of plain matrices and of experts. Zero means no joint moments.
struct Widths {
  std::size_t plain;
  std::size_t experts;

  std::size_t of(const SharedInput& input) const { return input.has_experts ? experts : plain; }
};

/// Experts narrow first, and then go without, since they have the most columns and the fewest
/// tokens. Throws kLimit if even that does not fit.
Widths widths_within(const std::vector<SharedInput>& inputs, const CalibrateOptions& options) {
  const auto bytes = [&](const Widths& widths) {
    std::uint64_t total = 0;
    for (const SharedInput& input : inputs) {
      total += input.matrices * Moments::bytes_for(input.columns, widths.of(input));
    }
    return total;
  };
  const auto halved = [](std::size_t width) { return width / 2 / kNarrowest * kNarrowest; };
  const std::size_t least_for_experts =
      bytes({kNarrowest, kNarrowest}) <= options.max_memory ? kNarrowest : 0;
  Widths widths = {options.width, least_for_experts == 0 ? 0 : options.width};
  while (bytes(widths) > options.max_memory) {
    std::size_t& width = widths.experts > least_for_experts ? widths.experts : widths.plain;
    if (&width == &widths.plain && width == kNarrowest) {
      throw Error(
          ErrorCode::kLimit,
          fmt::format("the moments of this model need `max_memory` {} or more", bytes(widths)));
    }
    width = std::max(halved(width), kNarrowest);
  }
  return widths;
}

CalibratedInput finish(const SharedInput& input, std::span<Moments> matrices, int threads) {
  CalibratedInput result = {.weights = input.weights, .has_experts = input.has_experts};
  for (Moments& moments : matrices) {
    result.squares.insert(result.squares.end(), moments.squares().begin(), moments.squares().end());
    if (!std::ranges::all_of(moments.squares(), [](float sum) { return std::isfinite(sum); })) {
      throw Error(ErrorCode::kNotFinite,
                  fmt::format("the model gives NaN or infinite inputs to tensor \"{}\"",
                              input.weights.front()));
    }
    result.tokens.push_back(static_cast<float>(moments.tokens()));
    result.feedback.push_back(moments.take_feedback(threads));
  }
  return result;
}

class Collector : public Observer {
 public:
  Collector(std::vector<std::vector<Moments>>& moments, int threads)
      : moments_(moments), threads_(threads) {}
  void begin_batch(std::span<const TokenPlace> /*tokens*/) override {}
  void see_residual(std::span<const float> /*mean_squares*/) override {}
  void see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                std::span<const std::uint32_t> /*tokens*/) override {
    moments_[input][matrix].add(rows, threads_);
  }

 private:
  std::vector<std::vector<Moments>>& moments_;
  int threads_;
};

void check_options(const CalibrateOptions& options) {
  if (options.width == 0 || options.width % kNarrowest != 0 ||
      options.width > Feedback::kMaxWidth) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("the width must be a multiple of {} up to {}, not {}", kNarrowest,
                            Feedback::kMaxWidth, options.width));
  }
  if (options.context < 2) {
    throw Error(ErrorCode::kInvalidArgument, "a chunk needs at least 2 tokens");
  }
}

}  // namespace

Plan calibrate(const CalibrateOptions& options) {
  check_options(options);
  const Model model = Model::open(options.model);
  const std::vector<Input> sources = inputs_of(model, {&options.text, 1});
  Calibration calibration = {.dataset = options.text.filename().string(),
                             .chunk_size = options.context};
  plan_calibration(calibration, options.output, sources, options.force);

  Runner runner(model, {.threads = options.threads}, Products::kBlas);
  const int threads = runner.threads();
  const std::vector<Tokens> sequences =
      read_sequences(runner, {&options.text, 1}, options.context, options.chunks);
  calibration.chunks = sequences.size();

  const std::vector<SharedInput>& inputs = runner.inputs();
  const Widths widths = widths_within(inputs, options);
  std::vector<std::vector<Moments>> moments;
  moments.reserve(inputs.size());
  for (const SharedInput& input : inputs) {
    moments.emplace_back(input.matrices, Moments(input.columns, widths.of(input)));
  }
  Collector collector(moments, threads);
  // Factoring takes about as long as two chunks.
  const auto report = [&](double chunks_done) {
    if (options.progress) options.progress({chunks_done / (calibration.chunks + 2.0)});
  };
  for (std::size_t chunk = 0; chunk < calibration.chunks; ++chunk) {
    report(static_cast<double>(chunk));
    runner.run({&sequences[chunk], 1}, chunk, &collector);
  }
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    report(calibration.chunks +
           2 * static_cast<double>(input) / static_cast<double>(inputs.size()));
    calibration.inputs.push_back(finish(inputs[input], moments[input], threads));
  }

  Plan plan = plan_calibration(calibration, options.output, sources, options.force);
  if (widths.experts == 0 && std::ranges::any_of(inputs, &SharedInput::has_experts)) {
    plan.warnings.push_back(fmt::format(
        "the experts get no error feedback, since their moments do not fit `max_memory` {}",
        format_size(options.max_memory)));
  }
  return plan;
}

}  // namespace quantmill
