// A config.json through its family's table. Its field "shapes" stands in for the tensors.
#include <set>
#include <string>
#include <vector>

#include "convert/families/families.h"
#include "convert/mapping/mapping.h"
#include "fuzz.h"

namespace quantmill::fuzz {
namespace {

class UnreadSource : public TensorSource {
 public:
  explicit UnreadSource(const Shape& shape) : TensorSource(DType::BF16, shape) {}

  void read(std::uint64_t, std::span<std::byte>, SourceReader&) const override {
    expect(false, "mapping reads no weights");
  }
  void add_to(Fingerprinter&) const override {}
  std::string place() const override { return "a tensor"; }
};

void map_config(std::string_view text) {
  const Json config = Json::parse(std::string(text), "config.json");
  const family::Family* found = family::family_of(config);
  if (found == nullptr) return;
  std::vector<SourceTensor> tensors;
  config["shapes"].for_each_member([&](std::string_view name, const Json& dims) {
    tensors.emplace_back(std::string(name),
                         std::make_shared<UnreadSource>(Shape(dims.to_vector<std::uint64_t>())));
  });
  const Source source = map_model(*found, config, tensors, "model", {}, true);
  std::set<std::string> names;
  for (const SourceTensor& tensor : source.tensors) {
    expect(names.insert(tensor.name).second, "the tensors' names differ");
    expect(tensor.shape().elements() > 0, "no tensor is empty");
  }
  expect(names.contains("token_embd.weight"), "a model has an embedding");
}

}  // namespace
}  // namespace quantmill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    quantmill::fuzz::map_config(quantmill::fuzz::text_of(data, size));
  } catch (const quantmill::Error&) {
    return 0;
  }
  return 0;
}
