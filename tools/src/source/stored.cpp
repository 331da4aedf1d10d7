#include "source/stored.h"

#include <fmt/core.h>

#include <algorithm>

#include "quantmill/tensor/pages.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

class StoredSource final : public TensorSource {
 public:
  explicit StoredSource(NamedTensor tensor)
      : TensorSource(tensor.type(), tensor.shape()), tensor_(std::move(tensor)) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    const std::uint64_t offset = quantmill::byte_size(type(), first);
    if (!tensor_.big_endian()) return reader.read(tensor_.stored(), offset, blocks);
    const Bytes part = tensor_.stored().slice(offset, blocks.size());
    populate_pages(part);
    std::ranges::copy(tensor_.read(offset, blocks.size()).span(), blocks.begin());
    release_pages_around(part);
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_stored(tensor_.stored());
  }

  std::string place() const override {
    const Mapping* file = tensor_.stored().mapping();
    return fmt::format("{}tensor \"{}\"", file != nullptr ? file->path().string() + ": " : "",
                       tensor_.name());
  }

  const NamedTensor& tensor() const noexcept { return tensor_; }

 private:
  NamedTensor tensor_;
};

}  // namespace

SourcePtr stored(NamedTensor tensor) { return std::make_shared<StoredSource>(std::move(tensor)); }

const Bytes* bytes_as_stored(const TensorSource& source) noexcept {
  const auto* plain = dynamic_cast<const StoredSource*>(&source);
  return plain == nullptr || plain->tensor().big_endian() ? nullptr : &plain->tensor().stored();
}

}  // namespace quantmill
