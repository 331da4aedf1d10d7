#include "quantmill/tools/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/summary.h"
#include "quantmill/tools/text/text_file.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// From the weakest to the strongest.
constexpr std::array kHashesByStrength{HashKind::kXxh64, HashKind::kUuid, HashKind::kSha1,
                                       HashKind::kSha256};

/// Takes the first word off `line`, with the spaces after it.
std::string_view take_manifest_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find_first_of(kSpaces));
  line = trimmed(line.substr(word.size()));
  return word;
}

/// What a line says about the model.
struct HashClaim {
  HashKind kind;
  std::string_view hex;
  std::optional<std::size_t> shard;  ///< Empty if the line names an index or a folder.
  std::string_view suffix;           ///< What follows the file in the label: ":TENSOR", or nothing.
};

/// The lines that name the model by a path or, with `any_folder`, by that path's last part.
std::vector<HashClaim> claims_about(const OpenedModel& opened,
                                    std::span<const ManifestLine> manifest, bool any_folder) {
  const auto key_of = [&](std::string_view path) {
    if (path.ends_with('/')) path.remove_suffix(1);
    return any_folder ? path.substr(path.rfind('/') + 1) : path;
  };
  std::map<std::string, std::optional<std::size_t>, std::less<>> shards;
  const std::vector<ModelFile> files = files_of(opened.model);
  for (std::size_t i = 0; i < files.size(); ++i)
    shards.emplace(printable(key_of(files[i].name)), i);
  for (const std::filesystem::path& path : opened.other_paths) {
    if (!path.empty()) shards.emplace(printable(key_of(path.string())), std::nullopt);
  }
  std::vector<HashClaim> claims;
  for (const ManifestLine& line : manifest) {
    // Both a path and a tensor's name may hold colons, so each is tried as the one between them.
    const std::string_view label = line.label;
    for (std::size_t end = label.find(':');; end = label.find(':', end + 1)) {
      const auto shard = shards.find(key_of(label.substr(0, end)));
      if (shard != shards.end()) {
        claims.push_back(
            {line.kind, line.hex, shard->second, label.substr(std::min(end, label.size()))});
      }
      if (shard != shards.end() || end == label.npos) break;
    }
  }
  return claims;
}

HashKind strongest_hash(std::span<const HashClaim> claims) {
  const auto strength = [](const HashClaim& claim) {
    return std::ranges::find(kHashesByStrength, claim.kind);
  };
  return std::ranges::max(claims, {}, strength).kind;
}

/// Compares hashes with the claims, and keeps track of the tensors that these reach.
class ClaimJudge {
 public:
  ClaimJudge(const Model& model, std::span<const HashClaim> claims, int threads)
      : model_(model), threads_(threads), files_(files_of(model)) {
    for (const HashClaim& claim : claims) claims_.emplace(Subject{claim.kind, claim.suffix}, claim);
  }

  HashVerdict judge(const TensorHash& hash) {
    const std::string suffix = hash.label("");
    auto [claim, end] = claims_.equal_range({hash.kind, suffix});
    if (claim == end) return HashVerdict::kNotFound;
    if (hash.tensor) covered_.insert(model_.find(*hash.tensor));
    for (; claim != end; ++claim) {
      if (!agrees(hash, claim->second)) return HashVerdict::kMismatch;
    }
    return HashVerdict::kOk;
  }

  std::size_t uncovered() const {
    return all_covered_ ? 0 : model_.tensors().size() - covered_.size();
  }

 private:
  using Subject = std::pair<HashKind, std::string_view>;

  bool agrees(const TensorHash& hash, const HashClaim& claim) {
    if (hash.tensor) return hash.hex == claim.hex;
    if (hash.hex != claim.hex && files_.size() > 1 && claim.shard) {
      const ModelFile& file = files_[*claim.shard];
      if (run_agrees(claim, file.first_tensor, file.tensor_count)) return true;
    }
    all_covered_ = true;
    return hash.hex == claim.hex || (model_.metadata().contains(kSplitOrderKey) &&
                                     run_agrees(claim, 0, model_.tensors().size()));
  }

  /// Whether the claim is the hash of these tensors in the order of their files.
  bool run_agrees(const HashClaim& claim, std::size_t first, std::size_t count) {
    const std::span tensors = model_.tensors().subspan(first, count);
    std::string& hex = run_hashes_[{claim.kind, first, count}];
    if (hex.empty()) {
      const Model alone({}, {tensors.begin(), tensors.end()});
      hex = hash_tensors(alone, {&claim.kind, 1}, false, threads_).front().hex;
      for (const NamedTensor& tensor : tensors) covered_.insert(&tensor);
    }
    return hex == claim.hex;
  }

  const Model& model_;
  int threads_;
  std::vector<ModelFile> files_;
  std::multimap<Subject, HashClaim> claims_;
  std::map<std::tuple<HashKind, std::size_t, std::size_t>, std::string> run_hashes_;
  std::set<const NamedTensor*> covered_;
  bool all_covered_ = false;
};

std::vector<std::string> missing_tensors(const Model& model, std::span<const HashClaim> claims) {
  std::set<std::string> seen;
  for (const NamedTensor& tensor : model.tensors()) seen.insert(printable(tensor.name()));
  std::vector<std::string> missing;
  for (const HashClaim& claim : claims) {
    if (claim.suffix.empty()) continue;
    if (const auto [name, is_new] = seen.emplace(claim.suffix.substr(1)); is_new)
      missing.push_back(*name);
  }
  return missing;
}

}  // namespace

std::vector<ManifestLine> parse_manifest(std::string_view text) {
  // A label has a path and a name of 4,096 bytes each, which escapes may make four times as long.
  constexpr std::size_t kLabelBytes = std::size_t{4} * 8193;
  const std::string whole = utf8_of_saved(text);
  text = whole;
  std::vector<ManifestLine> lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    std::size_t end = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (text.substr(end - 1).starts_with("\r\n")) ++end;
    std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(end);
    const auto kind =
        std::ranges::find(kHashesByStrength, lower_case(take_manifest_word(line)), hash_name);
    if (kind == kHashesByStrength.end()) continue;
    std::string hex = lower_case(take_manifest_word(line));
    if (line.empty() || line.size() > kLabelBytes ||
        hex.find_first_not_of("0123456789abcdef-") != hex.npos) {
      throw Error(ErrorCode::kMalformed, fmt::format("line {} should be \"{} HASH FILE[:TENSOR]\"",
                                                     number, hash_name(*kind)));
    }
    lines.push_back({*kind, std::move(hex), printable(line)});
  }
  if (lines.empty()) {
    throw Error(ErrorCode::kWrongFormat,
                "this is no manifest: no line begins with xxh64, sha1, sha256 or uuid");
  }
  return lines;
}

std::string_view verdict_name(HashVerdict verdict) noexcept {
  constexpr std::array kNames{"Ok", "Mismatch", "Not Found"};
  return kNames[static_cast<std::size_t>(verdict)];
}

std::size_t ManifestCheck::count(HashVerdict verdict) const noexcept {
  return std::ranges::count(hashes, verdict, &CheckedHash::verdict);
}

bool ManifestCheck::passed() const noexcept {
  return count(HashVerdict::kOk) > 0 && count(HashVerdict::kMismatch) == 0 && missing.empty();
}

ManifestCheck check_manifest(const Model& model, std::span<const ManifestLine> manifest,
                             std::vector<HashKind> kinds, bool per_tensor) {
  return check_manifest(OpenedModel{model, {}}, manifest, std::move(kinds), per_tensor);
}

ManifestCheck check_manifest(const OpenedModel& opened, std::span<const ManifestLine> manifest,
                             std::vector<HashKind> kinds, bool per_tensor, int threads,
                             const ReadProgress& progress) {
  const Model& model = opened.model;
  std::vector<HashClaim> claims = claims_about(opened, manifest, false);
  if (claims.empty()) claims = claims_about(opened, manifest, true);
  if (claims.empty())
    throw Error(ErrorCode::kNotFound, "no line of the manifest names this model's file");
  if (kinds.empty()) kinds = {strongest_hash(claims)};

  ManifestCheck result;
  ClaimJudge judge(model, claims, threads);
  for (TensorHash& hash : hash_tensors(model, kinds, per_tensor, threads, progress)) {
    const HashVerdict verdict = judge.judge(hash);
    result.hashes.push_back({std::move(hash), verdict});
  }
  result.missing = missing_tensors(model, claims);
  result.uncovered = judge.uncovered();
  return result;
}

}  // namespace quantmill
