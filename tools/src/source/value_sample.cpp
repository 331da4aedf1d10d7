#include "source/value_sample.h"

#include <algorithm>
#include <array>

#include "quantmill/quant/codec.h"

namespace quantmill {

void read_finite_values(SourceReader& reader, const TensorSource& source, std::uint64_t first,
                        std::span<float> values) {
  reader.read_values(source, first, values);
  if (!all_finite(DType::F32, std::as_bytes(values))) {
    throw Error(ErrorCode::kNotFinite, source.place() + ": a value is NaN or infinite");
  }
}

void sample_values(const TensorSource& source, std::uint64_t count,
                   const std::function<bool(std::span<const float>)>& use) {
  constexpr std::uint64_t kRunValues = 256;
  SourceReader reader;
  std::array<float, kRunValues> buffer{};
  const std::uint64_t total = source.shape().elements();
  const std::uint64_t runs = (total + kRunValues - 1) / kRunValues;
  // An odd step does not keep meeting the same columns where rows are powers of two long.
  const std::uint64_t step = (runs + count - 1) / count | 1;
  for (std::uint64_t first = 0; first < total; first += step * kRunValues) {
    const std::span values = std::span(buffer).first(std::min(kRunValues, total - first));
    reader.read_values(source, first, values);
    if (!use(values)) return;
  }
}

}  // namespace quantmill
