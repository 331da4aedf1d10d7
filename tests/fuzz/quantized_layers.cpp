// A quantization_config on one line, and then a list of tensors.
#include "convert/weights/layers.h"
#include "tensor_list.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace quantmill;
  const std::string_view text = fuzz::text_of(data, size);
  const std::string_view config = text.substr(0, text.find('\n'));
  try {
    const QuantScheme scheme = parse_quant_scheme(Json::parse(std::string(config), "config"));
    const Weights weights = decode_layers(fuzz::listed_tensors(text.substr(config.size())), scheme);
    for (const SourceTensor& tensor : weights.tensors) {
      const std::vector<float> values = fuzz::checked_values(*tensor.values);
      for (const DType type : {DType::Q4_0, DType::Q4_1, DType::Q5_0, DType::Q5_1, DType::Q8_0}) {
        const SourcePtr blocks = tensor.values->repacked(type);
        fuzz::expect(!blocks || fuzz::checked_values(*blocks) == values, "repacking loses nothing");
      }
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
