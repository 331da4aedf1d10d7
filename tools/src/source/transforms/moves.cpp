#include "source/transforms/moves.h"

#include <fmt/core.h>

namespace quantmill {

SourcePtr MoveSource::repacked(DType type) const {
  std::vector<SourcePtr> packed;
  for (const SourcePtr& part : parts_) {
    packed.push_back(held_as(part, type));
    if (!packed.back()) return nullptr;
  }
  SourcePtr moved = over(std::move(packed));
  return moved->type() == type ? moved : nullptr;
}

SourcePtr held_as(const SourcePtr& source, DType type) {
  return source->type() == type ? source : source->repacked(type);
}

std::uint64_t values_from_axis(const Shape& shape, std::size_t axis) noexcept {
  std::uint64_t values = 1;
  for (; axis < shape.rank(); ++axis) values *= shape[axis];
  return values;
}

Shape with_dim(const Shape& shape, std::size_t axis, std::uint64_t size) {
  std::vector dims(shape.dims().begin(), shape.dims().end());
  dims[axis] = size;
  return Shape(dims);
}

Error move_error(const TensorSource& source, std::string_view action) {
  return {ErrorCode::kBadShape, fmt::format("{} has the shape {}, which cannot be {}",
                                            source.place(), source.shape().to_string(), action)};
}

}  // namespace quantmill
