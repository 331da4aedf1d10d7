#include "importance/importance_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "importance/keys/model_record.h"
#include "model/keys.h"
#include "model/shared_inputs.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tools/model/roles.h"
#include "text/ascii.h"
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

/// What its record or its layers have against it, or nothing.
std::string sign_of_other_model(const Imatrix& imatrix, const Source& source) {
  if (are_of_other_models(imatrix.model, source)) {
    return fmt::format("it was made with {}, whose weights are unlike this model's",
                       recorded_name(imatrix.model));
  }
  std::optional<std::uint32_t> own;
  for (const SourceTensor& tensor : source.tensors) own = std::max(own, layer_of(tensor.name));
  const std::optional<std::uint32_t> last = last_main_layer(imatrix);
  if (!own || !last || *last <= *own) return {};
  return fmt::format("it has entries for layer {}, but the model's last is {}", *last, *own);
}

}  // namespace

ImportanceIndex::ImportanceIndex(const ImportanceOptions& options,
                                 std::vector<std::string>& warnings)
    : filters_(options.include_weights, options.exclude_weights) {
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
    if (!filters_.pass(name)) continue;
    const auto [place, is_new] = entries_.emplace(plain_name(name), entry);
    if (is_new && !name.ends_with(place->first)) views_.insert(place->first);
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
        "entries that several imatrices share have no error feedback; `quantmill imatrix` joins "
        "calibrations with it");
  }
}

void ImportanceIndex::check_model(const Source& source, bool force,
                                  std::vector<std::string>& warnings) {
  const auto has_entry = [&](const SourceTensor& tensor) {
    return find(tensor.name, tensor.shape()) != nullptr;
  };
  if (entries_.empty()) return;
  if (std::ranges::none_of(source.tensors, has_entry)) {
    throw Error(
        ErrorCode::kRefused,
        fmt::format("{}: it matches no tensor of the model; was it made for another?", place()));
  }
  const auto object = [&](ErrorCode code, const std::string& where, const std::string& cause) {
    const std::string text = fmt::format("{}: {}; was it made for another model?", where, cause);
    if (!force) throw Error(code, text + " `force` lets it pass");
    warnings.push_back(text);
  };
  const std::string architecture = architecture_of(source.metadata);
  bool all_fit = true;
  for (const SourceTensor& tensor : source.tensors) {
    const std::string misfit = misfit_of(tensor, architecture);
    if (misfit.empty()) continue;
    if (std::exchange(all_fit, false)) object(ErrorCode::kSizeMismatch, place(), misfit);
    entries_.erase(entries_.find(plain_name(tensor.name)));
  }
  for (const Imatrix& imatrix : imatrices_) {
    const std::string sign = sign_of_other_model(imatrix, source);
    if (!sign.empty()) object(ErrorCode::kRefused, imatrix_place(imatrix), sign);
  }
}

std::string ImportanceIndex::misfit_of(const SourceTensor& tensor,
                                       std::string_view architecture) const {
  const Shape& shape = tensor.shape();
  const std::string_view name = plain_name(tensor.name);
  // Kernels are multiplied in another shape, and an embedding's entry may be that of the output.
  if (shape.elements() == 0 || shape.rank() < 2 || shape.rank() > 3 || views_.contains(name) ||
      role_of(name) == Role::kEmbedding) {
    return {};
  }
  const ImportancePtr entry = own_entry(name, shape);
  if (!entry || entry->fits(shape)) return {};
  // So may be a stack that is no weights.
  if (shape.rank() == 3 && !why_not_quantized(name, shape, architecture).empty()) return {};
  return fmt::format("the entry for \"{}\" has {} weights, but the tensor needs {}", tensor.name,
                     entry->size(), shape.row_length() * shape.matrices());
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
  if (!filters_.pass(name)) return nullptr;
  for (const std::string& other : names_with_same_input(plain_name(name))) {
    ImportancePtr entry = own_entry(other, shape);
    if (!entry || !entry->known || !entry->fits(shape)) continue;
    if (!entry->loss) return entry;
    Importance borrowed = *entry;
    borrowed.loss.reset();
    return std::make_shared<Importance>(std::move(borrowed));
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
