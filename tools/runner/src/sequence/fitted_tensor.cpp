#include "sequence/fitted_tensor.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "importance/encoder_weights.h"
#include "model/sibling_scale.h"
#include "quantmill/quant/distortion.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

constexpr std::size_t kRowsFittedAtOnce = 128;

bool is_held_almost_exactly(const PlannedTensor& tensor) {
  const Shape& shape = tensor.shape();
  const std::uint64_t rows = std::min<std::uint64_t>(shape.rows(), 16);
  std::vector<float> values(rows * shape.row_length());
  SourceReader().read_values(*tensor.source.values, (shape.rows() - rows) / 2 * shape.row_length(),
                             values);
  std::vector<std::byte> blocks(byte_size(tensor.type, values.size()));
  std::vector<float> rounded(values.size());
  try {
    encode(tensor.type, values, shape.row_length(), blocks);
  } catch (const Error& error) {
    throw error.within(tensor.source.values->place());
  }
  decode(tensor.type, blocks, rounded);
  Distortion distortion;
  distortion.add(values, rounded);
  // Ordinary weights lose at least sixty times as much.
  return distortion.squared_error <
         distortion.squared_signal * std::exp2(-2 * bits_per_value(tensor.type) - 6);
}

}  // namespace

bool gains_by_fitting(const PlannedTensor& tensor, const Model& model) {
  const NamedTensor* own = model.find(tensor.source.name);
  const std::optional<std::string> sibling = sibling_scale_name(tensor.source.name);
  return own != nullptr && own->shape() == tensor.shape() && !tensor.is_copy() &&
         takes_feedback(tensor.type) && tensor.importance && !tensor.importance->guessed &&
         !(sibling && model.find(*sibling)) && !is_held_almost_exactly(tensor);
}

Tensor encode_round(const PlannedTensor& tensor, const Round& round, const Correction& correction,
                    Effort effort, int threads) {
  const std::size_t columns = tensor.shape().row_length();
  const std::size_t height = tensor.shape().rows() / tensor.shape().matrices();
  const std::size_t tiles = (height + kRowsFittedAtOnce - 1) / kRowsFittedAtOnce;
  const Shape shape = {round.matrices.size() * height, columns};
  Bytes bytes = Bytes::allocate(byte_size(tensor.type, shape));
  const std::span blocks = bytes.writable();
  parallel_for(round.matrices.size() * tiles, threads, [&](std::size_t task) {
    const std::size_t place = task / tiles;
    const std::size_t top = task % tiles * kRowsFittedAtOnce;
    std::vector<float> rows(std::min(kRowsFittedAtOnce, height - top) * columns);
    SourceReader().read_values(*tensor.source.values,
                               ((round.first + place) * height + top) * columns, rows);
    correction.apply(place, top, columns, rows);
    std::vector<float> weights(columns);
    read_encoder_weights(round.importance, (round.first + place) * columns, weights);
    const std::optional<StoredFeedback>& stored = round.matrices[place].feedback;
    const HeldFeedback feedback = stored ? stored->populated() : HeldFeedback();
    try {
      encode(tensor.type, rows, columns,
             blocks.subspan(byte_size(tensor.type, (place * height + top) * columns),
                            byte_size(tensor.type, rows.size())),
             {weights, effort, stored ? &feedback : nullptr});
    } catch (const Error& error) {
      throw error.within(tensor.source.values->place());
    }
  });
  return {tensor.type, shape, std::move(bytes)};
}

}  // namespace quantmill
