#include "quantmill/quant/multiply.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>

#include "float_mode.h"
#include "kernel_set.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

/// From this many inputs on, unpacking the weights into tiles pays.
constexpr std::size_t kFewestTileInputs = 4;
constexpr std::size_t kFewestFloatTileInputs = 8;
/// With fewer, longer rows are summed in parts of this many spans, so that the inputs fit the
/// stack.
constexpr std::size_t kRowSpans = 64;
constexpr std::size_t kStackSpans = (kFewestTileInputs - 1) * kRowSpans;
/// The inputs of a job stay in the second-level cache while the weights pass by.
constexpr std::size_t kCachedInputBytes = std::size_t{256} << 10;
/// The same for the weights, where a few inputs take turns.
constexpr std::size_t kCachedWeightBytes = std::size_t{128} << 10;
/// Less work than this many products of values is not worth waking a thread for.
constexpr double kLeastShare = 1 << 18;

constexpr std::size_t parts_in(std::size_t count, std::size_t part) {
  return count / part + (count % part != 0 ? 1 : 0);
}

/// The size of the fewest parts of at most `most` that `count` divides into evenly, in whole
/// `unit`s.
constexpr std::size_t even_part(std::size_t count, std::size_t most, std::size_t unit) {
  return parts_in(parts_in(count, parts_in(count, most)), unit) * unit;
}

bool is_product(std::size_t size, std::size_t a, std::size_t b) {
  std::size_t product = 0;
  return !__builtin_mul_overflow(a, b, &product) && product == size;
}

void check_inputs(std::size_t values, std::size_t count, std::size_t row_length) {
  if (is_product(values, count, row_length)) return;
  throw Error(ErrorCode::kSizeMismatch,
              fmt::format("{} inputs are not whole rows of {}", values, row_length));
}

/// Unlike parallel_for(), it keeps the whole team for few tasks: GCC's OpenMP would end the other
/// threads, and start them again for the next matrix.
template <class Task>
void share_out(std::size_t count, int team, const Task& task) {
  std::atomic<std::size_t> next = 0;
  on_each_thread(team, [&](bool /*is_caller*/) {
    for (std::size_t k = next++; k < count; k = next++) task(k);
  });
}

}  // namespace

/// Checks a product's sizes, and cuts it into jobs for the kernels.
class Product {
 public:
  Product(const Weights& weights, const PreparedInputs& inputs, std::span<float> outputs)
      : weights_(weights), inputs_(inputs), outputs_(outputs.data()) {
    if (inputs.row_length_ != weights.row_length_) {
      throw Error(ErrorCode::kSizeMismatch,
                  fmt::format("the inputs have rows of {} values, and the weights of {}",
                              inputs.row_length_, weights.row_length_));
    }
    if (!is_product(outputs.size(), inputs.count_, weights.rows_)) {
      throw Error(ErrorCode::kSizeMismatch,
                  fmt::format("the outputs have {} values, and not {} rows of {}", outputs.size(),
                              inputs.count_, weights.rows_));
    }
  }

  Product(const Weights& weights, std::span<const float> inputs, std::span<float> outputs)
      : Product(weights, unrounded(weights, inputs, outputs.size()), outputs) {}

  void run(std::size_t first, std::size_t rows) const noexcept {
    if (rows == 0 || inputs_.count_ == 0) return;
    if (weights_.row_length_ == 0) {
      for (std::size_t n = 0; n < inputs_.count_; ++n) {
        std::memset(outputs_ + n * weights_.rows_ + first, 0, rows * sizeof(float));
      }
      return;
    }
    const StandardFloatMode mode;
    if (needs_rounding()) {
      run_rounding(first, rows);
    } else {
      const std::size_t span_bytes = has_blocks() ? sizeof(InputSpan) : kSpanValues * sizeof(float);
      for_each_job(first, rows, kMostTileInputs, kCachedInputBytes / span_bytes,
                   [&](const ProductJob& job) { run_job(job); });
    }
  }

  void run_parallel(int threads) {
    const std::size_t rows = weights_.rows_;
    const double work = static_cast<double>(rows) * static_cast<double>(weights_.row_length_) *
                        static_cast<double>(inputs_.count_);
    const int team = work < 2 * kLeastShare ? 1 : thread_count(threads);
    if (team == 1) return run(0, rows);

    std::unique_ptr<InputSpan[]> spans;
    if (needs_rounding()) {
      const std::size_t per_row = parts_in(weights_.row_length_, kSpanValues);
      spans = std::make_unique<InputSpan[]>(per_row * inputs_.count_);
      share_out(per_row, by_tiles() ? team : 1, [&](std::size_t span) {
        const std::size_t column = span * kSpanValues;
        const StandardFloatMode mode;
        round(inputs_.floats_ + column, inputs_.count_,
              std::min(kSpanValues, weights_.row_length_ - column), &spans[span * inputs_.count_]);
      });
      inputs_.spans_ = spans.get();
    }
    // A few shares for each thread even out cores of different speeds.
    const auto shares = static_cast<std::size_t>(std::min(4.0 * team, work / kLeastShare));
    const std::size_t share = parts_in(parts_in(rows, shares), 32) * 32;
    share_out(parts_in(rows, share), team,
              [&](std::size_t k) { run(k * share, std::min(share, rows - k * share)); });
  }

 private:
  static PreparedInputs unrounded(const Weights& weights, std::span<const float> inputs,
                                  std::size_t outputs) {
    PreparedInputs view;
    view.kernels_ = &active_product_kernels();
    view.floats_ = inputs.data();
    view.row_length_ = weights.row_length_;
    view.count_ = view.row_length_ != 0 ? inputs.size() / view.row_length_
                                        : outputs / std::max<std::size_t>(weights.rows_, 1);
    check_inputs(inputs.size(), view.count_, view.row_length_);
    return view;
  }

  bool has_blocks() const { return weights_.type_->block_values > 1; }
  bool needs_rounding() const { return has_blocks() && inputs_.spans_ == nullptr; }
  bool by_tiles() const {
    return inputs_.count_ >= (has_blocks() ? kFewestTileInputs : kFewestFloatTileInputs);
  }
  std::size_t bytes_of(std::size_t values) const {
    return values / weights_.type_->block_values * weights_.type_->block_bytes;
  }

  void round(const float* from, std::size_t count, std::size_t columns, InputSpan* spans) const {
    inputs_.kernels_->round_inputs({from, inputs_.row_length_, count, columns, by_tiles(), spans});
  }

  /// Not inlined, so that only this way takes the stack for its buffer.
  __attribute__((noinline)) void run_rounding(std::size_t first, std::size_t rows) const {
    InputSpan spans[kStackSpans];
    for_each_job(first, rows, kStackSpans / 2, kStackSpans, [&](ProductJob job) {
      round(job.inputs, job.count, job.columns, spans);
      job.spans = spans;
      job.span_stride = job.count;
      run_job(job);
    });
  }

  /// A job for tiles has at most `most_inputs`, and `most_spans` of all its inputs together.
  template <class Run>
  void for_each_job(std::size_t first, std::size_t rows, std::size_t most_inputs,
                    std::size_t most_spans, const Run& run_one) const {
    const std::size_t length = weights_.row_length_;
    const std::size_t total = inputs_.count_;
    const std::size_t count = std::min(total, even_part(total, most_inputs, 8));
    const std::size_t columns = kSpanValues * (by_tiles() ? most_spans / count : kRowSpans);
    for (std::size_t n = 0; n < total; n += count) {
      for (std::size_t column = 0; column < length; column += columns) {
        run_one({
            .weights = reinterpret_cast<const std::uint8_t*>(weights_.blocks_) +
                       bytes_of(first * length + column),
            .row_bytes = bytes_of(length),
            .rows = rows,
            .columns = std::min(columns, length - column),
            .inputs = inputs_.floats_ + n * length + column,
            .input_stride = length,
            .spans = inputs_.spans_ != nullptr ? inputs_.spans_ + column / kSpanValues * total + n
                                               : nullptr,
            .span_stride = total,
            .count = std::min(count, total - n),
            .outputs = outputs_ + n * weights_.rows_ + first,
            .output_stride = weights_.rows_,
            .adds = column != 0,
        });
      }
    }
  }

  void run_job(const ProductJob& job) const {
    const Products& products =
        inputs_.kernels_->codecs[weights_.type_ - kAllTypes.data()]->products;
    if (by_tiles()) return products.by_tiles(job);
    if (job.count == 1) return products.by_rows(job);
    const std::size_t band = (kCachedWeightBytes / bytes_of(job.columns) / 12 + 1) * 12;
    for (std::size_t row = 0; row < job.rows; row += band) {
      for (std::size_t n = 0; n < job.count; ++n) {
        ProductJob one = job;
        one.weights += row * job.row_bytes;
        one.rows = std::min(band, job.rows - row);
        one.inputs += n * job.input_stride;
        if (has_blocks()) one.spans += n;
        one.count = 1;
        one.outputs += n * job.output_stride + row;
        products.by_rows(one);
      }
    }
  }

  Weights weights_;
  PreparedInputs inputs_;
  float* outputs_;
};

bool can_multiply(DType type) noexcept { return is_multipliable(type); }

Weights::Weights(DType type, std::span<const std::byte> blocks, std::size_t rows,
                 std::size_t row_length)
    : type_(&type_info(type)), blocks_(blocks.data()), rows_(rows), row_length_(row_length) {
  if (!is_multipliable(type)) {
    throw Error(
        ErrorCode::kTypeMismatch,
        fmt::format("{} is not a type of weights, so it cannot be multiplied", type_->name));
  }
  if (!is_product(blocks.size(), rows, byte_size(type, row_length))) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("{} bytes are not {} rows of {} {} values", blocks.size(), rows,
                            row_length, type_->name));
  }
}

Weights::Weights(const Tensor& tensor)
    : Weights(tensor.type(), tensor.bytes().span(), tensor.shape().rows(),
              tensor.shape().row_length()) {}

std::size_t PreparedInputs::storage_size(std::size_t count, std::size_t row_length) {
  constexpr std::size_t kPerSpan = sizeof(InputSpan) + kSpanValues * sizeof(float);
  std::size_t spans = 0;
  if (__builtin_mul_overflow(count, parts_in(row_length, kSpanValues), &spans) ||
      spans > PTRDIFF_MAX / kPerSpan) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("no buffer holds {} rows of {} values", count, row_length));
  }
  return alignof(InputSpan) + spans * sizeof(InputSpan) + count * row_length * sizeof(float);
}

PreparedInputs::PreparedInputs(std::span<const float> inputs, std::size_t count,
                               std::size_t row_length, std::span<std::byte> storage)
    : kernels_(&active_product_kernels()), count_(count), row_length_(row_length) {
  check_inputs(inputs.size(), count, row_length);
  const std::size_t needed = storage_size(count, row_length);
  if (storage.size() < needed) {
    throw Error(
        ErrorCode::kSizeMismatch,
        fmt::format("the storage has {} bytes, and these inputs need {}", storage.size(), needed));
  }
  if (inputs.empty()) return;
  void* start = storage.data();
  std::size_t room = storage.size();
  auto* spans = static_cast<InputSpan*>(
      std::align(alignof(InputSpan), needed - alignof(InputSpan), start, room));
  auto* floats = reinterpret_cast<float*>(spans + count * parts_in(row_length, kSpanValues));
  std::memcpy(floats, inputs.data(), inputs.size_bytes());
  const StandardFloatMode mode;
  kernels_->round_inputs(
      {floats, row_length, count, row_length, count >= kFewestTileInputs, spans});
  floats_ = floats;
  spans_ = spans;
}

void multiply(const Weights& weights, std::span<const float> inputs, std::span<float> outputs) {
  Product(weights, inputs, outputs).run(0, weights.rows());
}

void multiply(const Weights& weights, const PreparedInputs& inputs, std::span<float> outputs) {
  Product(weights, inputs, outputs).run(0, weights.rows());
}

void multiply_rows(const Weights& weights, std::size_t first, std::size_t count,
                   const PreparedInputs& inputs, std::span<float> outputs) {
  if (first > weights.rows() || count > weights.rows() - first) {
    throw Error(ErrorCode::kOutOfRange,
                fmt::format("{} rows from row {} on are not among the {} of the weights", count,
                            first, weights.rows()));
  }
  Product(weights, inputs, outputs).run(first, count);
}

void multiply_parallel(const Weights& weights, std::span<const float> inputs,
                       std::span<float> outputs, int threads) {
  Product(weights, inputs, outputs).run_parallel(threads);
}

void multiply_parallel(const Weights& weights, const PreparedInputs& inputs,
                       std::span<float> outputs, int threads) {
  Product(weights, inputs, outputs).run_parallel(threads);
}

}  // namespace quantmill
