#include "quantmill/quant/isa.h"

#include <fmt/ranges.h>

#include <atomic>
#include <cstdlib>

#include "kernel_set.h"
#include "quantmill/os/cpu_features.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {

namespace baseline {
extern const KernelSet kKernels;
}
namespace avx2 {
extern const KernelSet kKernels;
}
namespace avx512 {
extern const KernelSet kKernels;
}
namespace neon {
extern const KernelSet kKernels;
}
namespace neon_dot {
extern const KernelSet kKernels;
}

namespace {

struct Target {
  std::string_view name;
  const KernelSet* kernels;
  bool (*is_supported)();
};

#if defined(__x86_64__)
// __builtin_cpu_supports also checks that the system saves the wider registers. Every CPU with AVX2
// and FMA has F16C.
bool has_avx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
}

bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}
#endif

constexpr Target kTargets[] = {
    {"baseline", &baseline::kKernels, [] { return true; }},
#if defined(__x86_64__)
    {"avx2", &avx2::kKernels, has_avx2},
    {"avx512", &avx512::kKernels, has_avx512},
#else
    {"neon", &neon::kKernels, [] { return true; }},
    {"neon_dot", &neon_dot::kKernels, [] { return has_arm_dot_product(); }},
#endif
};

std::atomic<const Target*> selected_target = nullptr;

const Target& find_target(std::string_view name) {
  for (const Target& target : kTargets) {
    if (equal_ignoring_case(target.name, name) && target.is_supported()) return target;
  }
  throw Error(ErrorCode::kUnsupported,
              fmt::format("the kernel set \"{}\" is not available on this machine, which has {}",
                          name, fmt::join(available_isas(), ", ")));
}

const Target& default_target() {
  const char* forced = std::getenv("QUANTMILL_ISA");
  if (forced != nullptr && *forced != '\0') {
    try {
      return find_target(forced);
    } catch (const Error& error) {
      throw error.within("QUANTMILL_ISA");
    }
  }
  const Target* fastest = kTargets;
  for (const Target& target : kTargets) {
    if (target.is_supported()) fastest = &target;
  }
  return *fastest;
}

const Target& active_target() {
  if (const Target* selected = selected_target.load(std::memory_order_relaxed)) return *selected;
  static const Target& fallback = default_target();
  return fallback;
}

}  // namespace

std::vector<std::string_view> available_isas() {
  std::vector<std::string_view> names;
  for (const Target& target : kTargets) {
    if (target.is_supported()) names.push_back(target.name);
  }
  return names;
}

std::string_view active_isa() { return active_target().name; }

void select_isa(std::string_view name) { selected_target = &find_target(name); }

const KernelSet& active_kernels() { return *active_target().kernels; }

const KernelSet& active_product_kernels() {
  const KernelSet& kernels = active_kernels();
#if defined(__x86_64__)
  if (&kernels == &avx512::kKernels && !__builtin_cpu_supports("avx512vnni")) return avx2::kKernels;
#endif
  return kernels;
}

}  // namespace quantmill
