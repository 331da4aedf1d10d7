// Where a planned tensor's values come from: a stored tensor, or a transform of other sources.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "quantmill/gguf/model.h"

namespace quantmill {

class Fingerprinter;
class SourceReader;
class TensorSource;

/// A source is known by its address: a run reads it once for all tensors that share the pointer.
using SourcePtr = std::shared_ptr<const TensorSource>;

/// An immutable, row-major run of values, which many threads may read. Making one reads no weights.
class TensorSource {
 public:
  /// Throws kBadShape if the type cannot have this shape.
  TensorSource(DType type, const Shape& shape)
      : type_(type), shape_(shape), byte_size_(quantmill::byte_size(type, shape)) {}
  virtual ~TensorSource() = default;

  /// The type of what read() gives. Moving values keeps their type, and computing them gives F32.
  DType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  std::uint64_t byte_size() const noexcept { return byte_size_; }

  /// Fills `blocks` with little-endian blocks of type(), from value `first` on. Any run of whole
  /// blocks may be asked for, and takes memory only in proportion to itself or up to a fixed bound.
  /// For F32, `blocks` is aligned for floats. Throws kIo if a file has changed.
  virtual void read(std::uint64_t first, std::span<std::byte> blocks,
                    SourceReader& reader) const = 0;

  /// The same values as blocks of another type that holds them as they stand, or null.
  virtual SourcePtr repacked(DType /*type*/) const { return nullptr; }

  /// Adds all that the values depend on, but for the type and the shape.
  virtual void add_to(Fingerprinter& fingerprinter) const = 0;

  /// The start of a message about it: the file, if there is one, and the stored tensor's name.
  virtual std::string place() const = 0;

 private:
  DType type_;
  Shape shape_;
  std::uint64_t byte_size_;
};

/// A tensor as it lies in a file or in memory.
SourcePtr stored(NamedTensor tensor);

/// `values` as F32, times `factors`, each of which covers an equal run of whole rows. Throws
/// kSizeMismatch if they cannot.
SourcePtr scaled(SourcePtr values, SourcePtr factors);

}  // namespace quantmill
