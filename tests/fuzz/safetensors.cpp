// A safetensors file with its config.json, and an index.
#include "quantmill/exchange/safetensors.h"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "fuzz.h"
#include "quantmill/exchange/checkpoint.h"
#include "quantmill/tensor/error.h"

namespace {

using namespace quantmill;
using fuzz::expect;

void check_index(std::string_view text) {
  const SafetensorsIndex index = SafetensorsIndex::parse(text);
  for (const auto& [tensor, shard] : index.shard_of) {
    const auto path = (std::filesystem::path("/folder") / shard.c_str()).lexically_normal();
    expect(path.parent_path() == "/folder" && path.filename() == shard, "a shard is in the folder");
  }
  expect(SafetensorsIndex::parse(index.to_json(0)).shard_of == index.shard_of, "an index survives");
}

void check_file(std::string_view file) {
  const Safetensors contents = parse_safetensors(fuzz::copy_of(file));
  std::ostringstream output;
  write_safetensors(contents, output);
  const Safetensors again = parse_safetensors(fuzz::copy_of(output.str()));
  expect(again.metadata == contents.metadata &&
             std::is_permutation(again.tensors.begin(), again.tensors.end(),
                                 contents.tensors.begin(), contents.tensors.end()),
         "a file survives");

  const auto config = contents.metadata.find("config");
  const bool has_config = config != contents.metadata.end();
  for (const auto& [name, tensor, scale] :
       Checkpoint::read(contents, has_config ? config->second : "{}").weights) {
    if (!scale || tensor.shape().elements() == 0) continue;
    const std::uint64_t factors = scale->shape().elements();
    expect(factors > 0 && tensor.shape().rows() % factors == 0, "a scale covers whole rows");
  }
}

/// Mutations of a header rarely keep its size right, so this makes a file around JSON and its data.
void check_header(std::string_view text) {
  const std::uint64_t size = text.rfind('}') + 1;
  check_file(std::string(reinterpret_cast<const char*>(&size), sizeof size).append(text));
}

void check_config(std::string_view text) { Checkpoint::read({}, text); }

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const auto check : {check_file, check_header, check_index, check_config}) {
    try {
      check(fuzz::text_of(data, size));
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
