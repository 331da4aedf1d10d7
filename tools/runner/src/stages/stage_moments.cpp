#include "stages/stage_moments.h"

#include <fmt/core.h>

#include <algorithm>

#include "factoring/factors.h"
#include "linear_algebra.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {
namespace {

constexpr std::size_t kNarrowestPanel = 256;
constexpr std::uint64_t kRoundBytes = 512 << 20;
/// An expert sees few tokens, so its moments start from those of all tokens, which count as this
/// many for each column.
constexpr double kSharedTokensPerColumn = 0.5;
constexpr std::size_t kFewestHeldOutRows = 8;

}  // namespace

std::string_view describe(Shortfall shortfall) noexcept {
  switch (shortfall) {
    case Shortfall::kOddRows:
      return "32 does not divide the rows";
    case Shortfall::kNoRows:
      return "llama.cpp cannot be stopped at its input";
    case Shortfall::kNoTokens:
      return "no token came";
    case Shortfall::kFewTokens:
      return "too few tokens came";
    default:
      return "it gained nothing on held-out tokens";
  }
}

std::size_t panel_width(std::size_t columns, const CalibrateOptions& options) {
  if (options.width == 0 || options.width % kNarrowestPanel != 0 ||
      options.width > Feedback::kMaxWidth) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("the width must be a multiple of {} up to {}, not {}", kNarrowestPanel,
                            Feedback::kMaxWidth, options.width));
  }
  const auto rounded_up = [](std::size_t count) {
    return (count + kNarrowestPanel - 1) / kNarrowestPanel * kNarrowestPanel;
  };
  std::size_t width = std::min<std::size_t>(options.width, rounded_up(columns));
  // The other half is for the stream.
  while (2 * Moments::working_bytes(columns, width) > options.max_memory) {
    if (width == kNarrowestPanel) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("the moments of this model need `max_memory` {} or more",
                              2 * Moments::working_bytes(columns, width)));
    }
    width = rounded_up(width / 2);
  }
  return width;
}

StageMoments::StageMoments(const Walk& walk, const CalibrateOptions& options, int threads)
    : walk_(walk),
      columns_(walk.input().columns),
      width_(panel_width(columns_, options)),
      threads_(share_blas(threads)),
      shared_rows_(walk.weigh(walk.stream().shared_rows)) {
  const auto tokens = static_cast<double>(shared_rows_.fitted.size());
  if (columns_ % Feedback::kGroup != 0 || !has_enough_tokens(std::min(columns_, width_), tokens))
    return;
  shared_means_ = column_squares(shared_rows_.fitted, columns_);
  for (double& mean : shared_means_) mean /= tokens;
}

double StageMoments::shared_tokens() const noexcept {
  return kSharedTokensPerColumn * static_cast<double>(std::min(shared_means_.size(), width_));
}

std::size_t StageMoments::round_size() const noexcept {
  return std::max<std::uint64_t>(kRoundBytes / Moments::working_bytes(columns_, width_), 1);
}

void StageMoments::for_each(std::size_t first, std::size_t count,
                            const std::function<void(std::size_t, int)>& work) const {
  const bool side_by_side = 2 * count > static_cast<std::size_t>(threads_) && count > 1;
  parallel_for(count, side_by_side ? threads_ : 1,
               [&](std::size_t i) { work(first + i, side_by_side ? 1 : threads_); });
}

std::vector<LearntMatrix> StageMoments::learn(std::size_t first, std::size_t count) {
  if (!shared_ && !shared_means_.empty())
    shared_.emplace(shared_rows_.fitted, columns_, width_, threads_);
  std::vector<LearntMatrix> learnt(count);
  for_each(first, count, [&](std::size_t matrix, int threads) {
    learnt[matrix - first] = learn_one(matrix, threads);
  });
  return learnt;
}

LearntMatrix StageMoments::learn_one(std::size_t matrix, int threads) const {
  if (columns_ % Feedback::kGroup != 0) return {.shortfall = Shortfall::kOddRows};
  if (std::ranges::all_of(walk_.stream().rows, &std::vector<InputRow>::empty))
    return {.shortfall = Shortfall::kNoRows};
  RowSet rows = walk_.weigh(walk_.stream().rows[matrix]);
  const std::size_t size = std::min(columns_, width_);
  std::optional<Moments> moments;
  if (shared_) {
    moments.emplace(rows.fitted, *shared_, shared_tokens(), threads);
    if (rows.held_out.size() < kFewestHeldOutRows) rows.held_out = shared_rows_.held_out;
  } else if (rows.fitted.empty()) {
    return {.shortfall = Shortfall::kNoTokens};
  } else if (!has_enough_tokens(size, static_cast<double>(rows.fitted.size())) ||
             rows.held_out.empty()) {
    return {.shortfall = Shortfall::kFewTokens};
  } else {
    moments.emplace(rows.fitted, columns_, width_, threads);
  }
  LearntMatrix learnt = {feedback_from(*moments, rows.held_out, threads)};
  if (!learnt.feedback) learnt.shortfall = Shortfall::kNoGain;
  return learnt;
}

}  // namespace quantmill
