#include "importance/importance_index.h"

#include <fmt/core.h>

#include "importance/name_filters.h"
#include "model/shared_inputs.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

/// Without what programs add: stable-diffusion.cpp's prefix, and ggml's mark on a view.
std::string_view plain_name(std::string_view name) {
  constexpr std::string_view kPrefix = "model.diffusion_model.";
  constexpr std::string_view kEnding = "(reshaped)";
  if (name.starts_with(kPrefix)) name.remove_prefix(kPrefix.size());
  while (name.ends_with(kEnding)) name = trimmed(name.substr(0, name.size() - kEnding.size()));
  return name;
}

std::string imatrix_place(const Imatrix& imatrix) {
  return imatrix.path.empty() ? "the imatrix" : imatrix.path.string();
}

}  // namespace

ImportanceIndex::ImportanceIndex(const ImportanceOptions& options,
                                 std::vector<std::string>& warnings)
    : options_(options) {
  if (!options.include_weights.empty() && !options.exclude_weights.empty()) {
    throw Error(ErrorCode::kInvalidArgument,
                "`include_weights` and `exclude_weights` cannot be combined");
  }
  for (const PathOr<Imatrix>& given : options.imatrices) {
    Imatrix imatrix = given.open(options.include_weights, options.exclude_weights);
    const auto stamp = FileStamp::of(imatrix.path);
    const auto is_same = [&](const Imatrix& other) { return FileStamp::of(other.path) == stamp; };
    if (stamp && std::ranges::any_of(imatrices_, is_same)) continue;
    add(imatrices_.emplace_back(std::move(imatrix)), warnings);
  }
  if (!imatrices_.empty() && entries_.empty()) {
    warnings.emplace_back("no entry of the imatrix is left, so the run has none");
  }
}

void ImportanceIndex::add(const Imatrix& imatrix, std::vector<std::string>& warnings) {
  if (!imatrix.companion.empty() && !FileStamp::of(imatrix.companion)) {
    warnings.push_back(
        fmt::format("{} is missing, so the run has no error feedback", imatrix.companion.string()));
  }
  bool drops_feedback = false;
  for (const auto& [name, entry] : imatrix.entries) {
    if (!passes_filters(name, options_.include_weights, options_.exclude_weights)) continue;
    const auto [place, is_new] = entries_.emplace(plain_name(name), entry);
    const Importance& earlier = *place->second;
    if (is_new || (earlier.size() != entry->size() && name != place->first)) continue;
    if (earlier.size() != entry->size()) {
      throw Error(ErrorCode::kSizeMismatch,
                  fmt::format("{}: the entry for \"{}\" has {} weights, but {} in an earlier "
                              "imatrix; were they made for different models?",
                              imatrix_place(imatrix), name, entry->size(), earlier.size()));
    }
    drops_feedback |= earlier.feedback || entry->feedback;
    place->second = pooled(earlier, *entry);
  }
  if (drops_feedback) {
    warnings.emplace_back(
        "error feedback cannot be pooled, so entries that several imatrices share have none");
  }
}

ImportancePtr ImportanceIndex::own_entry(std::string_view name, const Shape& shape) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) return nullptr;
  const Importance& entry = *found->second;
  if (entry.fits(shape) || !may_be_stored_by_head(name)) return found->second;
  const bool has_rows = entry.size() % shape.row_length() == 0;
  return has_rows && (shape.matrices() == 1 || entry.size() == shape.row_length())
             ? same_for_each(entry, shape.row_length(), shape.matrices())
             : nullptr;
}

ImportancePtr ImportanceIndex::find(std::string_view name, const Shape& shape) const {
  if (entries_.empty() || shape.elements() == 0) return nullptr;
  if (ImportancePtr own = own_entry(plain_name(name), shape)) return own;
  if (!passes_filters(name, options_.include_weights, options_.exclude_weights)) return nullptr;
  for (const std::string& other : names_with_same_input(plain_name(name))) {
    ImportancePtr entry = own_entry(other, shape);
    if (entry && entry->known && entry->fits(shape)) return entry;
  }
  return nullptr;
}

std::vector<std::filesystem::path> ImportanceIndex::files() const {
  std::vector<std::filesystem::path> paths;
  for (const Imatrix& imatrix : imatrices_)
    paths.insert(paths.end(), {imatrix.path, imatrix.companion});
  return paths;
}

std::string ImportanceIndex::place() const {
  std::vector<std::string> places(imatrices_.size());
  std::ranges::transform(imatrices_, places.begin(), imatrix_place);
  return joined(places, ", ");
}

}  // namespace quantmill
