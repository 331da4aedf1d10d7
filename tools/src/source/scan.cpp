#include "source/scan.h"

#include <algorithm>

namespace quantmill {

void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values) {
  constexpr std::uint64_t kStretchValues = 1 << 20;
  for (std::uint64_t first = 0; first < values; first += kStretchValues) {
    stretches.push_back({item, first, std::min(kStretchValues, values - first)});
  }
}

ResidentBlocks::ResidentBlocks(const NamedTensor& tensor, const Stretch& stretch)
    : type_(tensor.type()) {
  const std::uint64_t offset = byte_size(type_, stretch.first);
  stored_ = tensor.stored().slice(offset, byte_size(type_, stretch.count));
  populate_pages(stored_);
  blocks_ = tensor.read(offset, stored_.size());
}

}  // namespace quantmill
