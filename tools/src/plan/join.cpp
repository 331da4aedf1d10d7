#include "quantmill/tools/plan/join.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <map>
#include <set>

#include "importance/entry_arithmetic.h"
#include "importance/imatrix_format.h"
#include "importance/keys/model_record.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/plan/calibration.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

/// Joining a panel takes four squares of its width. Matrices go side by side as far as this allows.
constexpr std::uint64_t kJoiningBytes = 1 << 30;

std::vector<Imatrix> open_each_once(std::span<const std::filesystem::path> paths) {
  if (paths.empty()) throw Error(ErrorCode::kInvalidArgument, "there is no imatrix to join");
  std::vector<Imatrix> files;
  for (const std::filesystem::path& path : paths) {
    const auto is_same = [stamp = FileStamp::of(path)](const Imatrix& other) {
      return FileStamp::of(other.path) == stamp;
    };
    if (std::ranges::none_of(files, is_same)) files.push_back(Imatrix::open_alone(path));
  }
  return files;
}

bool has_companion(const Imatrix& file) {
  return !file.companion.empty() && FileStamp::of(file.companion);
}

bool keeps_feedback(std::span<const Imatrix> files, const JoinOptions& options) {
  return !options.no_feedback && !has_legacy_name(options.output) &&
         std::ranges::any_of(files, has_companion);
}

void refuse_different_models(const Imatrix& a, const Imatrix& b) {
  const auto refusal = [&](const std::string& cause) {
    return Error(ErrorCode::kRefused, fmt::format("{} and {} are of different models: {}",
                                                  a.path.string(), b.path.string(), cause));
  };
  bool share_an_entry = false;
  for (const auto& [name, entry] : a.entries) {
    const auto other = b.entries.find(name);
    if (other == b.entries.end()) continue;
    share_an_entry = true;
    if (entry->size() == other->second->size()) continue;
    throw refusal(fmt::format("their entries for \"{}\" have {} and {} weights", name,
                              entry->size(), other->second->size()));
  }
  if (!share_an_entry) throw refusal("they have no entry in common");
  const auto last = last_main_layer(a);
  if (const auto other = last_main_layer(b); last && other && last != other) {
    throw refusal(fmt::format("their last layers are {} and {}", *last, *other));
  }
  if (are_of_other_models(a.model, b.model)) {
    throw refusal(fmt::format("the weights of {} are unlike those of {}", recorded_name(a.model),
                              recorded_name(b.model)));
  }
}

SquareSums square_sums_of(const Importance& entry) {
  SquareSums sums{entry.counts, std::vector<float>(entry.size())};
  SourceReader().read(entry.sums, 0, std::as_writable_bytes(std::span(sums.squares)));
  for (std::vector<float>* values : {&sums.tokens, &sums.squares}) {
    for (float& value : *values) value = std::min(value * entry.tokens_per_count, FLT_MAX);
  }
  return sums;
}

std::vector<ImportancePtr> entries_named(std::span<const Imatrix> files, std::string_view name) {
  std::vector<ImportancePtr> entries;
  for (const Imatrix& file : files) {
    if (const auto found = file.entries.find(name); found != file.entries.end())
      entries.push_back(found->second);
  }
  return entries;
}

ImportancePtr all_pooled(std::span<const ImportancePtr> entries) {
  ImportancePtr all = entries.front();
  for (const ImportancePtr& entry : entries.subspan(1)) all = pooled(*all, *entry);
  return all;
}

/// All but the entries. Chunks are counted in the first size that a file states.
Calibration description_of_join(std::span<const Imatrix> files) {
  Calibration result;
  for (const Imatrix& file : files) {
    if (result.chunk_size == 0) result.chunk_size = file.chunk_size;
    if (result.model.samples.empty()) result.model = file.model;
    if (!file.dataset.empty()) result.datasets.push_back(file.dataset);
    std::ranges::copy(file.more_datasets, std::back_inserter(result.datasets));
  }
  if (result.chunk_size == 0) result.chunk_size = kUsualChunkTokens;
  double tokens = 0;
  for (const Imatrix& file : files)
    tokens += 1.0 * file.chunks * (file.chunk_size > 0 ? file.chunk_size : kUsualChunkTokens);
  result.chunks = static_cast<std::uint32_t>(
      std::min<double>(std::ceil(tokens / result.chunk_size), INT32_MAX));
  return result;
}

class CalibrationJoiner {
 public:
  CalibrationJoiner(const JoinOptions& options, std::span<const Imatrix> files, bool with_feedback)
      : options_(options), files_(files), result_(description_of_join(files)) {
    for (const Imatrix& file : files) {
      if (with_feedback) whole_.push_back(Imatrix::open(file.path));
      for (const auto& [name, entry] : file.entries) names_.insert(name);
    }
  }

  Calibration join(const FeedbackJoiner& joiner) {
    for (const std::string& name : names_) add(name);
    for (std::size_t i = 0; i < sources_.size(); ++i) list_matrices(i);
    const int threads = static_cast<int>(
        std::clamp<std::uint64_t>(kJoiningBytes / (4 * widest_ * widest_ * sizeof(float)), 1,
                                  thread_count(options_.threads)));
    for (std::size_t done = 0; done < jobs_.size();) {
      if (options_.progress)
        options_.progress(static_cast<double>(done) / static_cast<double>(jobs_.size()));
      const std::size_t count = std::min(jobs_.size() - done, std::size_t{8} * threads);
      parallel_for(count, threads, [&](std::size_t i) { join_matrix(jobs_[done + i], joiner); });
      done += count;
    }
    return std::move(result_);
  }

 private:
  struct Job {
    std::size_t input;
    std::size_t matrix;
  };

  /// Weights share an input of the result if they have the same sums, and did so in every file.
  void add(const std::string& name) {
    const ImportancePtr all = all_pooled(entries_named(files_, name));
    if (all->loss) result_.losses.emplace(name, *all->loss);
    SquareSums plain = square_sums_of(*all);
    std::vector<ImportancePtr> entries = entries_named(whole_, name);
    Fingerprinter key;
    key.add_content(std::as_bytes(std::span(plain.tokens)));
    key.add_content(std::as_bytes(std::span(plain.squares)));
    for (const ImportancePtr& entry : entries)
      key.add_numbers(reinterpret_cast<std::uintptr_t>(entry->feedback.get()));
    const auto [place, is_new] = inputs_.emplace(key.result(), result_.inputs.size());
    if (is_new) {
      result_.inputs.push_back({.weights = {}, .has_experts = true, .plain = std::move(plain)});
      if (!entries.empty()) sources_.push_back(std::move(entries));
    }
    result_.inputs[place->second].weights.push_back(name);
  }

  void list_matrices(std::size_t input) {
    CalibratedInput& result = result_.inputs[input];
    result.weighted = square_sums_of(*all_pooled(sources_[input]));
    for (const ImportancePtr& entry : sources_[input]) {
      if (!entry->feedback) continue;
      const MatrixFeedback& matrices = *entry->feedback;
      if (result.feedback.empty()) result.feedback.resize(matrices.size());
      if (matrices.size() != result.feedback.size()) {
        throw Error(ErrorCode::kRefused,
                    fmt::format("the calibrations are of different models: \"{}\" has {} matrices "
                                "in one and {} in another",
                                result.weights.front(), matrices.size(), result.feedback.size()));
      }
      for (std::size_t matrix = 0; matrix < matrices.size(); ++matrix) {
        if (!matrices[matrix]) continue;
        widest_ = std::max<std::uint64_t>(
            widest_, std::min<std::uint64_t>(matrices[matrix]->width, entry->size()));
        if (!result.feedback[matrix] && sources_[input].size() > 1)
          jobs_.push_back({input, matrix});
        result.feedback[matrix] = matrices[matrix];
      }
    }
    if (result.feedback.empty()) result.feedback.resize(result.weighted.tokens.size());
  }

  void join_matrix(const Job& job, const FeedbackJoiner& joiner) {
    MatrixFeedback& result = result_.inputs[job.input].feedback;
    const std::vector<ImportancePtr>& entries = sources_[job.input];
    const std::size_t columns = entries.front()->size() / result.size();
    std::vector<float> squares(entries.size() * columns);
    std::vector<FeedbackPart> parts;
    for (const ImportancePtr& entry : entries) {
      const std::span own = std::span(squares).subspan(parts.size() * columns, columns);
      SourceReader().read(entry->sums, job.matrix * own.size_bytes(), std::as_writable_bytes(own));
      for (float& square : own) square *= entry->tokens_per_count;
      const bool has_some = entry->feedback && (*entry->feedback)[job.matrix];
      parts.push_back({own, has_some ? &*(*entry->feedback)[job.matrix] : nullptr});
    }
    result[job.matrix] = joiner(parts);
  }

  const JoinOptions& options_;
  std::span<const Imatrix> files_;
  std::vector<Imatrix> whole_;  ///< With their companions, if those are wanted.
  std::set<std::string> names_;
  Calibration result_;
  std::map<Fingerprint, std::size_t> inputs_;
  std::vector<std::vector<ImportancePtr>> sources_;  ///< Each input's entries in `whole_`.
  std::vector<Job> jobs_;
  std::uint64_t widest_ = 1;
};

std::vector<std::string> warnings_of_join(std::span<const Imatrix> files,
                                          const JoinOptions& options) {
  std::vector<std::string> warnings;
  if (options.no_feedback) return warnings;
  if (has_legacy_name(options.output)) {
    if (std::ranges::any_of(files, has_companion))
      warnings.emplace_back("the legacy format has no error feedback, so that is left out");
    return warnings;
  }
  for (const Imatrix& file : files) {
    if (file.companion.empty() || has_companion(file)) continue;
    warnings.push_back(
        fmt::format("{} is missing, so its error feedback is left out", file.companion.string()));
  }
  return warnings;
}

}  // namespace

bool joins_feedback(const JoinOptions& options) {
  const std::vector<Imatrix> files = open_each_once(options.files);
  return files.size() > 1 && keeps_feedback(files, options);
}

Plan plan_join(const JoinOptions& options, const FeedbackJoiner& joiner) {
  const std::vector<Imatrix> files = open_each_once(options.files);
  std::vector<std::filesystem::path> paths;
  for (std::size_t i = 0; i < files.size(); ++i) {
    paths.insert(paths.end(), {files[i].path, files[i].companion});
    for (std::size_t j = 0; j < i; ++j) refuse_different_models(files[j], files[i]);
  }
  const bool with_feedback = keeps_feedback(files, options);
  if (with_feedback && files.size() > 1 && !joiner) {
    throw Error(ErrorCode::kUnsupported,
                "joining error feedback needs quantmill-calibrate, which is built only where "
                "llama.cpp is found (`scripts/quickstart --runner`); `no_feedback` joins the "
                "imatrices alone");
  }
  const std::vector<Input> inputs = inputs_of(paths);
  const auto plan_files = with_feedback ? plan_calibration : plan_imatrix;
  plan_files({}, options.output, inputs, options.force);
  Plan plan = plan_files(CalibrationJoiner(options, files, with_feedback).join(joiner),
                         options.output, inputs, options.force);
  std::ranges::move(warnings_of_join(files, options), std::back_inserter(plan.warnings));
  return plan;
}

}  // namespace quantmill
