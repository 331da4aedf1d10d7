// What the sources that only move values share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// Moves whole blocks of its parts, which all have its type.
class MoveSource : public TensorSource {
 public:
  MoveSource(std::vector<SourcePtr> parts, const Shape& shape)
      : TensorSource(parts.front()->type(), shape), parts_(std::move(parts)) {}

  std::span<const SourcePtr> parts() const noexcept { return parts_; }
  /// The same move of other parts with the same shapes.
  virtual SourcePtr over(std::vector<SourcePtr> parts) const = 0;

  SourcePtr repacked(DType type) const final;
  std::string place() const final { return parts_.front()->place(); }

 private:
  std::vector<SourcePtr> parts_;
};

/// The source itself if it has this type, or else its repacked().
SourcePtr held_as(const SourcePtr& source, DType type);

/// The same values as F32.
SourcePtr as_floats(SourcePtr source);

/// The product of the dimensions from `axis` on.
std::uint64_t values_from_axis(const Shape& shape, std::size_t axis) noexcept;

Shape with_dim(const Shape& shape, std::size_t axis, std::uint64_t size);

/// As in `tensor "a" has the shape [3, 4], which cannot be <action>`.
Error move_error(const TensorSource& source, std::string_view action);

}  // namespace quantmill
