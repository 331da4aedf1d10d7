#include "name_index.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

namespace quantmill {

NameIndex::NameIndex(const std::vector<std::string_view>& names) : starts_(names.size() + 2) {
  slots_.reserve(names.size());
  for (const std::string_view name : names) {
    slots_.push_back({bucket_of(name), name, static_cast<std::uint32_t>(slots_.size())});
    ++starts_[slots_.back().bucket + 1];
  }
  std::ranges::sort(slots_, {},
                    [](const Slot& slot) { return std::tie(slot.bucket, slot.name, slot.place); });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

std::uint32_t NameIndex::bucket_of(std::string_view name) const noexcept {
  return static_cast<std::uint32_t>(std::hash<std::string_view>()(name) % (starts_.size() - 1));
}

std::optional<std::size_t> NameIndex::find(std::string_view name) const noexcept {
  const std::uint32_t bucket = bucket_of(name);
  const auto end = slots_.begin() + starts_[bucket + 1];
  const auto slot =
      std::ranges::lower_bound(slots_.begin() + starts_[bucket], end, name, {}, &Slot::name);
  if (slot == end || slot->name != name) return std::nullopt;
  return slot->place;
}

std::optional<std::pair<std::size_t, std::size_t>> NameIndex::repeated() const noexcept {
  const auto slot = std::ranges::adjacent_find(slots_, {}, &Slot::name);
  if (slot == slots_.end()) return std::nullopt;
  return {{slot[0].place, slot[1].place}};
}

}  // namespace quantmill
