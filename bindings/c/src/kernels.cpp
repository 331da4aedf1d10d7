#include <fmt/core.h>

#include <memory>
#include <new>

#include "boundary.h"
#include "quantmill/quant/codec.h"
#include "quantmill/quant/isa.h"
#include "quantmill/quant/multiply.h"

struct qm_inputs {
  quantmill::PreparedInputs prepared;
};

namespace quantmill::c_interface {
namespace {

/// The sizes of the two buffers that hold some rows.
struct Extent {
  DType type;
  std::size_t values;
  std::size_t bytes;
};

Extent extent_of(std::int32_t type, std::int64_t rows, std::int64_t row_length) {
  // No buffer is larger, and below it no size in bytes overflows.
  constexpr std::int64_t kMaxValues = std::int64_t{1} << 56;
  const TypeInfo* info = &live_type(type);
  std::int64_t count = 0;
  if (rows < 0 || row_length < 0 || __builtin_mul_overflow(rows, row_length, &count) ||
      count > kMaxValues) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("no buffer holds {} rows of {} values", rows, row_length));
  }
  const auto length = static_cast<std::size_t>(row_length);
  // byte_size() takes longer than decoding a short row, so it is left to word the refusal.
  if (length % info->block_values != 0) byte_size(info->type, length);
  const std::size_t row_bytes = length / info->block_values * info->block_bytes;
  return {info->type, static_cast<std::size_t>(count), static_cast<std::size_t>(rows) * row_bytes};
}

/// A buffer may be null only if it is empty.
template <class Item, class Pointee>
std::span<Item> buffer_of(Pointee* data, std::size_t size, const char* name) {
  return {static_cast<Item*>(size > 0 ? given(data, name) : data), size};
}

template <class Float>
std::span<Float> float_rows(Float* data, std::int64_t rows, std::int64_t row_length,
                            const char* name) {
  return buffer_of<Float>(
      data, extent_of(static_cast<std::int32_t>(DType::F32), rows, row_length).values, name);
}

Weights weights_of(std::int32_t type, const void* blocks, std::int64_t rows,
                   std::int64_t row_length) {
  const Extent extent = extent_of(type, rows, row_length);
  return {extent.type, buffer_of<const std::byte>(blocks, extent.bytes, "`blocks`"),
          static_cast<std::size_t>(rows), static_cast<std::size_t>(row_length)};
}

/// The handle lies at the start of the storage, wherever that is.
constexpr std::size_t kInputsHandleRoom = sizeof(qm_inputs) + alignof(qm_inputs);

std::size_t inputs_size(std::int64_t count, std::int64_t row_length) {
  extent_of(static_cast<std::int32_t>(DType::F32), count, row_length);
  return kInputsHandleRoom + PreparedInputs::storage_size(count, row_length);
}

}  // namespace
}  // namespace quantmill::c_interface

using namespace quantmill;
using namespace quantmill::c_interface;

int qm_decode(int32_t type, const void* blocks, float* values, int64_t count) {
  return guarded([&] {
    const Extent extent = extent_of(type, 1, count);
    decode(extent.type, buffer_of<const std::byte>(blocks, extent.bytes, "`blocks`"),
           buffer_of<float>(values, extent.values, "`values`"));
  });
}

int qm_tensor_decode_rows(const qm_tensor* tensor, uint64_t first, uint64_t count, float* values) {
  return guarded([&] {
    const Tensor rows = given(tensor, "the tensor")->named.rows(first, count);
    decode(rows.type(), rows.bytes().span(),
           buffer_of<float>(values, rows.shape().elements(), "`values`"));
  });
}

int qm_encode(int32_t type, const float* values, void* blocks, int64_t rows, int64_t row_length,
              const float* importance) {
  return qm_encode_with_effort(type, values, blocks, rows, row_length, importance,
                               QM_EFFORT_NORMAL);
}

int qm_encode_with_effort(int32_t type, const float* values, void* blocks, int64_t rows,
                          int64_t row_length, const float* importance, int32_t effort) {
  return guarded([&] {
    const Extent extent = extent_of(type, rows, row_length);
    if (effort < QM_EFFORT_FAST || effort > QM_EFFORT_BEST) {
      throw Error(ErrorCode::kInvalidArgument, fmt::format("there is no effort {}", effort));
    }
    if (extent.values == 0) return;
    const auto length = static_cast<std::size_t>(row_length);
    encode(extent.type, buffer_of<const float>(values, extent.values, "`values`"), length,
           buffer_of<std::byte>(blocks, extent.bytes, "`blocks`"),
           {.importance = {importance, importance != nullptr ? length : 0},
            .effort = static_cast<Effort>(effort)});
  });
}

int qm_check_finite(int32_t type, const void* blocks, int64_t count) {
  return guarded([&] {
    const Extent extent = extent_of(type, 1, count);
    if (!all_finite(extent.type, buffer_of<const std::byte>(blocks, extent.bytes, "`blocks`"))) {
      throw Error(ErrorCode::kNotFinite, "a value or scale is NaN or infinite");
    }
  });
}

int qm_multiply(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                const float* inputs, int64_t count, float* outputs) {
  return qm_multiply_parallel(type, blocks, rows, row_length, inputs, count, outputs, 1);
}

int qm_multiply_parallel(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                         const float* inputs, int64_t count, float* outputs, int32_t threads) {
  return guarded([&] {
    const Weights weights = weights_of(type, blocks, rows, row_length);
    const auto from = float_rows(inputs, count, row_length, "`inputs`");
    multiply_parallel(weights, from, float_rows(outputs, count, rows, "`outputs`"), threads);
  });
}

int qm_inputs_size(int64_t count, int64_t row_length, size_t* size) {
  return guarded([&] { output(size) = inputs_size(count, row_length); });
}

int qm_inputs_prepare(const float* inputs, int64_t count, int64_t row_length, void* storage,
                      size_t size, const qm_inputs** prepared) {
  return guarded([&] {
    output(prepared) = nullptr;
    if (const std::size_t needed = inputs_size(count, row_length); size < needed) {
      throw Error(ErrorCode::kSizeMismatch,
                  fmt::format("`size` is {}, and these inputs need {} bytes", size, needed));
    }
    const auto rest = buffer_of<std::byte>(storage, size, "`storage`").subspan(kInputsHandleRoom);
    const PreparedInputs made(float_rows(inputs, count, row_length, "`inputs`"), count, row_length,
                              rest);
    *prepared =
        new (std::align(alignof(qm_inputs), sizeof(qm_inputs), storage, size)) qm_inputs{made};
  });
}

int qm_multiply_rows(int32_t type, const void* blocks, int64_t rows, int64_t row_length,
                     int64_t first, int64_t share, const qm_inputs* inputs, float* outputs) {
  return guarded([&] {
    const Weights weights = weights_of(type, blocks, rows, row_length);
    const PreparedInputs& prepared = given(inputs, "`inputs`")->prepared;
    if (first < 0 || share < 0) {
      throw Error(ErrorCode::kInvalidArgument,
                  fmt::format("there are no {} rows from row {} on", share, first));
    }
    const auto count = static_cast<std::int64_t>(prepared.count());
    multiply_rows(weights, first, share, prepared, float_rows(outputs, count, rows, "`outputs`"));
  });
}

int qm_active_isa(const char** name) {
  return guarded([&] { output(name) = active_isa().data(); });  // A literal, so a NUL follows.
}

int qm_select_isa(const char* name) {
  return guarded([&] { select_isa(given(name, "the name")); });
}
