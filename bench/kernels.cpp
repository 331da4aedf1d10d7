// The encoders and decoders on one thread. Rows are named
// WORK/TYPE/CONTENDER[/importance][/EFFORT]:
//
//   setup    the first block of a type in this process, with whatever tables that builds
//   encode   the synthetic matrix, with the error beside the speed
//   decode   one row at a time, into a buffer that stays in cache; decode/F32/memset is the limit
//   stream   decoding into 1 GiB; so is stream/F32/memset
//   NAME     like encode, on rows of each NAME.gguf in the colon-separated QUANTMILL_BENCH_MODELS
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <functional>
#include <sstream>

#include "contenders.h"
#include "quantmill/quant/distortion.h"
#include "quantmill/tensor/shape.h"
#include "samples.h"

namespace quantmill::bench {
namespace {

constexpr double kSecondsPerRow = 0.1;
constexpr std::size_t kStreamValues = std::size_t{1} << 28;

/// Zeroed floats that start on a cache line, as a runner's buffers do.
class AlignedFloats {
 public:
  explicit AlignedFloats(std::size_t count) : lines_(count / kLineValues) {}
  std::span<float> span() { return {lines_.front().values, lines_.size() * kLineValues}; }

 private:
  static constexpr std::size_t kLineValues = 16;
  struct alignas(64) Line {
    float values[kLineValues];
  };
  std::vector<Line> lines_;
};

struct EncodeCase {
  DType type;
  Contender* contender;
  bool with_importance = false;
  Effort effort = Effort::kNormal;
};

void report_rate(benchmark::State& state, std::size_t values) {
  state.counters["values_per_second"] = {static_cast<double>(values),
                                         benchmark::Counter::kIsIterationInvariantRate};
}

/// The first contender that decodes this type, so the peer wherever it can.
Contender& judge_of(DType type) {
  Contender& judge = **std::find_if(contenders().begin(), contenders().end(),
                                    [&](const auto& each) { return each->can_decode(type); });
  judge.select(type);
  return judge;
}

void encode_first_block(const EncodeCase& test) {
  const std::size_t count = block_values(test.type);
  std::vector<std::byte> block(block_bytes(test.type));
  test.contender->select(test.type);
  test.contender->encode(std::span(synthetic_matrix().values).first(count), count, block,
                         {std::span(synthetic_matrix().importance).first(count)});
}

void time_setup(benchmark::State& state, const EncodeCase& test) {
  synthetic_matrix();
  for ([[maybe_unused]] auto _ : state) encode_first_block(test);
}

/// The error is the root mean square of the matrices' relative errors.
void time_encoding(benchmark::State& state, const EncodeCase& test,
                   std::span<const Matrix> sample) {
  struct Job {
    const Matrix* matrix;
    EncodeOptions options;
    std::vector<std::byte> blocks;
  };
  std::vector<Job> jobs;
  std::size_t values = 0;
  for (const Matrix& matrix : sample) {
    if (matrix.row_length % block_values(test.type) != 0) continue;
    if (test.with_importance && matrix.importance.empty()) continue;
    EncodeOptions options{.effort = test.effort};
    if (test.with_importance) options.importance = matrix.importance;
    jobs.push_back(
        {&matrix, options, std::vector<std::byte>(byte_size(test.type, matrix.values.size()))});
    values += matrix.values.size();
  }

  encode_first_block(test);
  for ([[maybe_unused]] auto _ : state) {
    for (Job& job : jobs) {
      test.contender->encode(job.matrix->values, job.matrix->row_length, job.blocks, job.options);
    }
  }

  const Contender& judge = judge_of(test.type);
  double squares = 0;
  for (const Job& job : jobs) {
    std::vector<float> decoded(job.matrix->values.size());
    judge.decode(job.blocks, decoded);
    Distortion distortion;
    distortion.add(job.matrix->values, decoded, job.options.importance);
    squares += distortion.relative_error() * distortion.relative_error();
  }
  report_rate(state, values);
  state.counters["error"] = std::sqrt(squares / static_cast<double>(jobs.size()));
}

/// The blocks of `count` values, which repeat the synthetic matrix.
std::vector<std::byte> synthetic_blocks(DType type, std::size_t count) {
  const Matrix& matrix = synthetic_matrix();
  std::vector<std::byte> blocks(byte_size(type, count));
  const std::size_t period = byte_size(type, matrix.values.size());
  Contender& fastest = *contenders().back();
  fastest.select(type);
  fastest.encode(matrix.values, matrix.row_length, std::span(blocks).first(period), {});
  for (std::size_t at = period; at < blocks.size(); at += period) {
    std::memcpy(&blocks[at], blocks.data(), period);
  }
  return blocks;
}

void time_decoding(benchmark::State& state, DType type, Contender& contender, std::size_t count,
                   std::span<float> target) {
  const std::vector<std::byte> blocks = synthetic_blocks(type, count);
  const std::size_t step = byte_size(type, target.size());
  contender.select(type);
  for ([[maybe_unused]] auto _ : state) {
    for (std::size_t at = 0; at < blocks.size(); at += step) {
      contender.decode(std::span(blocks).subspan(at, step), target);
      benchmark::DoNotOptimize(target.data());
      benchmark::ClobberMemory();
    }
  }
  report_rate(state, count);
}

/// Made on first use, with every page in place.
std::span<float> stream_target() {
  static AlignedFloats target(kStreamValues);
  return target.span();
}

void time_memset(benchmark::State& state, std::span<float> target) {
  for ([[maybe_unused]] auto _ : state) {
    // Some processors have a shortcut for zeros, which no decoder could take.
    std::memset(target.data(), 0x3c, target.size_bytes());
    benchmark::DoNotOptimize(target.data());
    benchmark::ClobberMemory();
  }
  report_rate(state, target.size());
}

benchmark::internal::Benchmark* add_row(const std::string& name,
                                        const std::function<void(benchmark::State&)>& body) {
  const auto guarded = [body](benchmark::State& state) {
    try {
      body(state);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
    }
  };
  return benchmark::RegisterBenchmark(name.c_str(), guarded)->Unit(benchmark::kMicrosecond);
}

std::string row_name(std::string_view work, const EncodeCase& test) {
  return fmt::format(
      "{}/{}/{}{}{}", work, type_name(test.type), test.contender->name,
      test.with_importance ? "/importance" : "",
      test.effort == Effort::kNormal ? "" : fmt::format("/{}", effort_name(test.effort)));
}

/// Each contender with each block type and narrow float.
std::vector<EncodeCase> all_pairs() {
  std::vector<EncodeCase> pairs;
  for (const TypeInfo& info : kGgufTypes) {
    const bool narrow_float = info.kind == TypeKind::kFloat && info.block_bytes < sizeof(float);
    if (!is_quantized(info.type) && !narrow_float) continue;
    for (const auto& contender : contenders()) pairs.push_back({info.type, contender.get()});
  }
  return pairs;
}

std::vector<EncodeCase> encode_cases() {
  std::vector<EncodeCase> cases;
  for (EncodeCase test : all_pairs()) {
    if (test.contender->can_encode(test.type, false)) cases.push_back(test);
    if (type_info(test.type).kind != TypeKind::kWeights) continue;
    test.with_importance = true;
    if (test.contender->can_encode(test.type, true)) cases.push_back(test);
    if (test.contender != contenders().back().get()) continue;
    for (Effort effort : {Effort::kFast, Effort::kBest}) {
      test.effort = effort;
      cases.push_back(test);
    }
  }
  return cases;
}

void add_synthetic_rows() {
  for (const EncodeCase& test : all_pairs()) {
    if (!test.contender->can_encode(test.type, true)) continue;
    add_row(row_name("setup", test), [test](benchmark::State& state) { time_setup(state, test); })
        ->Iterations(1)
        ->Repetitions(1);
  }
  for (const EncodeCase& test : encode_cases()) {
    add_row(row_name("encode", test), [test](benchmark::State& state) {
      time_encoding(state, test, {&synthetic_matrix(), 1});
    })->MinTime(kSecondsPerRow);
  }
  for (const EncodeCase& test : all_pairs()) {
    if (!test.contender->can_decode(test.type)) continue;
    add_row(row_name("decode", test), [test](benchmark::State& state) {
      AlignedFloats row(synthetic_matrix().row_length);
      time_decoding(state, test.type, *test.contender, synthetic_matrix().values.size(),
                    row.span());
    })->MinTime(kSecondsPerRow);
  }
  add_row("decode/F32/memset", [](benchmark::State& state) {
    AlignedFloats row(synthetic_matrix().row_length);
    time_memset(state, row.span());
  })->MinTime(kSecondsPerRow);
  add_row("stream/F32/memset", [](benchmark::State& state) {
    time_memset(state, stream_target());
  })->Iterations(3);
  for (const EncodeCase& test : all_pairs()) {
    if (test.contender->is_peer) continue;
    add_row(row_name("stream", test), [test](benchmark::State& state) {
      time_decoding(state, test.type, *test.contender, kStreamValues, stream_target());
    })->Iterations(3);
  }
}

void add_model_rows(const std::filesystem::path& path) {
  const auto sample = std::make_shared<std::vector<Matrix>>();
  for (const EncodeCase& test : encode_cases()) {
    if (type_info(test.type).kind != TypeKind::kWeights) continue;
    add_row(row_name(path.stem().string(), test), [=](benchmark::State& state) {
      if (sample->empty()) *sample = sample_model(path);
      time_encoding(state, test, *sample);
    })->Iterations(1);
  }
}

[[maybe_unused]] const bool kKernelRowsAdded = [] {
  add_synthetic_rows();
  if (const char* models = std::getenv("QUANTMILL_BENCH_MODELS")) {
    std::istringstream paths(models);
    for (std::string path; std::getline(paths, path, ':');) add_model_rows(path);
  }
  return true;
}();

}  // namespace
}  // namespace quantmill::bench
