// Transposing in flat memory: a band of the source's columns is turned at a time, and kept for the
// reads that follow.
#include <algorithm>
#include <cstring>

#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

/// Rows of elements, `stride` elements apart.
struct ElementRows {
  std::byte* data;
  std::size_t stride;
};

constexpr std::size_t kTurnedRows = 64;

/// For up to kTurnedRows rows. It goes through a tile, since rows that are a power of two apart
/// would evict each other from the cache.
template <class Element>
void turn_elements(ElementRows from, ElementRows to, std::size_t rows, std::size_t columns) {
  constexpr std::size_t kBytes = sizeof(Element);
  constexpr std::size_t kWidth = 64 / kBytes;
  Element tile[kTurnedRows][kWidth] = {};
  Element turned[kWidth][kTurnedRows];
  for (std::size_t left = 0; left < columns; left += kWidth) {
    const std::size_t width = std::min(kWidth, columns - left);
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(tile[row], from.data + (row * from.stride + left) * kBytes, width * kBytes);
    }
    for (std::size_t row = 0; row < kTurnedRows; ++row) {
      for (std::size_t column = 0; column < kWidth; ++column)
        turned[column][row] = tile[row][column];
    }
    for (std::size_t column = 0; column < width; ++column) {
      std::memcpy(to.data + (left + column) * to.stride * kBytes, turned[column], rows * kBytes);
    }
  }
}

class TransposedSource final : public MoveSource {
 public:
  TransposedSource(SourcePtr source, const Shape& shape)
      : MoveSource({std::move(source)}, shape),
        rows_(shape.row_length()),
        columns_(shape[shape.rank() - 2]),
        bytes_(block_bytes(type())) {}

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    SourceReader::Band band = reader.take_band(key_);
    while (!blocks.empty()) {
      if (first < band.first || first - band.first >= band.count) {
        fill(band, first, blocks.size() / bytes_, reader);
      }
      const std::size_t size =
          std::min<std::uint64_t>(blocks.size(), (band.first + band.count - first) * bytes_);
      std::memcpy(blocks.data(), band.memory.data() + (first - band.first) * bytes_, size);
      blocks = blocks.subspan(size);
      first += size / bytes_;
    }
    reader.keep_band(std::move(band));
  }

  SourcePtr over(std::vector<SourcePtr> parts) const override {
    return transpose(std::move(parts.front()));
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("transpose");
    fingerprinter.add_source(*parts().front());
  }

 private:
  /// Makes `band` hold value `first`, and as much after it as is likely to be asked for.
  void fill(SourceReader::Band& band, std::uint64_t first, std::uint64_t wanted,
            SourceReader& reader) const {
    constexpr std::uint64_t kReadAhead = 16;
    const std::uint64_t most = SourceReader::Band::kBytes / bytes_;
    if (first == band.first + band.count) wanted = std::max(wanted, band.count);
    wanted = std::min(std::max(wanted, rows_), most / kReadAhead) * kReadAhead;

    const std::uint64_t matrix = first - first % (rows_ * columns_);
    const std::uint64_t column = (first - matrix) / rows_;
    const std::uint64_t width = std::clamp<std::uint64_t>(wanted / rows_, 1, columns_ - column);
    const std::uint64_t top = rows_ > most ? first % rows_ : 0;
    const std::uint64_t height = std::min(rows_ - top, most);
    band.first = matrix + column * rows_ + top;
    band.count = width * height;
    if (band.memory.size() < band.count * bytes_)
      band.memory = Bytes::allocate(band.count * bytes_);
    turn(matrix + top * columns_ + column, height, width, band.memory.writable().data(), reader);
  }

  /// Transposes the rectangle of the source whose first value is `corner`.
  void turn(std::uint64_t corner, std::size_t height, std::size_t width, std::byte* target,
            SourceReader& reader) const {
    // Copying this much from the page cache takes about as long as one more system call.
    constexpr std::size_t kCheapGapBytes = 12 << 10;
    const TensorSource& source = *parts().front();
    const bool with_gaps = (columns_ - width) * bytes_ <= kCheapGapBytes;
    const std::size_t stride = with_gaps ? columns_ : width;
    const std::size_t strip_rows = std::min(height, kTurnedRows);
    const SourceReader::Scratch scratch(reader, strip_rows * stride * bytes_);
    const std::span strip = scratch.span();
    const auto turn_strip = bytes_ == 1   ? turn_elements<std::uint8_t>
                            : bytes_ == 2 ? turn_elements<std::uint16_t>
                            : bytes_ == 4 ? turn_elements<std::uint32_t>
                                          : turn_elements<std::uint64_t>;
    for (std::size_t top = 0; top < height; top += strip_rows) {
      const std::size_t rows = std::min(strip_rows, height - top);
      const std::uint64_t first = corner + top * columns_;
      if (with_gaps) {
        source.read(first, strip.first(((rows - 1) * stride + width) * bytes_), reader);
      } else {
        for (std::size_t row = 0; row < rows; ++row) {
          source.read(first + row * columns_, strip.subspan(row * stride * bytes_, width * bytes_),
                      reader);
        }
      }
      turn_strip({strip.data(), stride}, {target + top * bytes_, height}, rows, width);
    }
  }

  std::uint64_t rows_;  ///< Of each matrix of the source, as are the columns.
  std::uint64_t columns_;
  std::size_t bytes_;  ///< Of an element.
  std::uint64_t key_ = SourceReader::Band::new_key();
};

}  // namespace

SourcePtr transpose(SourcePtr source) {
  std::vector dims(source->shape().dims().begin(), source->shape().dims().end());
  if (dims.size() < 2) throw move_error(*source, "transposed");
  std::swap(dims.back(), dims[dims.size() - 2]);
  if (block_values(source->type()) > 1 || block_bytes(source->type()) > sizeof(double)) {
    source = as_floats(std::move(source));
  }
  return std::make_shared<TransposedSource>(std::move(source), Shape(dims));
}

}  // namespace quantmill
