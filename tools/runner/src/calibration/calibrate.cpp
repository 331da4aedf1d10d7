#include "quantmill/calibrate/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <set>

#include "calibration/course.h"
#include "calibration/learning.h"
#include "corpus/records.h"
#include "importance/keys/model_record.h"
#include "model/keys.h"
#include "plan/text_output.h"
#include "probing/probe_losses.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/model/roles.h"
#include "runnable_model.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// What a token costs in the lessons, against writing it.
constexpr double kLessonCost = 1;
/// What a save is taken to cost, so that saving can be kept to a twentieth of the time.
constexpr double kSavedBytesPerSecond = 500e6;
constexpr double kWorkPerSave = 20;
constexpr double kFewestSecondsPerSave = 2;
constexpr std::string_view kSumsPiece = "sums";
/// In the imatrix: the checksum of the text that was saved with it.
constexpr std::string_view kSavedTextKey = "quantmill.calibration.saved_text";

std::vector<std::string> unreached_weights(const Model& model,
                                           std::span<const SharedInput> inputs) {
  std::set<std::string_view> reached;
  for (const SharedInput& input : inputs)
    reached.insert(input.weights.begin(), input.weights.end());
  const std::string architecture = architecture_of(model.metadata());
  std::vector<std::string> names;
  for (const NamedTensor& tensor : model.tensors()) {
    if (!reached.contains(tensor.name()) && role_of(tensor.name()) != Role::kEmbedding &&
        why_not_quantized(tensor.name(), tensor.shape(), architecture).empty()) {
      names.push_back(tensor.name());
    }
  }
  return names;
}

/// Whether `save_text` names the text of the calibration that is about to be replaced.
bool holds_earlier_saved_text(const CalibrateOptions& options) {
  try {
    return Model::open_shard(options.output).metadata().get<std::uint64_t>(kSavedTextKey) ==
           checksum_of(map_file(options.save_text).span());
  } catch (const Error&) {
    return false;
  }
}

Plan plan_calibration_outputs(const CalibrateOptions& options, Calibration calibration,
                              const std::vector<Input>& inputs, std::string own_text) {
  const auto plan_files = options.imatrix_only ? plan_imatrix : plan_calibration;
  if (options.save_text.empty())
    return plan_files(calibration, options.output, inputs, options.force);
  calibration.more_keys.set(kSavedTextKey, checksum_of(std::as_bytes(std::span(own_text))));
  Plan plan = plan_files(calibration, options.output, inputs, options.force);
  plan.outputs.push_back(text_output(options.save_text, std::move(own_text)));
  plan.outputs.back().replace = options.force                       ? Replace::kAnyFile
                                : holds_earlier_saved_text(options) ? Replace::kWritableFile
                                                                    : Replace::kNothing;
  check_outputs(plan);
  return plan;
}

/// For a plan that runs after the pieces are gone: a mapping outlives its file's name.
Tensor without_its_file(const Tensor& tensor) {
  const auto owner = std::make_shared<const Bytes>(tensor.bytes());
  return {tensor.type(), tensor.shape(), Bytes(owner->span(), owner)};
}

fs::path unfinished_folder(const CalibrateOptions& options) {
  return shard_prefix(options.output) += ".unfinished";
}

class Calibrator {
 public:
  Calibrator(const CalibrateOptions& options, const Model& model, const std::vector<Input>& inputs)
      : options_(options),
        model_(model),
        inputs_(inputs),
        runner_(model, options.runner, Products::kOwn),
        has_feedback_(!options.imatrix_only),
        has_losses_(options.losses && !options.imatrix_only),
        course_(runner_, options, has_feedback_),
        collector_(runner_.inputs()),
        pieces_(unfinished_folder(options), fingerprint()) {}

  Plan carry_out(CalibrationSummary& summary) {
    check_disk();
    summary = {.text_tokens = course_.text_tokens(),
               .unreached = unreached_weights(model_, runner_.inputs())};
    try {
      collect(summary);
      const std::string own_text =
          options_.save_text.empty() ? "" : records_of(own_text_, runner_.tokenizer());
      Plan plan = plan_calibration_outputs(options_, conclude(summary), inputs_, own_text);
      std::ranges::copy(pieces_.warnings(), std::back_inserter(plan.warnings));
      return plan;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInterrupted || !pieces_.has_some()) throw;
      throw Error(error.code(), fmt::format("{}; the same command resumes from {}", error.what(),
                                            pieces_.folder().string()));
    }
  }

 private:
  Fingerprint fingerprint() const {
    Fingerprinter fingerprinter;
    add_calibration(options_, inputs_, fingerprinter);
    course_.add_to(fingerprinter);
    return fingerprinter.result();
  }

  std::uint64_t sums_bytes() {
    std::uint64_t bytes = 0;
    for (ColumnSums& sums : collector_.sums) bytes += sums.values().size_bytes();
    return bytes;
  }

  /// The outputs, which are no larger, are written beside the pieces.
  void check_disk() {
    const std::uint64_t feedback = feedback_bytes(runner_.inputs(), options_);
    const std::uint64_t bytes = sums_bytes() + (has_feedback_ ? feedback : 0);
    const std::uint64_t needed = bytes + std::max(bytes, options_.spare_bytes);
    check_space_beside(options_.output, needed - std::min(bytes, pieces_.bytes()));
  }

  /// Returns the steps that it covers.
  std::size_t load_sums() {
    const std::optional<Model> piece = pieces_.load(kSumsPiece);
    if (!piece) return 0;
    for (std::size_t i = 0; i < collector_.sums.size(); ++i) {
      std::ranges::copy(piece->tensor(fmt::format("sums.{}", i)).values<double>(),
                        collector_.sums[i].values().begin());
    }
    while (const NamedTensor* named = piece->find(fmt::format("text.{}", own_text_.size()))) {
      const Tensor sequence = named->tensor();
      own_text_.emplace_back(sequence.values<Token>().begin(), sequence.values<Token>().end());
    }
    return piece->tensor("steps").values<std::int32_t>()[0];
  }

  void save_sums(std::size_t steps) {
    const std::vector counts = {static_cast<std::int32_t>(steps)};
    std::vector<NamedTensor> tensors = {NamedTensor("steps", Tensor::from_values({1}, counts))};
    for (std::size_t i = 0; i < collector_.sums.size(); ++i) {
      const std::span<const double> sums = collector_.sums[i].values();
      tensors.emplace_back(fmt::format("sums.{}", i), Tensor::from_values({sums.size()}, sums));
    }
    for (std::size_t i = 0; i < own_text_.size(); ++i) {
      tensors.emplace_back(fmt::format("text.{}", i),
                           Tensor::from_values({own_text_[i].size()}, own_text_[i]));
    }
    pieces_.save(kSumsPiece, tensors, runner_.threads());
  }

  void collect(CalibrationSummary& summary) {
    using Clock = std::chrono::steady_clock;
    const std::chrono::duration<double> between_saves(
        std::max(kFewestSecondsPerSave,
                 kWorkPerSave * static_cast<double>(sums_bytes()) / kSavedBytesPerSecond));
    const std::size_t saved_steps = load_sums();
    summary.resumed_tokens = course_.tokens_before(saved_steps);
    resumed_ = static_cast<double>(summary.resumed_tokens);
    Clock::time_point saved = Clock::now();
    for (std::size_t step = saved_steps; step < course_.steps(); ++step) {
      const auto before = static_cast<double>(course_.tokens_before(step));
      const auto after = static_cast<double>(course_.tokens_before(step + 1));
      std::ranges::move(
          course_.take(step, &collector_,
                       [&](double share) { report(std::lerp(before, after, share)); }),
          std::back_inserter(own_text_));
      try {
        report(after);
      } catch (...) {
        save_sums(step + 1);
        throw;
      }
      if (step + 1 < course_.steps() && Clock::now() - saved < between_saves) continue;
      save_sums(step + 1);
      saved = Clock::now();
    }
  }

  Calibration conclude(CalibrationSummary& summary) {
    for (const Tokens& tokens : own_text_) summary.own_tokens += tokens.size();
    const std::vector<fs::path> texts = texts_of(options_);
    const std::uint64_t tokens = texts.empty() ? summary.own_tokens : summary.text_tokens;
    Calibration calibration{
        .chunk_size = options_.context,
        .chunks = static_cast<std::uint32_t>(std::max<std::uint64_t>(tokens / options_.context, 1)),
        .model = record_model(model_)};
    for (const fs::path& text : texts) calibration.datasets.push_back(text.filename().string());
    if (texts.empty()) calibration.datasets = {"the model's own text"};
    for (const SharedInput& input : runner_.inputs())
      calibration.inputs.push_back({input.weights, input.has_experts});

    if (has_feedback_) add_feedback(calibration.inputs, summary);
    for (std::size_t i = 0; i < calibration.inputs.size(); ++i)
      calibration.inputs[i].plain = collector_.sums[i].result();
    if (has_losses_) {
      ProbedLosses probed = probe_losses(
          runner_, model_, calibration.inputs, own_text_,
          [&](double share) { report(steps_cost() + lessons_cost() + share * probing_cost()); });
      calibration.losses = std::move(probed.losses);
      summary.measured_tensors = calibration.losses.size();
      summary.additivity = probed.additivity;
      summary.measured_inside = probed.are_from_inside;
    }
    return calibration;
  }

  void add_feedback(std::span<CalibratedInput> inputs, CalibrationSummary& summary) {
    std::vector<LearntInput> learnt =
        learn_feedback(runner_, course_.lessons(own_text_), options_, collector_, pieces_,
                       [&](double share, bool was_saved) {
                         if (was_saved) resumed_ = steps_cost() + share * lessons_cost();
                         report(steps_cost() + share * lessons_cost());
                       });
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const std::vector<Shortfall>& shortfalls = learnt[i].shortfalls;
      inputs[i].feedback = std::move(learnt[i].feedback);
      for (std::optional<StoredFeedback>& stored : inputs[i].feedback) {
        if (!stored || options_.write) continue;
        for (Tensor* part : {&stored->order, &stored->pivots, &stored->carry})
          *part = without_its_file(*part);
      }
      if (!learnt[i].weighted.is_empty()) inputs[i].weighted = learnt[i].weighted.result();
      for (const std::string& weight : inputs[i].weights) {
        summary.matrices += shortfalls.size();
        for (std::size_t matrix = 0; matrix < shortfalls.size(); ++matrix) {
          if (shortfalls[matrix] == Shortfall::kNone) continue;
          summary.without_feedback.push_back(
              {weight, shortfalls.size() > 1 ? std::optional(matrix) : std::nullopt,
               std::string(describe(shortfalls[matrix]))});
        }
      }
    }
  }

  // Costs are counted in tokens.
  double steps_cost() const { return static_cast<double>(course_.tokens_before(course_.steps())); }
  double lessons_cost() const {
    return has_feedback_ ? kLessonCost * static_cast<double>(course_.lesson_tokens()) : 0;
  }
  double probing_cost() { return has_losses_ ? probing_tokens(runner_) / 2 : 0; }

  void report(double cost) {
    const double total = steps_cost() + lessons_cost() + probing_cost();
    if (options_.progress) options_.progress({cost / total, resumed_ / total});
  }

  const CalibrateOptions& options_;
  const Model& model_;
  const std::vector<Input>& inputs_;
  Runner runner_;
  bool has_feedback_;
  bool has_losses_;
  Course course_;
  Collector collector_;
  Pieces pieces_;
  std::vector<Tokens> own_text_;
  double resumed_ = 0;
};

}  // namespace

Plan calibrate(const CalibrateOptions& options) {
  std::vector<Input> inputs = inputs_of(texts_of(options));
  std::ranges::move(inputs_of({&options.model, 1}), std::back_inserter(inputs));
  plan_calibration_outputs(options, {}, inputs, {});
  const auto while_converting = [&](const Progress& /*of_conversion*/) {
    if (options.progress) options.progress({});
    return true;
  };
  std::optional<RunnableModel> runnable;
  runnable.emplace(options.model, options.source,
                   RunOptions{options.runner.threads, while_converting});
  inputs.insert(inputs.end(), runnable->inputs().begin(), runnable->inputs().end());
  plan_calibration_outputs(options, {}, inputs, {});

  CalibrationSummary unwanted;
  Plan plan = Calibrator(options, runnable->model(), inputs)
                  .carry_out(options.summary != nullptr ? *options.summary : unwanted);
  std::ranges::copy(runnable->warnings(), std::back_inserter(plan.warnings));
  runnable.reset();
  if (options.write) options.write(plan);
  Pieces::remove(unfinished_folder(options));
  return plan;
}

}  // namespace quantmill
