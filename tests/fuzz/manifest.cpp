// Manifests of hashes, read and then checked against a small model in a buffer.
#include "quantmill/tools/manifest.h"

#include <algorithm>

#include "fuzz.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/tensor/text.h"

namespace quantmill::fuzz {
namespace {

Model two_tensors() {
  const std::vector<TensorSpec> specs{{"a", DType::F32, {2}}, {"b:\n", DType::I8, {3}}};
  FileLayout layout = lay_out({}, specs);
  layout.header.resize(layout.file_bytes);
  return Model::from_bytes(Bytes(std::move(layout.header)));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  static const Model model = two_tensors();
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
