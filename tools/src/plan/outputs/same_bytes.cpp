#include "plan/outputs/same_bytes.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "plan/outputs/partial_folder.h"
#include "quantmill/os/file.h"
#include "quantmill/quant/convert.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

bool file_holds(SystemFile& file, std::uint64_t offset, std::span<const std::byte> bytes,
                std::vector<std::byte>& scratch) {
  scratch.resize(bytes.size());
  return bytes.empty() || (file.read(offset, scratch) &&
                           std::memcmp(scratch.data(), bytes.data(), bytes.size()) == 0);
}

bool has_planned_size(const PlannedFile& file) {
  const auto stamp = FileStamp::of(file.path);
  return stamp && stamp->size == file.bytes;
}

/// The bytes of `count` values from `first` on, for a copy or a float type.
Bytes planned_run(const PlannedTensor& tensor, std::uint64_t first, std::uint64_t count,
                  SourceReader& reader) {
  const TensorSource& source = *tensor.source.values;
  Tensor blocks = Tensor::uninitialized(source.type(), {count});
  source.read(first, blocks.writable_bytes(), reader);
  return tensor.is_copy() ? blocks.bytes() : convert(blocks, tensor.type, {}, 1).bytes();
}

bool seems_as_planned(const PlannedFile& planned, std::span<const PlannedTensor* const> tensors) {
  constexpr std::uint64_t kRunValues = 1024;  // A multiple of every type's block.
  SystemFile file(planned.path, SystemFile::Mode::kRead);
  std::vector<std::byte> scratch;
  SourceReader reader;
  const auto agrees = [&](const PlannedTensor* tensor) {
    const std::uint64_t values = tensor->shape().elements();
    if (values == 0 || (!tensor->is_copy() && type_info(tensor->type).kind != TypeKind::kFloat)) {
      return true;
    }
    const std::uint64_t first = values / 2 / kRunValues * kRunValues;
    const Bytes run = planned_run(*tensor, first, std::min(kRunValues, values - first), reader);
    return file_holds(file, tensor->offset + byte_size(tensor->type, first), run.span(), scratch);
  };
  return file_holds(file, 0, planned.header(), scratch) && std::ranges::all_of(tensors, agrees);
}

bool equals_partial_file(const Output& output, std::size_t index) {
  constexpr std::uint64_t kStepBytes = 1 << 20;
  const PlannedFile& planned = output.files[index];
  if (!has_planned_size(planned)) return false;
  SystemFile earlier(planned.path, SystemFile::Mode::kRead);
  SystemFile partial(partial_file(output, index), SystemFile::Mode::kRead);
  std::vector<std::byte> bytes;
  std::vector<std::byte> scratch;
  for (std::uint64_t offset = 0; offset < planned.bytes; offset += kStepBytes) {
    bytes.resize(std::min(kStepBytes, planned.bytes - offset));
    if (!partial.read(offset, bytes) || !file_holds(earlier, offset, bytes, scratch)) return false;
  }
  return true;
}

}  // namespace

bool seem_as_planned(const Output& output, std::span<const std::size_t> files) {
  std::vector<std::vector<const PlannedTensor*>> tensors(output.files.size());
  for (const PlannedTensor& tensor : output.tensors) tensors.at(tensor.file).push_back(&tensor);
  try {
    return std::ranges::all_of(files, [&](std::size_t i) {
      return has_planned_size(output.files[i]) && seems_as_planned(output.files[i], tensors[i]);
    });
  } catch (const Error&) {
    return false;  // The file is unreadable, or no run could have converted these values.
  }
}

bool equal_partial_files(const Output& output, std::span<const std::size_t> files) {
  return std::ranges::all_of(files, [&](std::size_t i) { return equals_partial_file(output, i); });
}

}  // namespace quantmill
