#include "quantmill/tools/importance/stand_in.h"

#include <algorithm>
#include <map>
#include <vector>

#include "model/keys.h"
#include "quantmill/tools/model/roles.h"

namespace quantmill {

Imatrix stand_in_imatrix(const Source& source) {
  const std::string architecture = architecture_of(source.metadata);
  const bool has_output = std::ranges::any_of(source.tensors, [](const SourceTensor& tensor) {
    return role_of(tensor.name) == Role::kOutput;
  });
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::shared_ptr<const Importance>> by_shape;
  Imatrix imatrix;
  for (const SourceTensor& tensor : source.tensors) {
    const Shape& shape = tensor.shape();
    if (shape.elements() == 0 || (has_output && role_of(tensor.name) == Role::kEmbedding) ||
        !why_not_quantized(tensor.name, shape, architecture).empty()) {
      continue;
    }
    auto& entry = by_shape[{shape.matrices(), shape.row_length()}];
    if (!entry) {
      const std::vector ones(shape.matrices() * shape.row_length(), 1.0F);
      entry = std::make_shared<Importance>(
          Importance{.sums = Bytes::copy_of(std::as_bytes(std::span(ones))),
                     .counts = std::vector(shape.matrices(), 1.0F),
                     .known = true});
    }
    imatrix.entries.emplace(tensor.name, entry);
  }
  return imatrix;
}

}  // namespace quantmill
