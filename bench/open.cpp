// Opening a model and closing it again, for each file that QUANTMILL_OPEN_FILES lists (with colons
// between them). The rows are open/FILE/quantmill and open/FILE/ggml; open/FILE/indexed also looks
// up a string of every array, after which quantmill can do all that ggml can.
#include <benchmark/benchmark.h>
#include <gguf.h>
#include <malloc.h>

#include <cmath>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "quantmill/gguf/model.h"

namespace quantmill {
namespace {

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

/// How much of a mapping this process has touched, as the kernel counts it.
double resident_bytes(const Mapping& mapping) {
  std::ostringstream start;
  start << std::hex << reinterpret_cast<std::uintptr_t>(mapping.span().data()) << '-';
  std::ifstream regions("/proc/self/smaps");
  std::string word;
  while (regions >> word && !word.starts_with(start.str())) continue;
  while (regions >> word && word != "Rss:") continue;
  double kibibytes = 0;
  return regions >> kibibytes ? kibibytes * 1024 : NAN;
}

void open_with_quantmill(benchmark::State& state, const std::string& path, bool index) {
  for ([[maybe_unused]] auto iteration : state) {
    const Model model = Model::open(path);
    for (const auto& [key, value] : model.metadata()) {
      if (index && value.type_name() == "string[]" && value.size() > 0) {
        benchmark::DoNotOptimize(value.string_at(value.size() - 1));
      }
    }
    benchmark::DoNotOptimize(model.tensors().size());
  }
  if (index) return;
  const double before = heap_bytes();
  const Model model = Model::open(path);
  state.counters["heap_bytes"] = heap_bytes() - before;
  state.counters["resident_bytes"] = resident_bytes(*model.mappings().front());
}

void open_with_ggml(benchmark::State& state, const std::string& path) {
  const auto open = [&] {
    return gguf_init_from_file(path.c_str(), {.no_alloc = true, .ctx = nullptr});
  };
  for ([[maybe_unused]] auto iteration : state) {
    gguf_context* context = open();
    if (context == nullptr) return state.SkipWithError("ggml refuses the file");
    gguf_free(context);
  }
  const double before = heap_bytes();
  gguf_context* context = open();
  state.counters["heap_bytes"] = heap_bytes() - before;
  gguf_free(context);
}

[[maybe_unused]] const bool kOpenRowsRegistered = [] {
  const char* list = std::getenv("QUANTMILL_OPEN_FILES");
  std::istringstream paths(list != nullptr ? list : "");
  for (std::string path; std::getline(paths, path, ':');) {
    const std::string row = "open/" + std::filesystem::path(path).stem().string();
    benchmark::RegisterBenchmark((row + "/ggml").c_str(), open_with_ggml, path);
    benchmark::RegisterBenchmark((row + "/quantmill").c_str(), open_with_quantmill, path, false);
    benchmark::RegisterBenchmark((row + "/indexed").c_str(), open_with_quantmill, path, true);
  }
  return true;
}();

}  // namespace
}  // namespace quantmill
