// Checking a model against saved lines of `quantmill hash` or llama-gguf-hash.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/hash.h"
#include "quantmill/tools/source/open_model.h"

namespace quantmill {

struct ManifestLine {
  HashKind kind = HashKind::kXxh64;
  std::string hex;    ///< In lower case.
  std::string label;  ///< "FILE:TENSOR" or "FILE", printable.
};

/// The lines that begin with a hash's name; others are passed over. Safe on untrusted text. Throws
/// kMalformed for such a line without a hash and a label, and kWrongFormat if there is none.
std::vector<ManifestLine> parse_manifest(std::string_view text);

enum class HashVerdict : std::uint8_t { kOk, kMismatch, kNotFound };

/// "Ok", "Mismatch" or "Not Found".
std::string_view verdict_name(HashVerdict verdict) noexcept;

struct CheckedHash {
  TensorHash hash;
  HashVerdict verdict = HashVerdict::kNotFound;
};

struct ManifestCheck {
  std::vector<CheckedHash> hashes;   ///< As hash_tensors() lists them.
  std::vector<std::string> missing;  ///< Tensors that the manifest lists and the model lacks.
  std::size_t uncovered = 0;         ///< Tensors of which no line of the manifest says anything.

  std::size_t count(HashVerdict verdict) const noexcept;
  /// Whether something was found, all of that matches, and no tensor is missing.
  bool passed() const noexcept;
};

/// Hashes a model that was opened from files, and compares. A line is about the model if it names
/// one of its shards: as it was opened or, failing that, in any folder. A line without a tensor may
/// have the hash of the whole set, or of that one shard as llama-gguf-hash gives it. With no
/// `kinds` the strongest that those lines have is used. Throws kNotFound if there are no such
/// lines.
ManifestCheck check_manifest(const Model& model, std::span<const ManifestLine> manifest,
                             std::vector<HashKind> kinds = {}, bool per_tensor = true);

/// The same, where a line may also name the index or the folder of safetensors.
ManifestCheck check_manifest(const OpenedModel& opened, std::span<const ManifestLine> manifest,
                             std::vector<HashKind> kinds = {}, bool per_tensor = true,
                             int threads = 0, const ReadProgress& progress = {});

}  // namespace quantmill
