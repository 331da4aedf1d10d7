#include "run/piece_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "importance/encoder_weights.h"
#include "quantmill/quant/convert.h"
#include "quantmill/tensor/cast.h"

namespace quantmill {
namespace {

void check_finite(DType type, std::span<const std::byte> bytes) {
  if (!all_finite(type, bytes)) throw Error(ErrorCode::kNotFinite, "a value is NaN or infinite");
}

/// The encoder of F8_E4M3 saturates, where those of other types refuse.
void check_e4m3_range(const Tensor& input, SourceReader& reader) {
  constexpr float kRoundsToLargest = 464;  // Half a step above 448.
  const SourceReader::Scratch floats(reader, input.shape().elements() * sizeof(float));
  decode(input.type(), input.bytes().span(), floats.span<float>());
  for (const float value : floats.span<float>()) {
    if (std::abs(value) <= kRoundsToLargest) continue;
    throw Error(ErrorCode::kValueTooLarge,
                fmt::format("the value {} is too large for F8_E4M3, whose limit is 448", value));
  }
}

}  // namespace

void PieceEncoder::make(const Piece& piece, std::span<const Encoding* const> encodings) {
  if (results_.size() < encodings.size()) results_.resize(encodings.size());
  for (std::size_t i = 0; i < encodings.size(); ++i) {
    const std::uint64_t size = byte_size(encodings[i]->type, piece.count);
    if (results_[i].buffer.size() < size) results_[i].buffer = Bytes::allocate(size);
    results_[i].bytes = results_[i].buffer.writable().first(size);
  }
  try {
    for (std::uint64_t first = piece.first; first < piece.first + piece.count;) {
      const Tile tile = tile_at(piece, first);
      make_tile(piece, tile, encodings);
      first += tile.values();
    }
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kIo) throw;
    throw error.within(piece.job->source->place());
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
  const DType source_type = job.source->type();
  const auto target = [&](std::size_t i) {
    const DType type = encodings[i]->type;
    return results_[i].bytes.subspan(byte_size(type, tile.first - piece.first),
                                     byte_size(type, tile.values()));
  };

  const auto copy = std::ranges::find_if(encodings, &Encoding::is_copy);
  const bool copies = copy != encodings.end();
  const SourceReader::Scratch own(reader_, copies ? 0 : byte_size(source_type, tile.values()));
  const std::span blocks = copies ? target(copy - encodings.begin()) : own.span();
  job.source->read(tile.first, blocks, reader_);
  if (copies && plan_.require_finite) check_finite(source_type, blocks);

  // For a single conversion the kernels widen the values themselves, a few at a time.
  const bool shares_floats = encodings.size() - (copies ? 1 : 0) > 1 && source_type != DType::F32;
  const SourceReader::Scratch floats(reader_, shares_floats ? tile.values() * sizeof(float) : 0);
  if (shares_floats) decode(source_type, blocks, floats.span<float>());
  const Shape shape{tile.rows, tile.columns};

  for (std::size_t i = 0; i < encodings.size(); ++i) {
    const Encoding& encoding = *encodings[i];
    if (encoding.is_copy) continue;
    if (type_info(encoding.type).kind == TypeKind::kInteger) {
      cast(source_type, blocks, encoding.type, target(i));
      continue;
    }
    // On the way from one plain type to another, floats could round a value twice.
    const Tensor input = shares_floats && !(is_plain(source_type) && is_plain(encoding.type))
                             ? Tensor(DType::F32, shape, Bytes(floats.span(), nullptr))
                             : Tensor(source_type, shape, Bytes(blocks, nullptr));
    convert_into(
        input, encoding.type, target(i),
        {weights(job, encoding.importance, tile), plan_.effort, feedback(job, encoding, tile)});
    if (encoding.type == DType::F8_E4M3) check_e4m3_range(input, reader_);
    if (plan_.require_finite && encoding.type == DType::F32) check_finite(DType::F32, target(i));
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
    feedback_ = {};  // Only one is in memory at a time.
    feedback_of_ = nullptr;
    feedback_ = stored->for_encoders();
    feedback_of_ = stored;
  }
  return &feedback_;
}

}  // namespace quantmill
