#include "quantmill/tools/importance/imatrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "importance/feedback_file.h"
#include "importance/imatrix_format.h"
#include "importance/keys/measured_losses.h"
#include "importance/keys/model_record.h"
#include "importance/name_filters.h"
#include "quantmill/gguf/limits.h"
#include "quantmill/gguf/model.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

constexpr std::uint64_t kMostCounts = 1 << 16;
constexpr std::uint64_t kWeightsPerRead = 1 << 16;

Error bad_entry(std::string_view name, std::string_view cause) {
  return {ErrorCode::kMalformed, fmt::format("the entry for \"{}\" {}", name, cause)};
}

/// Collects the entries that the filters let through, and checks them.
class EntryCollector {
 public:
  EntryCollector(std::span<const std::string> keep, std::span<const std::string> drop)
      : filters_(keep, drop) {}

  void add(std::string_view name, Importance entry) {
    has_entries_ = true;
    if (!filters_.pass(name)) return;
    check_entry(name, entry);
    if (!entries_.emplace(name, std::make_shared<Importance>(std::move(entry))).second) {
      throw bad_entry(name, "appears twice");
    }
  }

  bool has_entries() const noexcept { return has_entries_; }

  void attach_feedback() {
    const std::filesystem::path& companion = imatrix.companion;
    if (!feedback_id || !FileStamp::of(companion)) return;
    const Model file = Model::open_shard(companion);
    try {
      for (const auto& [name, added] : read_feedback(file, *feedback_id)) {
        if (const auto entry = entries_.find(name); entry != entries_.end())
          attach(name, added, *entry->second);
      }
    } catch (const Error& error) {
      throw error.within(companion.string());
    }
  }

  Imatrix finish() {
    imatrix.entries.insert(entries_.begin(), entries_.end());
    return std::move(imatrix);
  }

  Imatrix imatrix;
  std::optional<std::uint64_t> feedback_id;

 private:
  void attach(std::string_view name, const CompanionEntry& added, Importance& entry) {
    const auto fits = [&](const std::optional<StoredFeedback>& stored) {
      return !stored ||
             stored->pivots.shape().elements() / 2 * added.feedback->size() == entry.size();
    };
    if (added.feedback->empty() || !std::ranges::all_of(*added.feedback, fits) ||
        (!added.counts.empty() && added.sums.size() != entry.sums.size())) {
      throw bad_entry(name, "does not fit the imatrix");
    }
    if (!added.counts.empty()) {
      entry = {.sums = added.sums, .counts = added.counts, .loss = entry.loss};
      check_entry(name, entry);
    }
    entry.feedback = added.feedback;
  }

  void check_entry(std::string_view name, Importance& entry) {
    check(name, entry.counts, "count");
    for (std::uint64_t first = 0; first < entry.size(); first += kWeightsPerRead) {
      weights_.resize(std::min(kWeightsPerRead, entry.size() - first));
      entry.read(first, weights_);
      check(name, weights_, "weight");
      entry.known |= std::ranges::any_of(weights_, [](float weight) { return weight > 0; });
    }
  }

  static void check(std::string_view name, std::span<const float> values, std::string_view what) {
    for (const float value : values) {
      if (!std::isfinite(value))
        throw bad_entry(name, fmt::format("has a NaN or infinite {}", what));
      if (value < 0) throw bad_entry(name, fmt::format("has a negative {}", what));
    }
  }

  NameFilters filters_;
  std::map<std::string, std::shared_ptr<Importance>> entries_;
  std::vector<float> weights_;
  bool has_entries_ = false;
};

void read_gguf_imatrix(const Model& file, EntryCollector& collector) {
  const Metadata& metadata = file.metadata();
  if (const Value* datasets = metadata.find(kDatasetsKey);
      datasets != nullptr && datasets->size() > 0) {
    collector.imatrix.dataset = datasets->string_at(0);
    for (std::size_t i = 1; i < datasets->size(); ++i)
      collector.imatrix.more_datasets.emplace_back(datasets->string_at(i));
  }
  collector.imatrix.chunks = metadata.get<std::uint32_t>(kChunkCountKey).value_or(0);
  collector.imatrix.chunk_size = metadata.get<std::uint32_t>(kChunkSizeKey).value_or(0);
  collector.imatrix.model = read_model_record(metadata);
  collector.feedback_id = metadata.get<std::uint64_t>(kFeedbackIdKey);

  const MeasuredLosses losses = read_measured_losses(metadata);

  SourceReader reader;
  for (const NamedTensor& tensor : file.tensors()) {
    const bool is_sums = tensor.name().ends_with(kSumsSuffix);
    if (!is_sums && !tensor.name().ends_with(kCountsSuffix)) continue;
    const std::string name = tensor.name().substr(0, tensor.name().rfind('.'));
    const NamedTensor* other = file.find(name + std::string(is_sums ? kCountsSuffix : kSumsSuffix));
    if (other == nullptr) throw bad_entry(name, is_sums ? "lacks its counts" : "lacks its sums");
    if (tensor.type() != DType::F32) throw bad_entry(name, "is not F32");
    if (!is_sums) continue;

    const std::uint64_t runs = other->shape().elements();
    const std::uint64_t size = tensor.shape().elements();
    if (other->type() != DType::F32 || runs == 0 || runs > kMostCounts || size == 0 ||
        size % runs != 0) {
      throw bad_entry(name, fmt::format("has {} sums, which its {} {} counts do not fit", size,
                                        runs, type_name(other->type())));
    }
    Importance entry{tensor.tensor().bytes(), std::vector<float>(runs)};
    reader.read(other->tensor().bytes(), 0, std::as_writable_bytes(std::span(entry.counts)));
    if (const auto loss = losses.find(name); loss != losses.end()) entry.loss = loss->second;
    collector.add(name, std::move(entry));
  }
}

/// The format before GGUF: a count of entries; for each a name, a number of calls and the values;
/// then, optionally, a count of chunks, and perhaps the dataset's name. Numbers and lengths are
/// i32.
class LegacyImatrixReader {
 public:
  explicit LegacyImatrixReader(const Bytes& bytes) : bytes_(bytes) {}

  void read(EntryCollector& collector) {
    for (std::uint64_t left = length(1, limits::kTensors); left > 0; --left) {
      const std::string name = text(1);
      const std::int32_t calls = number();
      const Bytes sums = take(length(1, INT32_MAX) * sizeof(float));
      collector.add(name, {.sums = sums,
                           .counts = {static_cast<float>(std::max(calls, 1))},
                           .tokens_per_count = kUsualChunkTokens});
    }
    if (at_ == bytes_.size()) return;
    collector.imatrix.chunks = std::max(number(), 0);
    if (at_ < bytes_.size()) collector.imatrix.dataset = text(0);
  }

 private:
  Bytes take(std::uint64_t size) {
    if (size > bytes_.size() - at_) {
      throw Error(ErrorCode::kTruncated, "this is no imatrix, or one that is cut off");
    }
    at_ += size;
    return bytes_.slice(at_ - size, size);
  }

  std::int32_t number() {
    std::int32_t value = 0;
    reader_.read(take(sizeof value), 0, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  std::uint64_t length(std::uint64_t least, std::uint64_t most) {
    const auto value = static_cast<std::uint32_t>(number());
    if (value < least || value > most) {
      throw Error(ErrorCode::kWrongFormat, "this is no imatrix, in GGUF or in the legacy format");
    }
    return value;
  }

  std::string text(std::uint64_t least) {
    std::string result(length(least, limits::kNameBytes), '\0');
    reader_.read(take(result.size()), 0, std::as_writable_bytes(std::span(result)));
    return result;
  }

  const Bytes& bytes_;
  SourceReader reader_;
  std::uint64_t at_ = 0;
};

void collect_entries(const Bytes& bytes, EntryCollector& collector) {
  if (as_text(bytes.span()).starts_with("GGUF")) {
    read_gguf_imatrix(Model::from_bytes(bytes), collector);
  } else {
    LegacyImatrixReader(bytes).read(collector);
  }
  if (!collector.has_entries()) {
    throw Error(ErrorCode::kWrongFormat, "this is no imatrix: it has no entries");
  }
}

void collect_file(const std::filesystem::path& path, EntryCollector& collector) {
  const Bytes bytes = map_file(path);
  try {
    collect_entries(bytes, collector);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with(path.string())) throw;
    throw error.within(path.string());
  }
  collector.imatrix.path = path;
  if (collector.feedback_id) collector.imatrix.companion = feedback_path(path);
}

}  // namespace

void Importance::read(std::uint64_t first, std::span<float> weights) const {
  SourceReader().read(sums, first * sizeof(float), std::as_writable_bytes(weights));
  const std::uint64_t run_length = size() / counts.size();
  while (!weights.empty()) {
    const float count = counts[first / run_length];
    const std::size_t run =
        std::min<std::uint64_t>(weights.size(), run_length - first % run_length);
    for (float& weight : weights.first(run)) weight = count > 0 ? weight / count : 1;
    first += run;
    weights = weights.subspan(run);
  }
}

const StoredFeedback* Importance::feedback_for(const Shape& shape,
                                               std::uint64_t row) const noexcept {
  if (!feedback || feedback->size() * shape.row_length() != size()) return nullptr;
  const std::optional<StoredFeedback>& stored =
      (*feedback)[row / (shape.rows() / feedback->size())];
  return stored ? &*stored : nullptr;
}

Imatrix Imatrix::open(const std::filesystem::path& path, std::span<const std::string> keep,
                      std::span<const std::string> drop) {
  EntryCollector collector(keep, drop);
  collect_file(path, collector);
  collector.attach_feedback();
  return collector.finish();
}

Imatrix Imatrix::open_alone(const std::filesystem::path& path) {
  EntryCollector collector({}, {});
  collect_file(path, collector);
  return collector.finish();
}

Imatrix Imatrix::from_bytes(const Bytes& bytes, std::span<const std::string> keep,
                            std::span<const std::string> drop) {
  EntryCollector collector(keep, drop);
  collect_entries(bytes, collector);
  return collector.finish();
}

}  // namespace quantmill
