#include "quantmill/gguf/layout.h"

#include <fmt/core.h>

#include <limits>

#include "encoding.h"
#include "name_index.h"
#include "quantmill/gguf/limits.h"

namespace quantmill {
namespace {

/// Checks the sizes of the header's parts, and returns their sum.
std::uint64_t checked_header_bytes(const Metadata& metadata, std::span<const TensorSpec> tensors) {
  check_limit("the number of keys", metadata.size(), limits::kKeys);
  check_limit("the number of tensors", tensors.size(), limits::kTensors);
  std::uint64_t total = 24;
  for (const auto& [key, value] : metadata) {
    check_limit("the length of a key", key.size(), limits::kKeyBytes);
    total += 12 + key.size() + value.encoded().size();
  }
  for (const TensorSpec& tensor : tensors) {
    check_limit("the length of a tensor's name", tensor.name.size(), limits::kNameBytes);
    total += 24 + tensor.name.size() + 8 * tensor.shape.rank();
  }
  check_limit("the size of the header", total, limits::kHeaderBytes);
  return total;
}

void check_unique_names(std::span<const TensorSpec> tensors) {
  std::vector<std::string_view> names;
  names.reserve(tensors.size());
  for (const TensorSpec& tensor : tensors) names.emplace_back(tensor.name);
  if (const auto places = NameIndex(names).repeated()) {
    throw Error(ErrorCode::kMalformed,
                fmt::format("tensor \"{}\" appears twice", names[places->first]));
  }
}

/// Where the file ends, before padding, once `tensor` is placed at `offset`.
std::uint64_t end_of_tensor(const TensorSpec& tensor, std::uint64_t offset) {
  try {
    if (!is_gguf_type(tensor.type)) {
      throw Error(ErrorCode::kUnknownType,
                  fmt::format("GGUF has no type {}", type_name(tensor.type)));
    }
    const std::uint64_t end = offset + byte_size(tensor.type, tensor.shape);
    check_limit("the size of the file", end, std::numeric_limits<std::int64_t>::max() / 2);
    return end;
  } catch (const Error& error) {
    throw error.within(fmt::format("tensor \"{}\"", tensor.name));
  }
}

}  // namespace

std::uint64_t alignment_of(const Metadata& metadata) {
  const Value* value = metadata.find(kAlignmentKey);
  if (value == nullptr) return 32;
  // A double holds every allowed value exactly, and any other well enough to refuse it.
  const double number = value->is_integer() ? value->as<double>() : 0;
  if (number >= 1 && number <= std::numeric_limits<std::uint32_t>::max()) {
    const auto alignment = static_cast<std::uint64_t>(number);
    if (alignment % 8 == 0 || std::has_single_bit(alignment)) return alignment;
  }
  throw Error(ErrorCode::kMalformed,
              fmt::format("{} is the {} {}, but must be a positive 32-bit integer that is a "
                          "multiple of 8 or a power of two",
                          kAlignmentKey, value->type_name(), value->to_string()));
}

FileLayout lay_out(const Metadata& metadata, std::span<const TensorSpec> tensors) {
  const std::uint64_t alignment = alignment_of(metadata);
  const std::uint64_t header_bytes = checked_header_bytes(metadata, tensors);
  check_unique_names(tensors);

  FieldWriter out;
  out.bytes.reserve(header_bytes);
  out.raw(std::as_bytes(std::span(kGgufMagic)));
  out.number(kGgufVersion);
  out.length(tensors.size());
  out.length(metadata.size());
  for (const auto& [key, value] : metadata) {
    out.string(key);
    out.number(value.type());
    out.raw(value.encoded());
  }

  FileLayout layout;
  const std::uint64_t data_offset = padded(header_bytes, alignment);
  layout.file_bytes = data_offset;
  for (const TensorSpec& tensor : tensors) {
    const std::uint64_t offset = layout.offsets.emplace_back(layout.file_bytes);
    layout.file_bytes = padded(end_of_tensor(tensor, offset), alignment);
    out.string(tensor.name);
    out.number(static_cast<std::uint32_t>(tensor.shape.rank()));
    for (std::size_t axis = tensor.shape.rank(); axis > 0; --axis)
      out.length(tensor.shape[axis - 1]);
    out.number(tensor.type);
    out.number(offset - data_offset);
  }
  layout.header = std::move(out.bytes);
  return layout;
}

}  // namespace quantmill
