// Look-up of tensors by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace quantmill {

/// A hash table whose buckets are sorted. A look-up takes constant time, and names that were made
/// to collide only make it logarithmic. The names must outlive it.
class NameIndex {
 public:
  explicit NameIndex(const std::vector<std::string_view>& names);

  /// The place of `name` among those given.
  std::optional<std::size_t> find(std::string_view name) const noexcept;

  /// The places, in order, of some name that was given twice.
  std::optional<std::pair<std::size_t, std::size_t>> repeated() const noexcept;

 private:
  struct Slot {
    std::uint32_t bucket;
    std::string_view name;
    std::uint32_t place;
  };

  std::uint32_t bucket_of(std::string_view name) const noexcept;

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> starts_;  ///< Of each bucket in slots_, and then their end.
};

}  // namespace quantmill
