// Tensors from lines of text, which a fuzzer changes more easily than a file's header.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "fuzz.h"
#include "quantmill/exchange/safetensors.h"
#include "quantmill/tools/source/source.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill::fuzz {

/// A line is "NAME TYPE FIRST STEP DIM...". The tensor's bytes count from FIRST on, or if it is of
/// I32 or I64, its values do. Throws for a shape that the type cannot have.
inline std::vector<Safetensors::Entry> listed_tensors(std::string_view text) {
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
inline std::vector<float> checked_values(const TensorSource& source) {
  SourceReader reader;
  std::vector<float> whole(source.shape().elements());
  reader.read_values(source, 0, whole);
  std::vector<float> part(whole.size() / 2);
  reader.read_values(source, whole.size() / 3, part);
  expect(std::equal(part.begin(), part.end(), whole.data() + whole.size() / 3,
                    [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }),
         "a value does not depend on how it is read");
  return whole;
}

}  // namespace quantmill::fuzz
