#include "quantmill/quant/convert.h"

#include <fmt/core.h>

#include <algorithm>

#include "float_mode.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/error.h"
#include "transcoder.h"

namespace quantmill {
namespace {

/// About as many values as a thread converts at a time. Plain types are bound by fresh pages, and
/// two threads that touch the same huge page would both clear it.
std::uint64_t task_values(DType target) { return is_quantized(target) ? 1 << 16 : 1 << 21; }

bool holds_floats(const std::byte* bytes) {
  return reinterpret_cast<std::uintptr_t>(bytes) % alignof(float) == 0;
}

/// Casts without the detour through floats, which would round large integers and F64.
void cast_checked(const Tensor& source, DType type, std::span<std::byte> target) {
  cast(source.type(), source.bytes().span(), type, target);
  if (!all_finite(source.type(), source.bytes().span())) {
    if (type == DType::F32 || type == DType::F64) return;
    throw Error(ErrorCode::kNotFinite, "a value is NaN or infinite");
  }
  if (type == DType::F8_E4M3) {
    // As its encoder does, this gives ±448 where the cast overflowed to NaN, the next code up.
    for (std::byte& code : target) {
      if ((code & std::byte{0x7F}) == std::byte{0x7F}) code ^= std::byte{1};
    }
  }
  if (!all_finite(type, target)) {
    throw Error(ErrorCode::kValueTooLarge,
                fmt::format("a value is outside the range of {}", type_name(type)));
  }
}

}  // namespace

void convert_into(const Tensor& source, DType type, std::span<std::byte> target,
                  const EncodeOptions& options) {
  const Transcoder from(source.type());
  const Transcoder to(type);
  const std::size_t count = source.shape().elements();
  const std::size_t row_length = source.shape().row_length();
  to.check_rows(row_length, options);
  to.check_size(count, target.size());
  if (is_plain(source.type()) && is_plain(type) &&
      !(has_kernels(source.type()) && has_kernels(type))) {
    cast_checked(source, type, target);
    return;
  }

  const StandardFloatMode mode;
  const std::byte* const bytes = source.bytes().data();
  if (type == DType::F32 && holds_floats(target.data())) {
    from.decode(bytes, {reinterpret_cast<float*>(target.data()), count});
    return;
  }
  if (to.uses_feedback(options)) {
    to.encode_with_feedback(from, bytes, source.shape().rows(), row_length, target.data(), options);
    return;
  }
  alignas(64) float buffer[kChunkValues];
  for (std::size_t at = 0; at < count; at += kChunkValues) {
    const std::span chunk(buffer, std::min(kChunkValues, count - at));
    std::byte* const out = target.data() + to.bytes_of(at);
    from.decode(bytes + from.bytes_of(at), chunk);
    if (type == DType::F32) {
      std::ranges::copy(std::as_bytes(chunk), out);
    } else {
      to.encode(chunk, at % row_length, row_length, out, options);
    }
  }
}

Tensor convert(const Tensor& source, DType type, const EncodeOptions& options, int threads) {
  if (source.type() == type) return source;
  const Shape& shape = source.shape();
  Tensor result = Tensor::uninitialized(type, shape);
  if (shape.elements() == 0) return result;

  // A task stays within the rows that share an importance.
  const std::uint64_t row_length = shape.row_length();
  const std::uint64_t matrices = shape.matrices();
  const bool stacked = options.importance.size() == row_length * matrices;
  const std::uint64_t run_rows = stacked ? shape.rows() / matrices : shape.rows();
  const std::uint64_t task_rows = (task_values(type) / row_length / 16 + 1) * 16;
  const std::uint64_t run_tasks = (run_rows + task_rows - 1) / task_rows;
  const std::uint64_t row_bytes = byte_size(type, row_length);
  const std::span<std::byte> target = result.writable_bytes();

  EncodeOptions shared = options;
  Feedback feedback;
  Bytes packed;
  if (Transcoder(type).uses_feedback(options)) {
    feedback = *options.feedback;
    feedback.check(row_length);
    packed = ensure_packed(feedback, row_length);
    shared.feedback = &feedback;
  }

  parallel_for(shape.rows() / run_rows * run_tasks, threads, [&](std::uint64_t task) {
    const std::uint64_t run = task / run_tasks;
    const std::uint64_t within = task % run_tasks * task_rows;
    const std::uint64_t first = run * run_rows + within;
    const std::uint64_t rows = std::min(task_rows, run_rows - within);
    EncodeOptions own = shared;
    if (stacked) own.importance = options.importance.subspan(run * row_length, row_length);
    convert_into(source.rows(first, rows), type,
                 target.subspan(first * row_bytes, rows * row_bytes), own);
  });
  return result;
}

}  // namespace quantmill
