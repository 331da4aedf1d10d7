// Gathering what a calibration learns of each matrix while the model runs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "calibration/moments.h"
#include "calibration/token_weights.h"

namespace quantmill {

/// Each column's sum of squares.
struct ColumnSquares {
  std::vector<double> sums;
  double tokens = 0;
};

struct MatrixRecord {
  MatrixRecord(const SharedInput& input, std::size_t width);

  /// The most memory that it takes.
  std::uint64_t bytes() const noexcept;

  ColumnSquares plain;     ///< As llama-imatrix would have them.
  ColumnSquares weighted;  ///< Of the rows that the moments have, by the tokens' weights.
  Moments moments;
  /// The weighted rows that were held out, which are those with the lowest lots.
  std::vector<float> held_out;
  std::vector<std::uint32_t> lots;
  std::size_t most_held_out;

  std::vector<float> waiting;  ///< Rows that the moments still lack.
  /// The batch's token for each of the last of those rows, which have no weight yet.
  std::vector<std::uint32_t> fresh_tokens;
};

/// By input, and by matrix.
using Records = std::vector<std::vector<MatrixRecord>>;

/// What some tokens are for.
struct Purpose {
  bool imatrix = false;
  bool moments = false;
  bool holding_out = false;
};

class Collector final : public Observer {
 public:
  Collector(Runner& runner, Records& records);

  /// Holds until finish().
  void begin(const Purpose& purpose, double sequence_length);
  /// Leaves no row waiting.
  void finish();

  void begin_batch(std::span<const TokenPlace> tokens) override;
  void see_residual(std::span<const float> mean_squares) override;
  void see_rows(std::size_t input, std::size_t matrix, std::span<const float> rows,
                std::span<const std::uint32_t> tokens) override;

 private:
  struct Fresh {
    MatrixRecord* record;
    Reach reach;
  };

  void weigh_fresh_rows();
  void weigh(MatrixRecord& record, Reach reach) const;
  /// Returns whether `row` is then still a row for the moments: itself, or one that it replaced.
  bool offer_to_hold_out(MatrixRecord& record, std::uint32_t token, std::span<float> row) const;
  void add_to_moments(std::span<MatrixRecord* const> records) const;

  Records& records_;
  std::vector<Reach> reaches_;
  int threads_;
  TokenWeights weights_;
  Purpose purpose_;
  std::vector<std::uint32_t> lots_;  ///< Of the batch's tokens.
  std::vector<Fresh> fresh_;
};

}  // namespace quantmill
