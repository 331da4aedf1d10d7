// What the clean stream tells of each matrix of one stage.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include <span>
#include "quantmill/calibrate/calibrate.h"
#include "stages/walk.h"

namespace quantmill {

enum class Shortfall : std::uint8_t {
  kNone,
  kOddRows,
  kNoRows,
  kNoTokens,
  kFewTokens,
  kNoGain,
};

/// Why a matrix has no feedback.
std::string_view describe(Shortfall shortfall) noexcept;

struct LearntMatrix {
  std::optional<StoredFeedback> feedback = {};
  Shortfall shortfall = Shortfall::kNone;
};

/// The widest panels for rows of this length that the options allow. Throws kLimit if there are
/// none, and kInvalidArgument for a bad width.
std::size_t panel_width(std::size_t columns, const CalibrateOptions& options);

/// It holds for the walk's present stage.
class StageMoments {
 public:
  StageMoments(const Walk& walk, const CalibrateOptions& options, int threads);

  /// Matrices are worked on in rounds of this many, so that many experts need no more memory.
  std::size_t round_size() const noexcept;
  /// Calls `work` with each matrix from `first` on, and the threads that it may use.
  void for_each(std::size_t first, std::size_t count,
                const std::function<void(std::size_t matrix, int threads)>& work) const;

  /// What each expert's moments start from: each column's mean square over all tokens, and how many
  /// tokens that counts as. Nothing unless the experts share each token's row.
  std::span<const double> shared_means() const noexcept { return shared_means_; }
  double shared_tokens() const noexcept;

  std::vector<LearntMatrix> learn(std::size_t first, std::size_t count);

 private:
  LearntMatrix learn_one(std::size_t matrix, int threads) const;

  const Walk& walk_;
  std::size_t columns_;
  std::size_t width_;
  int threads_;
  RowSet shared_rows_;
  std::vector<double> shared_means_;
  std::optional<Moments> shared_;  ///< Of all tokens, for experts that share each token's row.
};

}  // namespace quantmill
