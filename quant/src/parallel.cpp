#include "quantmill/quant/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>

namespace quantmill {

void parallel_for(std::uint64_t count, int threads,
                  const std::function<void(std::uint64_t)>& task) {
  std::atomic<std::uint64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  const int wanted = std::min(threads > 0 ? threads : omp_get_max_threads(), omp_get_num_procs());
  const auto team = static_cast<int>(std::clamp<std::uint64_t>(count, 1, wanted));
#pragma omp parallel for schedule(dynamic) num_threads(team)
  for (std::uint64_t index = 0; index < count; ++index) {
    if (index > first_failed.load(std::memory_order_relaxed)) continue;
    try {
      task(index);
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (index < first_failed) {
        first_failed = index;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace quantmill
