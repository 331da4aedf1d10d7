// Sources over sources. Those that only move values keep their type wherever whole blocks move,
// and give F32 otherwise. Each throws kBadShape, naming the tensor, for a shape that does not fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

/// The same values in another shape.
SourcePtr reshape(SourcePtr source, const Shape& shape);

/// `count` items of an axis, from `start` on and `step` apart.
SourcePtr slice(SourcePtr source, std::size_t axis, std::uint64_t start, std::uint64_t count,
                std::uint64_t step = 1);

/// The parts, one after another along an axis.
SourcePtr concatenate(std::span<const SourcePtr> parts, std::size_t axis);

/// The parts, which have one shape, along a new first axis.
SourcePtr stack(std::span<const SourcePtr> parts);

/// Sees each of an axis's `groups` equal parts as a × b equal runs, and moves run i·b + j to
/// j·a + i.
SourcePtr regroup(SourcePtr source, std::size_t axis, std::uint64_t a, std::uint64_t b,
                  std::uint64_t groups = 1);

struct Widening {
  static constexpr std::uint64_t kGroup = 32;
  /// For each of a tensor's matrices, or equal runs of them: which group of items goes to each
  /// place.
  using Orders = std::vector<std::vector<std::uint32_t>>;

  std::uint64_t width = 0;
  std::uint64_t parts = 1;
  std::shared_ptr<const Orders> orders = {};  ///< Null if the items stay where they are.
};

/// Appends zeros to each equal part of an axis, until it has `width` items.
SourcePtr widen(SourcePtr source, std::size_t axis, const Widening& how);

/// With the last two axes swapped.
SourcePtr transpose(SourcePtr source);

/// x + `constant`, in F32.
SourcePtr add(SourcePtr source, float constant);

/// −exp(x), in F32.
SourcePtr negated_exp(SourcePtr source);

}  // namespace quantmill
