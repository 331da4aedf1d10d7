// The benchmark program. Each of the other source files registers its own rows.
#include <benchmark/benchmark.h>

BENCHMARK_MAIN();
