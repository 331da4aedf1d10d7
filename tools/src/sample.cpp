#include "sample.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "piece_encoder.h"

namespace quantmill {

void sample_values(const PlannedTensor& tensor, std::uint64_t count,
                   const std::function<void(std::span<const float>)>& use) {
  constexpr std::uint64_t kRunValues = 256;
  const Job job{.source = &tensor.source,
                .scale = tensor.scale ? &*tensor.scale : nullptr,
                .encodings = {{.type = DType::F32}},
                .tile_values = kRunValues};
  const Encoding* floats = job.encodings.data();
  const Plan plan;
  PieceEncoder encoder(plan);
  std::array<float, kRunValues> values{};

  const std::uint64_t total = tensor.shape().elements();
  const std::uint64_t runs = (total + kRunValues - 1) / kRunValues;
  // An odd step does not keep meeting the same columns where rows are powers of two long.
  const std::uint64_t step = (runs + count - 1) / count | 1;
  for (std::uint64_t first = 0; first < total; first += step * kRunValues) {
    const std::uint64_t size = std::min(kRunValues, total - first);
    encoder.make({&job, 0, first, size}, {&floats, 1});
    std::memcpy(values.data(), encoder.bytes(0).data(), size * sizeof(float));
    use(std::span(values).first(size));
  }
}

}  // namespace quantmill
