// A parallel loop that lets exceptions out.
#pragma once

#include <omp.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>

namespace quantmill {

/// Calls task(0) to task(count − 1) on `threads` threads, or OpenMP's default for 0. If any throw,
/// the earliest task's exception is passed on, whatever the number of threads.
template <class Task>
void parallel_for(std::uint64_t count, int threads, const Task& task) {
  std::atomic<std::uint64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  if (threads <= 0) threads = omp_get_max_threads();
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (count > 1)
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
