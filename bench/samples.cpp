#include "samples.h"

#include <cstdint>
#include <random>
#include <span>

#include "quantmill/gguf/model.h"
#include "quantmill/quant/codec.h"

namespace quantmill::bench {
namespace {

void append_values(const Tensor& tensor, std::vector<float>& values) {
  const std::size_t count = tensor.shape().elements();
  values.resize(values.size() + count);
  decode(tensor.type(), tensor.bytes().span(), std::span(values).last(count));
}

}  // namespace

const Matrix& synthetic_matrix() {
  static const Matrix kMatrix = [] {
    constexpr std::size_t kRows = 64;
    constexpr std::size_t kColumns = 4096;
    Matrix matrix{kColumns, std::vector<float>(kRows * kColumns), std::vector<float>(kColumns)};
    std::mt19937 random(1);
    std::student_t_distribution<float> weight(8);
    std::lognormal_distribution<float> importance(0, 1);
    for (float& value : matrix.values) value = weight(random);
    for (float& value : matrix.importance) value = importance(random);
    return matrix;
  }();
  return kMatrix;
}

std::vector<Matrix> sample_model(const std::filesystem::path& path) {
  constexpr std::uint64_t kSampledRows = 16;
  const Model model = Model::open(path);
  const Model imatrix = Model::open(std::filesystem::path(path).replace_extension(".imatrix.gguf"));
  std::vector<Matrix> sample;
  for (const NamedTensor& tensor : model.tensors()) {
    // Vectors and position embeddings are F32, and are never quantized.
    if (tensor.type() == DType::F32) continue;
    Matrix& matrix = sample.emplace_back();
    matrix.row_length = tensor.shape().row_length();
    for (std::uint64_t i = 0; i < kSampledRows; ++i) {
      append_values(tensor.rows(i * tensor.shape().rows() / kSampledRows, 1), matrix.values);
    }
    const NamedTensor* sums = imatrix.find(tensor.name() + ".in_sum2");
    if (sums == nullptr) continue;
    std::vector<float> tokens;
    append_values(imatrix.tensor(tensor.name() + ".counts"), tokens);
    append_values(sums->tensor(), matrix.importance);
    for (float& sum : matrix.importance) sum /= tokens.front();
  }
  return sample;
}

}  // namespace quantmill::bench
