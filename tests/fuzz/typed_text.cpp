// All that people type: sizes, presets, rules with their patterns, overrides and values.
#include "fuzz.h"
#include "quantmill/tools/edit.h"
#include "quantmill/tools/quantize.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

void try_size(std::string_view text) {
  const std::uint64_t bytes = parse_size(text);
  fuzz::expect(bytes > 0 && parse_size(std::to_string(bytes)) == bytes, "a size reads back");
  format_size(bytes);
}

void try_rules(std::string_view text) {
  static const Source source{
      Model({}, {{"blk.10.ffn_down_exps.weight", Tensor::zeros(DType::F32, {2, 32})}})};
  const Target target{"never-written.gguf", &parse_preset("Q4_0")};
  plan_quantize(source, {&target, 1}, {.types = {.tensor_types = parse_type_rules(text)}});
}

void try_override(std::string_view text) {
  Metadata metadata;
  metadata.set("a", std::int8_t{1});
  apply_override(metadata, text);
  fuzz::expect(text.starts_with(std::prev(metadata.end())->key + "="), "the key comes last");
}

void try_value(std::string_view text) {
  Metadata metadata;
  set_from_text(metadata, "a", text);
  const std::string type = metadata.at("a").type_name();
  set_from_text(metadata, "a", text);
  fuzz::expect(metadata.at("a").type_name() == type, "a key keeps its type");
}

void try_names(std::string_view text) {
  conventional_name("./" + std::string(text), "Q4_0");
  parse_preset(text);
}

}  // namespace
}  // namespace quantmill

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace quantmill;
  for (const auto attempt : {try_size, try_rules, try_override, try_value, try_names}) {
    try {
      attempt(fuzz::text_of(data, size));
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
