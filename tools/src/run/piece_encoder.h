// Making the bytes of one piece.
#pragma once

#include <span>
#include <vector>

#include "quantmill/tools/source/source_reader.h"
#include "run/schedule.h"

namespace quantmill {

/// One thread's reader and buffers.
class PieceEncoder {
 public:
  explicit PieceEncoder(const Plan& plan) : plan_(plan) {}

  /// Reads and decodes the piece once, and makes these encodings of its job. Errors name the
  /// tensor.
  void make(const Piece& piece, std::span<const Encoding* const> encodings);

  /// The bytes of `encodings[index]`, until the next call.
  std::span<const std::byte> bytes(std::size_t index) const { return results_[index].bytes; }

 private:
  struct Result {
    Bytes buffer;  ///< It only grows.
    std::span<std::byte> bytes;
  };

  /// Whole rows of one matrix, or a part of one long row.
  struct Tile {
    std::uint64_t first = 0;  ///< In values from the start of the tensor.
    std::uint64_t rows = 0;
    std::uint64_t columns = 0;

    std::uint64_t values() const noexcept { return rows * columns; }
  };

  static Tile tile_at(const Piece& piece, std::uint64_t first);
  void make_tile(const Piece& piece, const Tile& tile, std::span<const Encoding* const> encodings);
  std::span<const float> weights(const Job& job, const Importance* importance, const Tile& tile);
  const Feedback* feedback(const Job& job, const Encoding& encoding, const Tile& tile);

  const Plan& plan_;
  SourceReader reader_;
  std::vector<Result> results_;

  // The importance that was read last, which the next tile mostly needs again.
  const Importance* weights_of_ = nullptr;
  std::uint64_t weights_first_ = 0;
  std::vector<float> weights_;
  // Likewise the feedback, whose pages are in memory until another takes its place.
  const StoredFeedback* feedback_of_ = nullptr;
  HeldFeedback feedback_;
};

}  // namespace quantmill
