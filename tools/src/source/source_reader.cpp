#include "quantmill/tools/source/source_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "quantmill/os/file.h"
#include "quantmill/quant/codec.h"

namespace quantmill {

Error changed_error(const std::filesystem::path& path) {
  return {ErrorCode::kIo,
          fmt::format("{}: the file changed, shrank or vanished during the run", path.string())};
}

SourceReader::Scratch::Scratch(SourceReader& reader, std::size_t bytes) : reader_(reader) {
  if (reader.lent_ == reader.buffers_.size()) reader.buffers_.emplace_back();
  Bytes& buffer = reader.buffers_[reader.lent_];
  if (buffer.size() < bytes) buffer = Bytes::allocate(bytes);
  bytes_ = buffer.writable().first(bytes);
  ++reader.lent_;
}

std::uint64_t SourceReader::Band::new_key() noexcept {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

SourceReader::SourceReader() = default;
SourceReader::~SourceReader() = default;

SystemFile& SourceReader::file_of(const Mapping& mapping) {
  // A weight, its scales and its adapters may each lie in a file of their own.
  constexpr std::size_t kMostOpenFiles = 4;
  auto open = std::ranges::find(files_, mapping.stamp(), &OpenSource::stamp);
  if (open == files_.end()) {
    if (FileStamp::of(mapping.path()) != mapping.stamp()) throw changed_error(mapping.path());
    if (files_.size() == kMostOpenFiles) files_.pop_back();
    files_.push_back(
        {mapping.stamp(), std::make_unique<SystemFile>(mapping.path(), SystemFile::Mode::kRead)});
    open = files_.end() - 1;
  }
  std::rotate(files_.begin(), open, open + 1);
  return *files_.front().file;
}

void SourceReader::read(const Bytes& bytes, std::uint64_t offset, std::span<std::byte> target) {
  const Bytes part = bytes.slice(offset, target.size());
  const Mapping* mapping = part.mapping();
  if (mapping == nullptr || !mapping->has_path()) {
    std::ranges::copy(part.span(), target.begin());
  } else if (!file_of(*mapping).read(part.data() - mapping->span().data(), target)) {
    throw changed_error(mapping->path());
  }
}

void SourceReader::read_values(const TensorSource& source, std::uint64_t first,
                               std::span<float> values) {
  const DType type = source.type();
  if (type == DType::F32) return source.read(first, std::as_writable_bytes(values), *this);
  const std::uint64_t block = block_values(type);
  const std::uint64_t lead = first % block;
  const std::uint64_t count = (lead + values.size() + block - 1) / block * block;
  const Scratch blocks(*this, byte_size(type, count));
  source.read(first - lead, blocks.span(), *this);
  if (count == values.size()) return decode(type, blocks.span(), values);
  const Scratch whole(*this, count * sizeof(float));
  decode(type, blocks.span(), whole.span<float>());
  std::ranges::copy(whole.span<float>().subspan(lead, values.size()), values.begin());
}

SourceReader::Band SourceReader::take_band(std::uint64_t key) {
  const auto found = std::ranges::find(bands_, key, &Band::key);
  if (found == bands_.end()) return {.key = key};
  Band band = std::move(*found);
  bands_.erase(found);
  return band;
}

void SourceReader::keep_band(Band band) {
  constexpr std::size_t kMostBands = 16;
  constexpr std::size_t kMostBytes = 10 << 20;
  bands_.push_back(std::move(band));
  std::size_t bytes = 0;
  for (const Band& kept : bands_) bytes += kept.memory.size();
  while (bytes > kMostBytes || bands_.size() > kMostBands) {
    bytes -= bands_.front().memory.size();
    bands_.erase(bands_.begin());
  }
}

}  // namespace quantmill
