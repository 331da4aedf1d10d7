#include "inspect/stretches.h"

#include <algorithm>
#include <memory>
#include <mutex>

#include "quantmill/quant/parallel.h"

namespace quantmill {

void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values) {
  constexpr std::uint64_t kStretchValues = 1 << 20;
  for (std::uint64_t first = 0; first < values; first += kStretchValues) {
    stretches.push_back({item, first, std::min(kStretchValues, values - first)});
  }
}

void parallel_read(std::size_t count, int threads,
                   const std::function<void(std::size_t, SourceReader&)>& task) {
  std::mutex mutex;
  std::vector<std::unique_ptr<SourceReader>> idle;
  const auto borrow = [&] {
    const std::lock_guard lock(mutex);
    if (idle.empty()) return std::make_unique<SourceReader>();
    std::unique_ptr<SourceReader> reader = std::move(idle.back());
    idle.pop_back();
    return reader;
  };
  parallel_for(count, threads, [&](std::size_t i) {
    std::unique_ptr<SourceReader> reader = borrow();
    task(i, *reader);
    const std::lock_guard lock(mutex);
    idle.push_back(std::move(reader));
  });
}

}  // namespace quantmill
