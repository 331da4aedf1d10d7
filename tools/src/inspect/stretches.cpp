#include "inspect/stretches.h"

#include <algorithm>

#include "quantmill/quant/parallel.h"

namespace quantmill {

void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values) {
  constexpr std::uint64_t kStretchValues = 1 << 20;
  for (std::uint64_t first = 0; first < values; first += kStretchValues) {
    stretches.push_back({item, first, std::min(kStretchValues, values - first)});
  }
}

std::unique_ptr<SourceReader> ReaderPool::borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return std::make_unique<SourceReader>();
  std::unique_ptr<SourceReader> reader = std::move(idle_.back());
  idle_.pop_back();
  return reader;
}

void ReaderPool::parallel_for(std::size_t count, int threads,
                              const std::function<void(std::size_t, SourceReader&)>& task) {
  quantmill::parallel_for(count, threads, [&](std::size_t i) {
    std::unique_ptr<SourceReader> reader = borrow();
    task(i, *reader);
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(reader));
  });
}

}  // namespace quantmill
