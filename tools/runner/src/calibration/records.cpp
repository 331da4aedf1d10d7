#include "calibration/records.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "calibration/factors.h"
#include "linear_algebra.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {
namespace {

constexpr std::size_t kNarrowest = 256;
/// Matrices are factored side by side as far as this allows.
constexpr std::uint64_t kFactoringBytes = 512 << 20;

/// The widths of the panels of plain matrices and of experts. Zero means no joint moments.
struct Widths {
  std::size_t plain;
  std::size_t experts;

  std::size_t of(const SharedInput& input) const { return input.has_experts ? experts : plain; }
};

Widths widths_within(std::span<const SharedInput> inputs, const CalibrateOptions& options) {
  const auto bytes = [&](const Widths& widths) {
    std::uint64_t total = 0;
    for (const SharedInput& input : inputs) {
      total += input.matrices * MatrixRecord(input, widths.of(input)).bytes();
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

void append_squares(const SharedInput& input, const ColumnSquares& squares, SquareSums& sums) {
  sums.tokens.push_back(static_cast<float>(squares.tokens));
  for (const double sum : squares.sums) {
    if (std::isfinite(sums.squares.emplace_back(static_cast<float>(sum)))) continue;
    throw Error(ErrorCode::kNotFinite,
                fmt::format("the model gives NaN or infinite inputs to tensor \"{}\"",
                            input.weights.front()));
  }
}

struct Factoring {
  MatrixRecord* record;
  std::optional<StoredFeedback>* result;
};

void factor_all(std::span<const Factoring> jobs, int threads,
                const std::function<void(double)>& progress) {
  threads = share_blas(threads);
  for (std::size_t done = 0; done < jobs.size();) {
    progress(static_cast<double>(done) / static_cast<double>(jobs.size()));
    const std::span round =
        jobs.subspan(done, std::min(jobs.size() - done, std::size_t{16} * threads));
    std::uint64_t most_bytes = 1;
    for (const Factoring& job : round)
      most_bytes = std::max(most_bytes, factoring_bytes(job.record->moments));
    const auto at_once =
        static_cast<int>(std::clamp<std::uint64_t>(kFactoringBytes / most_bytes, 1, threads));
    parallel_for(round.size(), at_once, [&](std::size_t i) {
      MatrixRecord& record = *round[i].record;
      *round[i].result = feedback_from(record.moments, record.weighted.tokens, record.held_out);
      record.moments.release();
    });
    done += round.size();
  }
}

std::string_view why_without_feedback(const MatrixRecord& record) {
  if (record.moments.columns() % Feedback::kGroup != 0) return "32 does not divide the rows";
  if (record.moments.width() == 0) return "the moments do not fit `max_memory`";
  if (record.weighted.tokens == 0) return "no token came";
  if (!has_enough_tokens(record.moments, record.weighted.tokens) || record.lots.empty())
    return "too few tokens came";
  return "it gained nothing on held-out tokens";
}

}  // namespace

Records records_within(std::span<const SharedInput> inputs, const CalibrateOptions& options) {
  if (options.width == 0 || options.width % kNarrowest != 0 ||
      options.width > Feedback::kMaxWidth) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("the width must be a multiple of {} up to {}, not {}", kNarrowest,
                            Feedback::kMaxWidth, options.width));
  }
  const Widths widths = widths_within(inputs, options);
  Records records;
  for (const SharedInput& input : inputs)
    records.emplace_back(input.matrices, MatrixRecord(input, widths.of(input)));
  return records;
}

std::uint64_t bytes_of(const Records& records) {
  std::uint64_t total = 0;
  for (const std::vector<MatrixRecord>& matrices : records)
    total += matrices.size() * matrices.front().bytes();
  return total;
}

std::vector<CalibratedInput> conclude(std::span<const SharedInput> inputs, Records& records,
                                      int threads, CalibrationSummary& summary,
                                      const std::function<void(double)>& progress) {
  std::vector<CalibratedInput> results(inputs.size());
  std::vector<Factoring> jobs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    CalibratedInput& result = results[i] = {inputs[i].weights, inputs[i].has_experts};
    result.feedback.resize(records[i].size());
    for (std::size_t matrix = 0; matrix < records[i].size(); ++matrix) {
      MatrixRecord& record = records[i][matrix];
      append_squares(inputs[i], record.plain, result.plain);
      append_squares(inputs[i], record.weighted, result.weighted);
      if (has_enough_tokens(record.moments, record.weighted.tokens))
        jobs.push_back({&record, &result.feedback[matrix]});
    }
  }
  factor_all(jobs, threads, progress);

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (const std::string& weight : inputs[i].weights) {
      for (std::size_t matrix = 0; matrix < records[i].size(); ++matrix) {
        ++summary.matrices;
        if (results[i].feedback[matrix]) continue;
        summary.without_feedback.push_back(
            {weight, records[i].size() > 1 ? std::optional(matrix) : std::nullopt,
             std::string(why_without_feedback(records[i][matrix]))});
      }
    }
  }
  return results;
}

}  // namespace quantmill
