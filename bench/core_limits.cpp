#include "core_limits.h"

#include <benchmark/benchmark.h>

#include <cstdint>
#include <cstring>

#include "quantmill/os/cpu_features.h"

namespace quantmill::bench {
namespace {

constexpr int kLoopTurns = 100000;
constexpr double kLoopSums = 12.0 * kLoopTurns;

/// Runs the instructions once for each of twelve sums, whose register is \n.
#define QUANTMILL_EACH_SUM(instructions, ...)                                                    \
  for (int turn = 0; turn < kLoopTurns; ++turn) {                                                \
    asm volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions "\n.endr" : : : __VA_ARGS__); \
  }

#if defined(__x86_64__)
#define QUANTMILL_VECTORS                                                                  \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", \
      "xmm11", "xmm12"

double products_in_shorts() {
  QUANTMILL_EACH_SUM("vpmaddubsw %%ymm14, %%ymm15, %%ymm12; vpaddw %%ymm12, %%ymm\\n, %%ymm\\n",
                     QUANTMILL_VECTORS)
  asm volatile("vzeroupper");
  return 32 * kLoopSums;
}

double products_in_words() {
  QUANTMILL_EACH_SUM(
      "vpmaddubsw %%ymm14, %%ymm15, %%ymm12; vpmaddwd %%ymm13, %%ymm12, %%ymm12;"
      "vpaddd %%ymm12, %%ymm\\n, %%ymm\\n",
      QUANTMILL_VECTORS)
  asm volatile("vzeroupper");
  return 32 * kLoopSums;
}

double products_with_vnni() {
  QUANTMILL_EACH_SUM("vpdpbusd %%zmm14, %%zmm15, %%zmm\\n", QUANTMILL_VECTORS)
  asm volatile("vzeroupper");
  return 64 * kLoopSums;
}
#else
double products_with_dot() {
  QUANTMILL_EACH_SUM(".arch_extension dotprod\nsdot v\\n\\().4s, v14.16b, v15.16b", "v0", "v1",
                     "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11")
  return 16 * kLoopSums;
}
#endif

}  // namespace

double read_memory(std::span<const std::byte> memory, int runs) {
  constexpr std::size_t kLine = 64;
  const std::size_t run_bytes = memory.size() / runs / kLine * kLine;
  std::uint64_t seen = 0;
  for (std::size_t at = 0; at < run_bytes; at += kLine) {
    for (int run = 0; run < runs; ++run) {
      std::uint64_t word = 0;
      std::memcpy(&word, &memory[run * run_bytes + at], sizeof word);
      seen |= word;
    }
  }
  benchmark::DoNotOptimize(seen);
  return static_cast<double>(run_bytes) * runs;
}

std::vector<ByteLoop> byte_loops() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512vnni")) return {{32, products_with_vnni}};
  if (__builtin_cpu_supports("avx2")) return {{16, products_in_shorts}, {32, products_in_words}};
#else
  if (has_arm_dot_product()) return {{32, products_with_dot}};
#endif
  return {};
}

}  // namespace quantmill::bench
