// Quantized layers and adapters. An input is a quantization_config or an adapter_config.json on one
// line, and then a list of tensors, which a fuzzer changes more easily than a file's header.
#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "convert/lora/lora.h"
#include "convert/lora/peft.h"
#include "convert/lora/peft_on_gguf.h"
#include "convert/weights/layers.h"
#include "fuzz.h"
#include "quantmill/tools/source/source_reader.h"

namespace {

using namespace quantmill;

enum class WeightsUse : std::uint8_t { kDecode, kPeftOnFolder, kPeftOnGguf, kGguf };

/// A line is "NAME TYPE FIRST STEP DIM...". The tensor's bytes count from FIRST on, or if it is of
/// I32 or I64, its values do. Throws for a shape that the type cannot have.
std::vector<Safetensors::Entry> listed_tensors(std::string_view text) {
  std::map<std::string, Tensor> tensors;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line) && tensors.size() < 32;) {
    std::istringstream words(line);
    std::string name, type_word;
    unsigned next = 0, step = 0;
    words >> name >> type_word >> next >> step;
    std::vector<std::uint64_t> dims;
    for (std::uint64_t size = 0; words >> size;) dims.push_back(size % 256);
    const DType type = type_from_name(type_word).value_or(DType::F32);
    const Shape shape(dims);
    if (shape.elements() > 2048) continue;
    std::vector<std::byte> bytes(byte_size(type, shape));
    const std::size_t apart = type == DType::I32 || type == DType::I64 ? block_bytes(type) : 1;
    for (std::size_t i = 0; i < bytes.size(); i += apart, next += step) {
      bytes[i] = static_cast<std::byte>(next);
    }
    tensors[name] = {type, shape, Bytes(std::move(bytes))};
  }
  std::vector<Safetensors::Entry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor});
  return entries;
}

/// Reads a source whole and in part.
std::vector<float> checked_values(const TensorSource& source) {
  SourceReader reader;
  std::vector<float> whole(source.shape().elements());
  reader.read_values(source, 0, whole);
  std::vector<float> part(whole.size() / 2);
  reader.read_values(source, whole.size() / 3, part);
  fuzz::expect(
      std::equal(part.begin(), part.end(), whole.data() + whole.size() / 3,
                 [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }),
      "a value does not depend on how it is read");
  return whole;
}

void decode_listed_layers(std::string_view text) {
  const std::string_view config = text.substr(0, text.find('\n'));
  const QuantScheme scheme = parse_quant_scheme(Json::parse(std::string(config), "config"));
  const Weights weights = decode_layers(listed_tensors(text.substr(config.size())), scheme);
  for (const SourceTensor& tensor : weights.tensors) {
    const std::vector<float> values = checked_values(*tensor.values);
    for (const DType type : {DType::Q4_0, DType::Q4_1, DType::Q5_0, DType::Q5_1, DType::Q8_0}) {
      const SourcePtr blocks = tensor.values->repacked(type);
      fuzz::expect(!blocks || checked_values(*blocks) == values, "repacking loses nothing");
    }
  }
}

/// Tensors whose names have "lora" or "base_model" are the adapter's, and the others the model's.
void merge_listed_adapter(std::string_view text, WeightsUse way) {
  const std::string config(text.substr(0, text.find('\n')));
  Source source;
  source.metadata.set("general.architecture", "llama");
  source.metadata.set("general.type", "adapter");
  source.metadata.set("adapter.type", "lora");
  source.metadata.set("llama.block_count", 1U);
  source.metadata.set("llama.attention.head_count", 2U);
  std::vector<Safetensors::Entry> entries;
  std::vector<NamedTensor> named;
  for (const auto& [name, tensor] : listed_tensors(text.substr(config.size()))) {
    if (name.find("lora") == name.npos && name.find("base_model") == name.npos) {
      source.tensors.emplace_back(NamedTensor(name, tensor));
    } else {
      entries.push_back({name, tensor});
      named.emplace_back(name, tensor);
    }
  }
  if (way == WeightsUse::kGguf) {
    merge_gguf_adapter(source, Model(source.metadata, named), 1);
  } else if (const PeftAdapter adapter(Json::parse(config, "config"), entries, 1);
             way == WeightsUse::kPeftOnGguf) {
    merge_peft_into_gguf(source, {&adapter, 1});
  } else {
    Weights weights;
    weights.tensors = source.tensors;
    merge_peft(weights, {}, {&adapter, 1});
    source.tensors = weights.tensors;
  }
  for (const SourceTensor& tensor : source.tensors) checked_values(*tensor.values);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using enum WeightsUse;
  for (const WeightsUse use : {kDecode, kPeftOnFolder, kPeftOnGguf, kGguf}) {
    try {
      const std::string_view text = fuzz::text_of(data, size);
      use == kDecode ? decode_listed_layers(text) : merge_listed_adapter(text, use);
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
