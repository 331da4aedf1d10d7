#include "importance/keys/model_record.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include "model/keys.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/source/source_reader.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

constexpr std::string_view kRecordedNameKey = "quantmill.model.name";
constexpr std::string_view kRecordedTensorsKey = "quantmill.model.tensors";
constexpr std::string_view kRecordedValuesKey = "quantmill.model.values";

constexpr std::size_t kRecordedMatrices = 9;
constexpr std::size_t kRecordedValues = 256;
/// Unrelated runs of that length have a cosine within about 0.2 of zero. One bit for each value,
/// the coarsest rounding, leaves 0.8.
constexpr double kLeastCosineOfSameModel = 0.5;

bool can_be_recorded(const SourceTensor& tensor) {
  const DType type = tensor.values->type();
  return tensor.shape().elements() >= 2 * kRecordedValues &&
         (type_info(type).kind == TypeKind::kFloat || type_info(type).kind == TypeKind::kWeights);
}

std::vector<float> middle_run_of(const SourceTensor& tensor) {
  std::vector<float> values(kRecordedValues);
  const Shape& shape = tensor.shape();
  SourceReader().read_values(*tensor.values, shape.rows() / 2 * shape.row_length(), values);
  return values;
}

/// NaN if either run is all zeros or not finite, and so tells nothing.
double cosine_of_runs(std::span<const float> a, std::span<const float> b) {
  double both = 0;
  double first = 0;
  double second = 0;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    both += double{a[i]} * b[i];
    first += double{a[i]} * a[i];
    second += double{b[i]} * b[i];
  }
  return both / std::sqrt(first * second);
}

}  // namespace

ModelRecord record_model(const Source& source) {
  const std::string architecture = architecture_of(source.metadata);
  std::vector<const SourceTensor*> matrices;
  for (const SourceTensor& tensor : source.tensors) {
    if (layer_of(tensor.name) && can_be_recorded(tensor) &&
        why_not_quantized(tensor.name, tensor.shape(), architecture).empty()) {
      matrices.push_back(&tensor);
    }
  }
  std::ranges::sort(matrices, {}, &SourceTensor::name);
  const Value* name = source.metadata.find("general.name");
  ModelRecord record{name != nullptr && name->type() == ValueType::kString ? name->as<std::string>()
                                                                           : ""};
  const std::size_t count = std::min(matrices.size(), kRecordedMatrices);
  for (std::size_t i = 0; i < count; ++i) {
    const SourceTensor& tensor = *matrices[i * matrices.size() / count];
    record.samples.emplace(tensor.name, middle_run_of(tensor));
  }
  return record;
}

void write_model_record(const ModelRecord& record, Metadata& keys) {
  if (record.samples.empty()) return;
  std::vector<std::string> names;
  std::vector<float> values;
  for (const auto& [name, sample] : record.samples) {
    names.push_back(name);
    values.insert(values.end(), sample.begin(), sample.end());
  }
  keys.set(kRecordedNameKey, record.name);
  keys.set(kRecordedTensorsKey, Value::array(names));
  keys.set(kRecordedValuesKey, Value::array(values));
}

ModelRecord read_model_record(const Metadata& keys) {
  const Value* names = keys.find(kRecordedTensorsKey);
  if (names == nullptr) return {};
  const auto values = keys.at(kRecordedValuesKey).to_vector<float>();
  if (values.size() != names->size() * kRecordedValues) {
    throw Error(ErrorCode::kMalformed, fmt::format("{} must have {} values for each tensor",
                                                   kRecordedValuesKey, kRecordedValues));
  }
  ModelRecord record{keys.get<std::string>(kRecordedNameKey).value_or("")};
  for (std::size_t i = 0; i < names->size(); ++i) {
    const std::span run = std::span(values).subspan(i * kRecordedValues, kRecordedValues);
    record.samples.emplace(names->string_at(i), std::vector(run.begin(), run.end()));
  }
  return record;
}

bool are_of_other_models(const ModelRecord& a, const ModelRecord& b) {
  std::size_t alike = 0;
  std::size_t unlike = 0;
  for (const auto& [name, sample] : a.samples) {
    const auto other = b.samples.find(name);
    if (other == b.samples.end()) continue;
    const double cosine = cosine_of_runs(sample, other->second);
    if (std::isfinite(cosine)) ++(cosine >= kLeastCosineOfSameModel ? alike : unlike);
  }
  return unlike > alike;
}

bool are_of_other_models(const ModelRecord& record, const Source& source) {
  ModelRecord own;
  for (const SourceTensor& tensor : source.tensors) {
    if (record.samples.contains(tensor.name) && can_be_recorded(tensor))
      own.samples.emplace(tensor.name, middle_run_of(tensor));
  }
  return are_of_other_models(record, own);
}

std::string recorded_name(const ModelRecord& record) {
  return record.name.empty() ? "a model without a name" : fmt::format("\"{}\"", record.name);
}

std::optional<std::uint32_t> last_main_layer(const Imatrix& imatrix) {
  std::set<std::uint32_t> layers;
  std::uint32_t first_prediction = UINT32_MAX;
  for (const auto& [name, entry] : imatrix.entries) {
    const std::optional<std::uint32_t> layer = layer_of(name);
    if (!layer) continue;
    layers.insert(*layer);
    if (contains(name, ".nextn.")) first_prediction = std::min(first_prediction, *layer);
  }
  layers.erase(layers.lower_bound(first_prediction), layers.end());
  return layers.empty() ? std::nullopt : std::optional(*layers.rbegin());
}

}  // namespace quantmill
