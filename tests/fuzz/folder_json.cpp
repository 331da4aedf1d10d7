// The JSON of a model's folder, with each value visited and asked for as each type.
#include "convert/folder/json.h"
#include "fuzz.h"
#include "quantmill/tensor/text.h"

namespace quantmill::fuzz {
namespace {

template <class T>
void ask_json_for(const Json& value) try {
  value.as<T>();
} catch (const Error& error) {
  expect(std::string_view(error.what()).starts_with("file: "), "an error names the file");
}

void visit_json(const Json& value, int& budget) {
  if (--budget < 0) return;
  ask_json_for<std::uint32_t>(value);
  ask_json_for<std::int64_t>(value);
  ask_json_for<float>(value);
  if (value.is_string()) expect(is_utf8(value.as<std::string_view>()), "a string is UTF-8");
  if (value.is_array()) {
    expect(value.items().size() == value.size(), "a list has as many items as it says");
    for (const Json& item : value.items()) visit_json(item, budget);
  } else if (value.is_object()) {
    for (const auto& [key, member] : value.members()) {
      visit_json(value[key], budget);
      visit_json(member, budget);
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const Json json = Json::parse(std::string(text_of(data, size)), "file");
  expect(json.to_string(100).size() <= 103, "a value is cut for a message");
  int budget = 50;
  visit_json(json, budget);
  return 0;
} catch (const Error&) {
  return 0;
}

}  // namespace quantmill::fuzz
