// Matrix products on one thread, from floats to floats. Rows are named WORK/TYPE/CONTENDER:
//
//   times1      one input and 256 rows of 4,096 weights, which stay in cache
//   times64     64 inputs and 2,048 such rows; times512 likewise
//   timesfar    one input and 256 MiB of weights, which come from memory
//   limit       what the core can do at most: limit/read/N reads memory in N runs at once, and
//               limit/bytes/N multiplies bytes in registers into sums of N bits
//
// The contender "repacked" is ggml with its own copy of the weights. The error is the relative one
// against the decoded weights in doubles.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <random>

#include "core_limits.h"
#include "peer_product.h"
#include "quantmill/quant/convert.h"
#include "quantmill/quant/isa.h"
#include "quantmill/quant/multiply.h"
#include "samples.h"

namespace quantmill::bench {
namespace {

constexpr std::size_t kFarBytes = std::size_t{256} << 20;
constexpr double kSecondsPerProduct = 0.02;

struct ProductWork {
  const char* name;
  std::size_t rows;  ///< Zero for as many as fill kFarBytes.
  std::size_t inputs;
};

constexpr ProductWork kProductWorks[] = {
    {"times1", 256, 1}, {"timesfar", 0, 1}, {"times64", 2048, 64}, {"times512", 2048, 512}};

/// Room for any of the weights, in pages of the usual size, as those of a mapped file are.
std::span<std::byte> weight_room() {
  static std::vector<std::byte> room(kFarBytes + 64, std::byte{1});
  return std::span(room).subspan(-reinterpret_cast<std::uintptr_t>(room.data()) % 64, kFarBytes);
}

const Tensor& product_inputs() {
  static const Tensor kInputs = [] {
    Tensor inputs = Tensor::uninitialized(DType::F32, {512, synthetic_matrix().row_length});
    std::mt19937 random(2);
    std::student_t_distribution<float> input(8);
    for (float& value : inputs.writable_values<float>()) value = input(random);
    return inputs;
  }();
  return kInputs;
}

/// Over the first 16 inputs, and the rows of `sample`, which the weights begin with.
double product_error(const Tensor& sample, std::span<const float> outputs, std::size_t rows) {
  const Tensor decoded = convert(sample, DType::F32, {}, 1);
  const std::size_t length = sample.shape().row_length();
  double misses = 0;
  double squares = 0;
  for (std::size_t n = 0; n < std::min<std::size_t>(16, outputs.size() / rows); ++n) {
    const auto input = product_inputs().values<float>().subspan(n * length, length);
    for (std::size_t row = 0; row < sample.shape().rows(); ++row) {
      const double exact =
          std::inner_product(input.begin(), input.end(), &decoded.values<float>()[row * length],
                             0.0, std::plus(), std::multiplies<double>());
      misses += std::pow(outputs[n * rows + row] - exact, 2);
      squares += exact * exact;
    }
  }
  return std::sqrt(misses / squares);
}

/// The synthetic matrix in this type, repeated through the first `size` bytes of the room.
const Tensor& lay_out_weights(DType type, std::size_t size) {
  static Tensor sample;
  static std::size_t filled = 0;
  if (filled == 0 || sample.type() != type) {
    const Matrix& matrix = synthetic_matrix();
    const Shape shape{matrix.values.size() / matrix.row_length, matrix.row_length};
    sample = convert(Tensor::from_values(shape, matrix.values), type, {}, 1);
    filled = 0;
  }
  for (const std::size_t period = sample.bytes().size(); filled < size; filled += period) {
    std::memcpy(&weight_room()[filled], sample.bytes().data(),
                std::min(period, kFarBytes - filled));
  }
  return sample;
}

void time_product(benchmark::State& state, const ProductWork& work, DType type,
                  std::string_view contender) {
  const std::size_t length = synthetic_matrix().row_length;
  const std::size_t row_bytes = byte_size(type, length);
  const std::size_t rows = work.rows != 0 ? work.rows : kFarBytes / row_bytes / 64 * 64;
  const auto weights = weight_room().first(rows * row_bytes);
  select_isa(available_isas().back());
  const Tensor& sample = lay_out_weights(type, weights.size());
  const auto inputs = product_inputs().values<float>().first(work.inputs * length);
  Tensor result = Tensor::zeros(DType::F32, {work.inputs, rows});
  const std::span<float> outputs = result.writable_values<float>();
  std::ranges::fill(outputs, 1);

  if (contender == "ggml" || contender == "repacked") {
    PeerProduct peer(type, weights, length, inputs, outputs, contender == "repacked");
    for ([[maybe_unused]] auto _ : state) peer.run();
  } else {
    select_isa(contender);
    for ([[maybe_unused]] auto _ : state) multiply({type, weights, rows, length}, inputs, outputs);
  }
  const auto rate = benchmark::Counter::kIsIterationInvariantRate;
  state.counters["values_per_second"] = {static_cast<double>(rows * length * work.inputs), rate};
  state.counters["bytes_per_second"] = {static_cast<double>(weights.size()), rate};
  state.counters["error"] = product_error(sample, outputs, rows);
}

void add_limit_row(const std::string& name, const char* counter,
                   const std::function<double()>& work) {
  benchmark::RegisterBenchmark(name.c_str(), [=](benchmark::State& state) {
    weight_room();
    double done = 0;
    for ([[maybe_unused]] auto _ : state) done += work();
    state.counters[counter] = {done, benchmark::Counter::kIsRate};
  })->MinTime(5 * kSecondsPerProduct);
}

[[maybe_unused]] const bool kProductRowsAdded = [] {
  for (const int runs : {1, 4, 8}) {
    add_limit_row(fmt::format("limit/read/{}", runs), "bytes_per_second",
                  [=] { return read_memory(weight_room(), runs); });
  }
  for (const ByteLoop& loop : byte_loops()) {
    add_limit_row(fmt::format("limit/bytes/{}", loop.sum_bits), "values_per_second", loop.run);
  }
  for (const TypeInfo& info : kGgufTypes) {
    if (!can_multiply(info.type) || static_cast<int>(info.type) >= GGML_TYPE_COUNT) continue;
    std::vector<std::string_view> names = available_isas();
    names.insert(names.begin(), "ggml");
    if (PeerProduct::repacks(info.type)) names.emplace_back("repacked");
    for (const ProductWork& work : kProductWorks) {
      for (const std::string_view name : names) {
        auto* row = benchmark::RegisterBenchmark(
            fmt::format("{}/{}/{}", work.name, info.name, name).c_str(), time_product, work,
            info.type, name);
        row->Unit(benchmark::kMicrosecond);
        if (work.inputs == 512 || work.rows == 0) {
          row->Iterations(work.rows == 0 ? 2 : 1);
        } else {
          row->MinTime(kSecondsPerProduct);
        }
      }
    }
  }
  return true;
}();

}  // namespace
}  // namespace quantmill::bench
