// Importance matrices in both formats.
#include "quantmill/tools/importance/imatrix.h"

#include <cmath>

#include "fuzz.h"
#include "quantmill/tensor/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace quantmill;
  Imatrix imatrix;
  try {
    imatrix = Imatrix::from_bytes(fuzz::copy_of(fuzz::text_of(data, size)));
  } catch (const Error&) {
    return 0;
  }
  fuzz::expect(!imatrix.entries.empty(), "an imatrix has entries");
  for (const auto& [name, entry] : imatrix.entries) {
    const std::uint64_t first = entry->size() / 3;
    std::vector<float> weights(entry->size() - first);
    entry->read(first, weights);
    for (const float weight : weights) {
      fuzz::expect(std::isfinite(weight) && weight >= 0, "weights are finite and not negative");
    }
  }
  return 0;
}
