#include "run/workspace/twins.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "quantmill/os/file.h"
#include "source/stored.h"

namespace quantmill {
namespace {

/// The file that has the tensor's bytes at its planned offset, or null.
const Mapping* file_with_tensor_in_place(const PlannedTensor& tensor) {
  const Bytes* bytes = tensor.is_copy() ? bytes_as_stored(*tensor.source.values) : nullptr;
  const Mapping* file = bytes != nullptr ? bytes->mapping() : nullptr;
  if (file == nullptr || !file->has_path()) return nullptr;
  const auto offset = static_cast<std::uint64_t>(bytes->data() - file->span().data());
  return offset == tensor.offset ? file : nullptr;
}

/// An output has zeros between its tensors, where an input may have anything.
bool has_zeros_between(const Mapping& file, std::uint64_t start, std::uint64_t end) {
  if (start >= end) return start == end;
  SystemFile opened(file.path(), SystemFile::Mode::kRead);
  std::array<std::byte, 4096> buffer{};
  for (; start < end; start += buffer.size()) {
    const auto part = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), end - start));
    if (!opened.read(start, part)) return false;
    if (std::ranges::any_of(part, [](std::byte byte) { return byte != std::byte{}; })) return false;
  }
  return true;
}

}  // namespace

std::vector<const Mapping*> twins_of(const Output& output) {
  std::vector<const Mapping*> twins(output.files.size());
  std::vector<std::uint64_t> ends(output.files.size());  // Of what has been compared.
  for (const PlannedTensor& tensor : output.tensors) {
    if (tensor.byte_size() == 0) continue;
    const Mapping* file = file_with_tensor_in_place(tensor);
    const PlannedFile& planned = output.files.at(tensor.file);
    if (file == nullptr || file->stamp().size != planned.bytes) return {};
    if (twins[tensor.file] == nullptr) {
      twins[tensor.file] = file;
      ends[tensor.file] = planned.header().size();
    }
    if (twins[tensor.file] != file || !has_zeros_between(*file, ends[tensor.file], tensor.offset)) {
      return {};
    }
    ends[tensor.file] = tensor.offset + tensor.byte_size();
  }
  for (std::size_t i = 0; i < twins.size(); ++i) {
    if (twins[i] == nullptr) continue;
    if (!has_zeros_between(*twins[i], ends[i], output.files[i].bytes)) return {};
  }
  return twins;
}

}  // namespace quantmill
