#include "quantmill/quant/parallel.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <exception>
#include <mutex>

#include "quantmill/os/cpu_quota.h"
#include "quantmill/os/program.h"

namespace quantmill {
namespace {

/// More than this many threads on a core gain nothing, and OpenMP exits if it cannot start them.
constexpr int kMostThreadsPerCore = 16;

/// A child of fork() would wait forever for the idle threads of GCC's OpenMP, which it does not
/// inherit. Other code of the program may have started them, so this cannot wait for a first loop.
[[maybe_unused]] const bool kIdleThreadsEndBeforeFork = []() noexcept {
  call_before_fork([] { omp_pause_resource_all(omp_pause_soft); });
  return true;
}();

int default_thread_count() {
  const char* setting = std::getenv("OMP_NUM_THREADS");
  if (setting != nullptr && std::strtol(setting, nullptr, 10) > 0) return omp_get_max_threads();
  // OpenMP knows the affinity mask from before it bound any thread, but not the quota.
  static const int quota = cpu_quota().value_or(INT_MAX);
  return std::min({omp_get_max_threads(), omp_get_num_procs(), quota});
}

}  // namespace

int thread_count(int wanted) {
  if (wanted == 1) return 1;
  return std::min(wanted > 0 ? wanted : default_thread_count(),
                  kMostThreadsPerCore * omp_get_num_procs());
}

void parallel_for(std::uint64_t count, int threads,
                  const std::function<void(std::uint64_t)>& task) {
  std::atomic<std::uint64_t> first_failed = count;
  std::exception_ptr failure;
  std::mutex mutex;
  const auto team =
      static_cast<int>(count > 1 ? std::min<std::uint64_t>(count, thread_count(threads)) : 1);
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

int on_each_thread(int threads, const std::function<void(bool is_caller)>& work) {
  int team = thread_count(threads);
#pragma omp parallel num_threads(team)
  {
    const bool is_caller = omp_get_thread_num() == 0;
    if (is_caller) team = omp_get_num_threads();
    work(is_caller);
  }
  return team;
}

}  // namespace quantmill
