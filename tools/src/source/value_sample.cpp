#include "source/value_sample.h"

#include <algorithm>
#include <cstring>

namespace quantmill {
namespace {

const Plan& finite_values_only() {
  static const Plan plan = [] {
    Plan empty;
    empty.require_finite = true;
    return empty;
  }();
  return plan;
}

}  // namespace

ValueReader::ValueReader(const PlannedTensor& tensor)
    : job_{.source = &tensor.source,
           .scale = tensor.scale ? &*tensor.scale : nullptr,
           .encodings = {{.type = DType::F32}}},
      encoder_(finite_values_only()) {}

std::span<const float> ValueReader::read(std::uint64_t first, std::uint64_t count) {
  const Encoding* floats = job_.encodings.data();
  job_.tile_values = count;
  encoder_.make({&job_, 0, first, count}, {&floats, 1});
  values_.resize(count);
  std::memcpy(values_.data(), encoder_.bytes(0).data(), count * sizeof(float));
  return values_;
}

void sample_values(const PlannedTensor& tensor, std::uint64_t count,
                   const std::function<void(std::span<const float>)>& use) {
  constexpr std::uint64_t kRunValues = 256;
  ValueReader reader(tensor);
  const std::uint64_t total = tensor.shape().elements();
  const std::uint64_t runs = (total + kRunValues - 1) / kRunValues;
  // An odd step does not keep meeting the same columns where rows are powers of two long.
  const std::uint64_t step = (runs + count - 1) / count | 1;
  for (std::uint64_t first = 0; first < total; first += step * kRunValues) {
    use(reader.read(first, std::min(kRunValues, total - first)));
  }
}

}  // namespace quantmill
