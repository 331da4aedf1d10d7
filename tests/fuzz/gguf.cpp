// The GGUF reader, on one file or a shard set. Whatever opens must be readable in full, and must
// come back the same after it is written.
#include <algorithm>
#include <optional>

#include "fuzz.h"
#include "quantmill/gguf/compatibility.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"

namespace quantmill::fuzz {
namespace {

constexpr std::string_view kShardBreak = "<shard>";

std::optional<Model> open_input(std::string_view input) {
  std::vector<Bytes> shards;
  for (std::size_t end = 0; (end = input.find(kShardBreak)) != input.npos;) {
    shards.push_back(copy_of(input.substr(0, end)));
    input.remove_prefix(end + kShardBreak.size());
  }
  shards.push_back(copy_of(input));
  try {
    return Model::from_shards(shards);
  } catch (const Error& error) {
    expect(printable(error.what()) == error.what(), "a refusal is safe to print");
    return std::nullopt;
  }
}

void check_value(const Value& value) {
  const std::string text = value.to_string(3, 5);
  expect(printable(text) == text, "a value's text is safe to print");
  if (value.type() != ValueType::kArray) return;
  std::vector<Value> items;
  for (std::size_t i = 0; i < value.size(); ++i) items.push_back(value[i]);
  expect(Value::array(value.item_type(), items) == value, "an array is made of its items");
  if (!items.empty()) check_value(items.back());
}

void check_round_trip(const Model& model) {
  std::vector<TensorSpec> specs;
  for (const NamedTensor& tensor : model.tensors()) {
    expect(model.find(tensor.name()) == &tensor, "a tensor is found by its name");
    specs.push_back({tensor.name(), tensor.type(), tensor.shape()});
  }
  const Metadata metadata = without_split_keys(model.metadata());
  const FileLayout layout = lay_out(metadata, specs);
  if (layout.file_bytes > 1 << 16) return;  // A large alignment.

  std::vector<std::byte> file(layout.file_bytes);
  std::ranges::copy(layout.header, file.data());
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const Tensor tensor = model.tensors()[i].tensor();
    std::ranges::copy(tensor.bytes().span(), file.data() + layout.offsets[i]);
  }
  const Model again = Model::from_bytes(Bytes(std::move(file)));
  expect(again.metadata() == metadata, "writing keeps the metadata");
  for (const NamedTensor& named : model.tensors()) {
    const Tensor before = named.tensor();
    const Tensor after = again.tensor(named.name());
    expect(before.type() == after.type() && before.shape() == after.shape() &&
               std::ranges::equal(before.bytes().span(), after.bytes().span()),
           "writing keeps each tensor");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::optional<Model> model = open_input(text_of(data, size));
  if (!model) return 0;
  for (const auto& entry : model->metadata()) check_value(entry.value);
  for (const std::string& line : llama_cpp_objections(*model)) {
    expect(printable(line) == line, "a warning is safe to print");
  }
  check_round_trip(*model);
  return 0;
}

}  // namespace quantmill::fuzz
