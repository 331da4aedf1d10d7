// A stand-in for the importance of the output matrix, which imatrices seldom have.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

inline constexpr std::string_view kOutputNorm = "output_norm.weight";

/// The output matrix, or the embedding that serves as one, reads the last norm's result, so the
/// norm's gain and bias tell roughly how large each input is. Null if there is no such norm for
/// rows of this length, or it holds nothing of use.
std::shared_ptr<const Importance> importance_from_output_norm(std::span<const SourceTensor> tensors,
                                                              std::uint64_t row_length);

}  // namespace quantmill
