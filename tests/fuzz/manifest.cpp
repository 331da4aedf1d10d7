// Manifests of hashes, read and then checked against a small model in a buffer, and lists of files'
// checksums.
#include "quantmill/tools/manifest.h"

#include <algorithm>

#include "fuzz.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/inspect/file_sums.h"

namespace quantmill::fuzz {
namespace {

Model two_tensors() {
  const std::vector<TensorSpec> specs{{"a", DType::F32, {2}}, {"b:\n", DType::I8, {3}}};
  FileLayout layout = lay_out({}, specs);
  layout.header.resize(layout.file_bytes);
  return Model::from_bytes(Bytes(std::move(layout.header)));
}

void try_as_sum_list(std::string_view text) {
  SumList list;
  try {
    list = parse_sum_list(text);
  } catch (const Error&) {
    return;
  }
  for (const FileSum& sum : list.sums) {
    if (sum.name.find_first_not_of(" \t\v\f") == std::string::npos) continue;
    const std::vector<FileSum> again = parse_sum_list(sum.line()).sums;
    expect(again.size() == 1 && again[0].name == sum.name && again[0].hex == sum.hex,
           "a line is read as it was written");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  static const Model model = two_tensors();
  try_as_sum_list(text_of(data, size));
  const std::vector<ManifestLine> lines = parse_manifest(text_of(data, size));
  for (const ManifestLine& line : lines) {
    expect(!line.hex.empty() && printable(line.label) == line.label,
           "a line is whole and printable");
  }
  for (const CheckedHash& checked : check_manifest(model, lines).hashes) {
    const bool listed = std::ranges::count(lines, checked.hash.hex, &ManifestLine::hex) > 0;
    expect(listed || checked.verdict != HashVerdict::kOk, "only a listed hash passes");
  }
  return 0;
} catch (const Error&) {
  return 0;
}

}  // namespace quantmill::fuzz
