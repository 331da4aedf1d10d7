#include "convert/weights/scaled_codes.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "quantmill/quant/codec.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

/// A type whose blocks of 32 hold an F16 scale and plain codes.
struct PlainCodeType {
  DType type;
  unsigned bits;
  bool has_minimum;  ///< The codes are unsigned, and a second F16 is added to each value.
};

constexpr std::size_t kPlainCodeBlock = 32;
constexpr std::array<PlainCodeType, 5> kPlainCodeTypes{{{DType::Q4_0, 4, false},
                                                        {DType::Q4_1, 4, true},
                                                        {DType::Q5_0, 5, false},
                                                        {DType::Q5_1, 5, true},
                                                        {DType::Q8_0, 8, false}}};

bool is_exact_in_f16(float value) noexcept {
  const float steps = std::fabs(value) * 0x1p24F;
  return std::fabs(value) <= 65504 && std::bit_cast<std::uint32_t>(value) % (1U << 13) == 0 &&
         steps == std::floor(steps);
}

/// As read_values(), with a loop for I8 that vectorises.
void read_codes(const TensorSource& source, std::uint64_t first, std::span<float> values,
                SourceReader& reader) {
  if (source.type() != DType::I8) return reader.read_values(source, first, values);
  const SourceReader::Scratch codes(reader, values.size());
  source.read(first, codes.span(), reader);
  std::ranges::copy(codes.span<std::int8_t>(), values.begin());
}

/// The rows of a matrix, or of each in a stack.
std::uint64_t matrix_height(const Shape& shape) noexcept {
  return shape.rank() < 2 ? 1 : shape[shape.rank() - 2];
}

/// The scales and zero points that a run of values needs.
class GridRun {
 public:
  GridRun(const ScaledCodes& parts, std::uint64_t first, std::uint64_t count, SourceReader& reader)
      : parts_(parts),
        length_(parts.codes->shape().row_length()),
        height_(matrix_height(parts.codes->shape())),
        grid_(scale_grid(parts.codes->shape(), parts.block)),
        first_(first),
        end_(first + count),
        first_scale_(first_scale_of(first / length_)),
        count_(first_scale_of((end_ - 1) / length_) + grid_.columns - first_scale_),
        numbers_(reader, 2 * count_ * sizeof(float)) {
    reader.read_values(*parts.scales, first_scale_, scales());
    if (parts.zeros) {
      read_codes(*parts.zeros, first_scale_, zeros(), reader);
    } else {
      std::ranges::fill(zeros(), 0.0F);
    }
  }

  std::span<float> scales() const noexcept { return numbers_.span<float>().first(count_); }
  std::span<float> zeros() const noexcept { return numbers_.span<float>().last(count_); }

  /// Calls visit(place in the run, column, count, index of the row's first scale) for each row.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    for (std::uint64_t at = first_; at < end_; at += length_ - at % length_) {
      visit(at - first_, at % length_, std::min(length_ - at % length_, end_ - at),
            first_scale_of(at / length_) - first_scale_);
    }
  }

  /// Calls visit(place in the run, count, index of the scale) for each run that shares one.
  template <class Visit>
  void for_each_group(const Visit& visit) const {
    const std::uint64_t width = parts_.block.columns;
    for_each_row([&](std::size_t at, std::size_t column, std::size_t count, std::size_t scale) {
      scale += column / width;
      for (std::size_t size = width - column % width; count > 0; size = width) {
        size = std::min(size, count);
        visit(at, size, scale++);
        at += size;
        count -= size;
      }
    });
  }

 private:
  std::uint64_t first_scale_of(std::uint64_t row) const noexcept {
    return (row / height_ * grid_.rows + row % height_ / parts_.block.rows) * grid_.columns;
  }

  const ScaledCodes& parts_;
  std::uint64_t length_;
  std::uint64_t height_;
  ScaleBlock grid_;
  std::uint64_t first_;
  std::uint64_t end_;
  std::uint64_t first_scale_;
  std::uint64_t count_;
  SourceReader::Scratch numbers_;
};

/// The group of each column, checked.
class ColumnGroups {
 public:
  ColumnGroups(const ScaledCodes& parts, SourceReader& reader)
      : groups_(reader, parts.groups ? parts.groups->byte_size() : 0) {
    if (!parts.groups) return;
    parts.groups->read(0, groups_.span(), reader);
    const std::uint64_t count = scale_grid(parts.codes->shape(), parts.block).columns;
    std::int32_t own = 0;
    std::uint64_t left = parts.block.columns;
    for (std::int32_t& group : groups_.span<std::int32_t>()) {
      if (group == -1) group = own;
      if (static_cast<std::uint64_t>(group) >= count) {
        throw Error(ErrorCode::kMalformed,
                    fmt::format("{} names the group {}, but the layer has {} groups",
                                parts.groups->place(), group, count));
      }
      in_order_ = in_order_ && group == own;
      if (--left == 0) {
        left = parts.block.columns;
        ++own;
      }
    }
  }

  bool in_order() const noexcept { return in_order_; }
  const std::int32_t* data() const noexcept { return groups_.span<std::int32_t>().data(); }

 private:
  SourceReader::Scratch groups_;
  bool in_order_ = true;
};

/// Writes the codes of a block, each plus `offset`, as a type with this many bits has them.
void pack_plain_codes(const std::uint8_t* __restrict codes, std::uint8_t offset, unsigned bits,
                      std::uint8_t* __restrict target) {
  constexpr std::size_t kHalf = kPlainCodeBlock / 2;
  std::array<std::uint8_t, kPlainCodeBlock> moved{};
  for (std::size_t i = 0; i < kPlainCodeBlock; ++i) {
    moved[i] = static_cast<std::uint8_t>(codes[i] + offset);
  }
  if (bits == 8) {
    std::memcpy(target, moved.data(), moved.size());
    return;
  }
  for (std::size_t i = 0; bits == 5 && i < kPlainCodeBlock; i += 8) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, &moved[i], sizeof eight);
    // The product gathers the lowest bit of each byte in its top byte.
    *target++ =
        static_cast<std::uint8_t>((eight >> 4 & 0x0101010101010101) * 0x0102040810204080 >> 56);
  }
  for (std::size_t i = 0; i < kHalf; ++i) {
    target[i] = static_cast<std::uint8_t>((moved[i] & 15) | moved[i + kHalf] << 4);
  }
}

class ScaledCodesSource final : public TensorSource {
 public:
  /// With a target it gives blocks of that type, and otherwise F32.
  explicit ScaledCodesSource(ScaledCodes parts, const PlainCodeType* target = nullptr)
      : TensorSource(target != nullptr ? target->type : DType::F32, parts.codes->shape()),
        parts_(std::move(parts)),
        target_(target) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    if (blocks.empty()) return;
    if (target_ != nullptr) return repack(first, blocks, reader);
    const std::span values(reinterpret_cast<float*>(blocks.data()), blocks.size() / sizeof(float));
    read_codes(*parts_.codes, first, values, reader);
    const GridRun run(parts_, first, values.size(), reader);
    const float* scales = run.scales().data();
    const float* zeros = run.zeros().data();
    const ColumnGroups groups(parts_, reader);
    if (groups.in_order()) {
      return run.for_each_group([&](std::size_t at, std::size_t count, std::size_t index) {
        const float zero = zeros[index];
        const float scale = scales[index];
        for (float& value : values.subspan(at, count)) value = (value - zero) * scale;
      });
    }
    run.for_each_row([&](std::size_t at, std::size_t column, std::size_t count, std::size_t row) {
      const std::int32_t* group = groups.data() + column;
      for (float& value : values.subspan(at, count)) {
        const std::size_t index = row + *group++;
        value = (value - zeros[index]) * scales[index];
      }
    });
  }

  SourcePtr repacked(DType type) const override {
    const auto target = std::ranges::find(kPlainCodeTypes, type, &PlainCodeType::type);
    if (target == kPlainCodeTypes.end() || !fits(*target)) return nullptr;
    return std::make_shared<ScaledCodesSource>(parts_, &*target);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("scaled codes");
    fingerprinter.add_numbers(parts_.block.rows, parts_.block.columns, parts_.bits,
                              parts_.zeros != nullptr, parts_.groups != nullptr);
    for (const SourcePtr& part : {parts_.codes, parts_.scales, parts_.zeros, parts_.groups}) {
      if (part) fingerprinter.add_source(*part);
    }
  }

  std::string place() const override { return parts_.codes->place(); }

 private:
  /// Minus the lowest code.
  float half_range() const noexcept { return static_cast<float>(1U << (parts_.bits - 1)); }

  bool fits(const PlainCodeType& target) const {
    if (parts_.codes->type() != DType::I8 || parts_.bits > target.bits ||
        shape().row_length() % kPlainCodeBlock != 0 ||
        parts_.block.columns % kPlainCodeBlock != 0) {
      return false;
    }
    SourceReader reader;
    if (!ColumnGroups(parts_, reader).in_order()) return false;
    const float spare = static_cast<float>(1U << (target.bits - 1)) - half_range();
    constexpr std::uint64_t kStep = 4 << 20;
    for (std::uint64_t first = 0; first < shape().elements(); first += kStep) {
      const GridRun run(parts_, first, std::min(kStep, shape().elements() - first), reader);
      for (std::size_t i = 0; i < run.scales().size(); ++i) {
        const float scale = run.scales()[i];
        const float zero = run.zeros()[i];
        const bool reaches = target.has_minimum ? is_exact_in_f16((-half_range() - zero) * scale)
                                                : std::fabs(zero) <= spare;
        if (!reaches || !is_exact_in_f16(scale)) return false;
      }
    }
    return true;
  }

  void repack(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const {
    const std::size_t size = block_bytes(type());
    const SourceReader::Scratch codes(reader, blocks.size() / size * kPlainCodeBlock);
    parts_.codes->read(first, codes.span(), reader);
    const GridRun run(parts_, first, codes.span().size(), reader);
    const std::size_t count = run.scales().size();
    const SourceReader::Scratch narrowed(reader, 2 * count * sizeof(std::uint16_t));
    const std::span halves = narrowed.span<std::uint16_t>();
    encode(DType::F16, run.scales(), count, std::as_writable_bytes(halves.first(count)));
    if (target_->has_minimum) {
      for (std::size_t i = 0; i < count; ++i) run.scales()[i] *= -half_range() - run.zeros()[i];
      encode(DType::F16, run.scales(), count, std::as_writable_bytes(halves.last(count)));
    }
    const int centre = target_->bits == 8 ? 0 : 1 << (target_->bits - 1);
    run.for_each_group([&](std::size_t at, std::size_t values, std::size_t index) {
      const int offset = target_->has_minimum ? static_cast<int>(half_range())
                                              : centre - static_cast<int>(run.zeros()[index]);
      for (const std::size_t end = at + values; at < end; at += kPlainCodeBlock) {
        auto* block = reinterpret_cast<std::uint8_t*>(&blocks[at / kPlainCodeBlock * size]);
        std::memcpy(block, &halves[index], 2);
        if (target_->has_minimum) std::memcpy(block += 2, &halves[count + index], 2);
        pack_plain_codes(&codes.span<std::uint8_t>()[at], static_cast<std::uint8_t>(offset),
                         target_->bits, block + 2);
      }
    });
  }

  ScaledCodes parts_;  ///< Its block has no zeros.
  const PlainCodeType* target_;
};

ScaleBlock sized_block(const Shape& shape, ScaleBlock block) noexcept {
  return {block.rows == 0 ? matrix_height(shape) : block.rows,
          block.columns == 0 ? shape.row_length() : block.columns};
}

}  // namespace

ScaleBlock scale_grid(const Shape& shape, ScaleBlock block) noexcept {
  block = sized_block(shape, block);
  return {(matrix_height(shape) - 1) / block.rows + 1,
          (shape.row_length() - 1) / block.columns + 1};
}

SourcePtr scaled_codes(ScaledCodes parts) {
  parts.block = sized_block(parts.codes->shape(), parts.block);
  return std::make_shared<ScaledCodesSource>(std::move(parts));
}

}  // namespace quantmill
