#include "scan.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>

namespace quantmill {

void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values) {
  constexpr std::uint64_t kStretchValues = 1 << 20;
  for (std::uint64_t first = 0; first < values; first += kStretchValues) {
    stretches.push_back({item, first, std::min(kStretchValues, values - first)});
  }
}

void for_each_index(std::size_t count, int threads, const std::function<void(std::size_t)>& work) {
  const std::size_t wanted =
      std::min(threads > 0 ? threads : omp_get_max_threads(), omp_get_num_procs());
  const auto team = static_cast<int>(std::clamp<std::size_t>(count, 1, wanted));
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(team)
  for (std::size_t index = 0; index < count; ++index) {
    try {
      if (!failed) work(index);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

ResidentBlocks::ResidentBlocks(const NamedTensor& tensor, const Stretch& stretch)
    : type_(tensor.type()) {
  const std::uint64_t offset = byte_size(type_, stretch.first);
  stored_ = tensor.stored().slice(offset, byte_size(type_, stretch.count));
  populate_pages(stored_);
  blocks_ = tensor.read(offset, stored_.size());
}

}  // namespace quantmill
