#include "convert/lora/low_rank.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

/// A part of a row-major matrix of floats.
struct FloatRows {
  float* data;
  std::size_t stride;

  float* at(std::size_t row, std::size_t column) const { return data + row * stride + column; }
};

/// sums += left x right. Each sum takes its terms one by one and in order, so how the work is cut
/// changes no bit. A run of 32 sums stays in the registers that every CPU has.
void add_low_rank_product(FloatRows sums, FloatRows left, FloatRows right, std::size_t rows,
                          std::size_t rank, std::size_t columns) {
  using Lanes = float __attribute__((vector_size(16)));
  constexpr std::size_t kVectors = 8;
  constexpr std::size_t kWidth = kVectors * sizeof(Lanes) / sizeof(float);
  constexpr std::size_t kDepth = 64;
  Lanes panel[kDepth][kVectors];
  const std::size_t whole = columns - columns % kWidth;
  for (std::size_t column = 0; column < whole; column += kWidth) {
    for (std::size_t top = 0; top < rank; top += kDepth) {
      const std::size_t depth = std::min(kDepth, rank - top);
      for (std::size_t k = 0; k < depth; ++k) {
        std::memcpy(panel[k], right.at(top + k, column), sizeof panel[k]);
      }
      for (std::size_t row = 0; row < rows; ++row) {
        const float* factors = left.at(row, top);
        float* target = sums.at(row, column);
        Lanes run[kVectors];
        for (std::size_t i = 0; i < kVectors; ++i)
          std::memcpy(&run[i], target + 4 * i, sizeof(Lanes));
        for (std::size_t k = 0; k < depth; ++k) {
          for (std::size_t i = 0; i < kVectors; ++i) run[i] += panel[k][i] * factors[k];
        }
        for (std::size_t i = 0; i < kVectors; ++i)
          std::memcpy(target + 4 * i, &run[i], sizeof(Lanes));
      }
    }
  }
  for (std::size_t row = 0; row < rows && whole < columns; ++row) {
    for (std::size_t k = 0; k < rank; ++k) {
      for (std::size_t column = whole; column < columns; ++column) {
        *sums.at(row, column) += *right.at(k, column) * *left.at(row, k);
      }
    }
  }
}

std::span<float> floats_in(std::span<std::byte> bytes) noexcept {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

class LowRankSource final : public TensorSource {
 public:
  LowRankSource(SourcePtr base, SourcePtr left, SourcePtr right, float factor)
      : TensorSource(DType::F32, base->shape()),
        base_(std::move(base)),
        left_(std::move(left)),
        right_(std::move(right)),
        factor_(factor),
        rank_(left_->shape().row_length()),
        height_(shape()[shape().rank() - 2]),
        length_(shape().row_length()) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    std::span<float> values = floats_in(blocks);
    reader.read_values(*base_, first, values);
    while (!values.empty()) {
      const std::uint64_t row = first / length_;
      const std::uint64_t columns =
          std::min<std::uint64_t>(length_ - first % length_, values.size());
      const std::uint64_t rows = columns < length_
                                     ? 1
                                     : std::min({values.size() / length_, height_ - row % height_,
                                                 std::max<std::uint64_t>(kMostFloats / rank_, 1)});
      add_to_rows(values.data(), first, rows, columns, reader);
      first += rows * columns;
      values = values.subspan(rows * columns);
    }
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("low rank");
    fingerprinter.add_numbers(std::bit_cast<std::uint32_t>(factor_));
    for (const SourcePtr& part : {base_, left_, right_}) fingerprinter.add_source(*part);
  }

  std::string place() const override { return base_->place() + " with its adapter"; }

 private:
  static constexpr std::uint64_t kMostFloats = SourceReader::Band::kBytes / sizeof(float);

  /// For whole rows of one matrix, or a part of one row.
  void add_to_rows(float* values, std::uint64_t first, std::uint64_t rows, std::uint64_t columns,
                   SourceReader& reader) const {
    const SourceReader::Scratch scratch(reader, rows * rank_ * sizeof(float));
    const std::span<float> left = scratch.span<float>();
    reader.read_values(*left_, first / length_ * rank_, left);
    for (float& value : left) value *= factor_;

    const std::uint64_t matrix = first / length_ / height_;
    const std::uint64_t depth = std::clamp<std::uint64_t>(kMostFloats / columns, 1, rank_);
    for (std::uint64_t top = 0; top < rank_; top += depth) {
      const std::uint64_t count = std::min(depth, rank_ - top);
      const std::uint64_t corner = (matrix * rank_ + top) * length_ + first % length_;
      const auto add = [&](float* right) {
        add_low_rank_product({values, columns}, {&left[top], rank_}, {right, columns}, rows, count,
                             columns);
      };
      if (columns < length_) {
        const SourceReader::Scratch part(reader, count * columns * sizeof(float));
        for (std::uint64_t k = 0; k < count; ++k) {
          reader.read_values(*right_, corner + k * length_,
                             part.span<float>().subspan(k * columns, columns));
        }
        add(part.span<float>().data());
        continue;
      }
      SourceReader::Band band = reader.take_band(key_);
      if (band.count == 0) band.memory = Bytes::allocate(depth * length_ * sizeof(float));
      const std::span<float> right = floats_in(band.memory.writable()).first(count * length_);
      if (band.count == 0 || band.first != corner) reader.read_values(*right_, corner, right);
      band.first = corner;
      band.count = right.size();
      add(right.data());
      reader.keep_band(std::move(band));
    }
  }

  SourcePtr base_;
  SourcePtr left_;
  SourcePtr right_;
  float factor_;
  std::uint64_t rank_;
  std::uint64_t height_;
  std::uint64_t length_;
  std::uint64_t key_ = SourceReader::Band::new_key();
};

class MagnitudeSource final : public TensorSource {
 public:
  MagnitudeSource(SourcePtr matrix, SourcePtr magnitudes, bool of_rows)
      : TensorSource(DType::F32, matrix->shape()),
        matrix_(std::move(matrix)),
        magnitudes_(std::move(magnitudes)),
        of_rows_(of_rows),
        length_(shape().row_length()) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    const std::span<float> values = floats_in(blocks);
    if (values.empty()) return;
    reader.read_values(*matrix_, first, values);
    const std::uint64_t first_row = first / length_;
    const std::uint64_t rows = (first + values.size() - 1) / length_ - first_row + 1;
    const SourceReader::Scratch magnitudes(reader, of_rows_ ? rows * sizeof(float) : 0);
    if (of_rows_) reader.read_values(*magnitudes_, first_row, magnitudes.span<float>());
    for (std::size_t done = 0, row = 0; done < values.size(); ++row) {
      const std::uint64_t column = (first + done) % length_;
      const std::span part =
          values.subspan(done, std::min<std::uint64_t>(length_ - column, values.size() - done));
      if (of_rows_) {
        const auto factor = static_cast<float>(magnitudes.span<float>()[row] /
                                               row_norm(first_row + row, part, reader));
        for (float& value : part) value *= factor;
      } else {
        const float* factor = &column_factors(reader)[column];
        for (float& value : part) value *= *factor++;
      }
      done += part.size();
    }
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("magnitudes");
    fingerprinter.add_numbers(of_rows_);
    fingerprinter.add_source(*matrix_);
    fingerprinter.add_source(*magnitudes_);
  }

  std::string place() const override { return matrix_->place(); }

 private:
  /// `part` is the whole row, or else of no use.
  double row_norm(std::uint64_t row, std::span<float> part, SourceReader& reader) const {
    const SourceReader::Scratch whole(reader, part.size() < length_ ? length_ * sizeof(float) : 0);
    if (part.size() < length_) {
      part = whole.span<float>();
      reader.read_values(*matrix_, row * length_, part);
    }
    std::array<double, 8> sums{};
    for (; part.size() >= sums.size(); part = part.subspan(sums.size())) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += double{part[i]} * part[i];
    }
    double sum = 0;
    for (const float value : part) sum += double{value} * value;
    for (const double lane : sums) sum += lane;
    return std::sqrt(sum);
  }

  /// They take a pass over the whole matrix, which the first thread makes for all.
  const std::vector<float>& column_factors(SourceReader& reader) const {
    const std::lock_guard lock(mutex_);
    if (!column_factors_.empty()) return column_factors_;
    const std::uint64_t step = ((128 << 10) / length_ + 1) * length_;
    const SourceReader::Scratch scratch(reader, step * sizeof(float));
    std::vector<double> sums(length_);
    for (std::uint64_t first = 0; first < shape().elements(); first += step) {
      const std::span tile =
          scratch.span<float>().first(std::min(step, shape().elements() - first));
      reader.read_values(*matrix_, first, tile);
      for (std::size_t at = 0; at < tile.size(); at += length_) {
        for (std::size_t i = 0; i < length_; ++i) sums[i] += double{tile[at + i]} * tile[at + i];
      }
    }
    std::vector<float> factors(length_);
    reader.read_values(*magnitudes_, 0, factors);
    for (std::size_t i = 0; i < length_; ++i) {
      factors[i] = static_cast<float>(factors[i] / std::sqrt(sums[i]));
    }
    column_factors_ = std::move(factors);
    return column_factors_;
  }

  SourcePtr matrix_;
  SourcePtr magnitudes_;
  bool of_rows_;
  std::uint64_t length_;
  mutable std::mutex mutex_;
  mutable std::vector<float> column_factors_;
};

Error misfit_adapter_error(const TensorSource& part, const TensorSource& base) {
  return {ErrorCode::kBadShape,
          fmt::format("{} is {} {}, which does not fit the model's {}; is the adapter for another "
                      "model?",
                      part.place(), type_name(part.type()), part.shape().to_string(),
                      base.shape().to_string())};
}

}  // namespace

SourcePtr plus_low_rank(SourcePtr base, SourcePtr left, SourcePtr right, double factor) {
  const Shape& shape = base->shape();
  const std::uint64_t rank = left->shape().row_length();
  const auto expect = [&](const TensorSource& part, std::uint64_t rows, std::uint64_t columns) {
    const Shape& own = part.shape();
    if (shape.rank() < 2 || own.rank() < 2 || own.elements() == 0 || own[own.rank() - 2] != rows ||
        own.row_length() != columns || own.matrices() != shape.matrices()) {
      throw misfit_adapter_error(part, *base);
    }
  };
  expect(*left, shape.rank() < 2 ? 0 : shape[shape.rank() - 2], rank);
  expect(*right, rank, shape.row_length());
  return std::make_shared<LowRankSource>(std::move(base), std::move(left), std::move(right),
                                         static_cast<float>(factor));
}

SourcePtr with_magnitudes(SourcePtr matrix, SourcePtr magnitudes, bool of_rows) {
  const Shape& shape = matrix->shape();
  if (shape.rank() != 2 || magnitudes->shape().elements() != shape[of_rows ? 0 : 1]) {
    throw misfit_adapter_error(*magnitudes, *matrix);
  }
  return std::make_shared<MagnitudeSource>(std::move(matrix), std::move(magnitudes), of_rows);
}

void set_merged_values(SourceTensor& tensor, SourcePtr values) {
  tensor.values = std::move(values);
  if (bits_per_value(tensor.kept_type) < 16) tensor.kept_type = DType::F32;
}

std::string tied_merge_warning(const TensorSource& tensor) {
  return tensor.place() +
         " was trained for one side of a tied embedding, but merging it changes both, as in PEFT";
}

}  // namespace quantmill
