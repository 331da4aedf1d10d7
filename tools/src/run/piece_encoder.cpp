#include "run/piece_encoder.h"

#include <fmt/core.h>

#include <algorithm>

#include "importance/encoder_weights.h"
#include "quantmill/quant/convert.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/pages.h"
#include "source/place.h"

namespace quantmill {
namespace {

void check_finite(DType type, std::span<const std::byte> bytes) {
  if (!all_finite(type, bytes)) throw Error(ErrorCode::kNotFinite, "a value is NaN or infinite");
}

}  // namespace

void PieceEncoder::make(const Piece& piece, std::span<const Encoding* const> encodings) {
  if (results_.size() < encodings.size()) results_.resize(encodings.size());
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    results_[i].bytes = results_[i].buffer.take(byte_size(encodings[i]->type, piece.count));
  }
  try {
    for (std::uint64_t first = piece.first; first < piece.first + piece.count;) {
      const Tile tile = tile_at(piece, first);
      make_tile(piece, tile, encodings);
      first += tile.values();
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kIo) throw;
    throw error.within(place_of(*piece.job->source));
  }
}

PieceEncoder::Tile PieceEncoder::tile_at(const Piece& piece, std::uint64_t first) {
  const Job& job = *piece.job;
  const Shape& shape = job.source->shape();
  const std::uint64_t length = shape.row_length();
  std::uint64_t count = std::min(job.tile_values, piece.first + piece.count - first);
  if (first % length != 0 || count < length) {
    return {first, 1, std::min(count, length - first % length)};
  }
  if (std::ranges::any_of(job.encodings, [](const Encoding& e) { return e.importance; })) {
    const std::uint64_t matrix = shape.elements() / shape.matrices();
    count = std::min(count, matrix - first % matrix);
  }
  return {first, count / length, length};
}

void PieceEncoder::make_tile(const Piece& piece, const Tile& tile,
                             std::span<const Encoding* const> encodings) {
  const Job& job = *piece.job;
  const DType stored_type = job.source->type();
  const auto target = [&](std::size_t i) {
    const DType type = encodings[i]->type;
    return results_[i].bytes.subspan(byte_size(type, tile.first - piece.first),
                                     byte_size(type, tile.values()));
  };

  const auto copy = std::ranges::find_if(encodings, &Encoding::is_copy);
  const bool copies = copy != encodings.end();
  const std::span stored = copies ? target(copy - encodings.begin())
                                  : stored_.take(byte_size(stored_type, tile.values()));
  read(*job.source, tile, stored);
  if (copies && plan_.require_finite) check_finite(stored_type, stored);

  // For a single conversion the kernels widen the values themselves, a few at a time.
  const std::size_t conversions = encodings.size() - (copies ? 1 : 0);
  const Shape shape{tile.rows, tile.columns};
  Tensor input(stored_type, shape, Bytes(stored, nullptr));
  if (conversions > 1 || (conversions == 1 && job.scale != nullptr)) {
    const std::span values = values_.take(tile.values());
    decode(stored_type, stored, values);
    if (job.scale != nullptr) apply_scale(job, tile, values);
    input = Tensor(DType::F32, shape, Bytes(std::as_bytes(values), nullptr));
  }

  for (std::size_t i = 0; i < encodings.size(); ++i) {
    const Encoding& encoding = *encodings[i];
    if (encoding.is_copy) continue;
    if (type_info(encoding.type).kind == TypeKind::kInteger) {
      cast(stored_type, stored, encoding.type, target(i));
      continue;
    }
    convert_into(
        input, encoding.type, target(i),
        {weights(job, encoding.importance, tile), plan_.effort, feedback(job, encoding, tile)});
    if (plan_.require_finite && encoding.type == DType::F32) check_finite(DType::F32, target(i));
  }
}

void PieceEncoder::read(const NamedTensor& source, const Tile& tile, std::span<std::byte> target) {
  const std::uint64_t offset = byte_size(source.type(), tile.first);
  if (!source.big_endian()) return reader_.read(source.stored(), offset, target);
  const Bytes part = source.stored().slice(offset, target.size());
  populate_pages(part);
  std::ranges::copy(source.read(offset, target.size()).span(), target.begin());
  release_pages_around(part);
}

void PieceEncoder::apply_scale(const Job& job, const Tile& tile, std::span<float> values) {
  const Shape& shape = job.source->shape();
  const std::uint64_t rows_per_factor = shape.rows() / job.scale->shape().elements();
  const std::uint64_t first_row = tile.first / shape.row_length();
  const std::uint64_t first = first_row / rows_per_factor;
  const std::span factors =
      factors_.take((first_row + tile.rows - 1) / rows_per_factor - first + 1);
  scale_reader_.read(job.scale->bytes(), first * sizeof(float), std::as_writable_bytes(factors));
  for (std::uint64_t row = 0; row < tile.rows; ++row) {
    const float factor = factors[(first_row + row) / rows_per_factor - first];
    for (float& value : values.subspan(row * tile.columns, tile.columns)) value *= factor;
  }
}

std::span<const float> PieceEncoder::weights(const Job& job, const Importance* importance,
                                             const Tile& tile) {
  if (importance == nullptr) return {};
  const Shape& shape = job.source->shape();
  const std::uint64_t matrix = tile.first / (shape.elements() / shape.matrices());
  const std::uint64_t first = matrix * shape.row_length() + tile.first % shape.row_length();
  if (importance != weights_of_ || first != weights_first_ || tile.columns != weights_.size()) {
    weights_.resize(tile.columns);
    read_encoder_weights(*importance, first, weights_);
    weights_of_ = importance;
    weights_first_ = first;
  }
  return weights_;
}

const Feedback* PieceEncoder::feedback(const Job& job, const Encoding& encoding, const Tile& tile) {
  const Shape& shape = job.source->shape();
  const StoredFeedback* stored =
      encoding.importance != nullptr && takes_feedback(encoding.type) &&
              tile.columns == shape.row_length()
          ? encoding.importance->feedback_for(shape, tile.first / shape.row_length())
          : nullptr;
  if (stored == nullptr) return nullptr;
  if (stored != feedback_of_) {
    if (feedback_of_ != nullptr) feedback_of_->release();
    feedback_ = stored->populated();
    feedback_of_ = stored;
  }
  return &feedback_;
}

}  // namespace quantmill
