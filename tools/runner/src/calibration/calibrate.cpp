#include "quantmill/calibrate/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <optional>
#include <set>

#include "calibration/course.h"
#include "calibration/records.h"
#include "calibration/saved_state.h"
#include "corpus/records.h"
#include "importance/model_record.h"
#include "model/keys.h"
#include "plan/text_output.h"
#include "quantmill/os/program.h"
#include "quantmill/tools/model/roles.h"
#include "runnable_model.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// Factoring takes about as long as this many tokens.
constexpr double kFactoringTokens = 1500;
/// What a save is taken to cost, so that saving can be kept to a twentieth of the time.
constexpr double kSavedBytesPerSecond = 500e6;
constexpr double kWorkPerSave = 20;
constexpr double kFewestSecondsPerSave = 2;
/// In the imatrix: the checksum of the text that was saved with it.
constexpr std::string_view kSavedTextKey = "quantmill.calibration.saved_text";

std::vector<fs::path> texts_of(const CalibrateOptions& options) {
  std::vector<fs::path> texts = options.more_texts;
  if (!options.text.empty()) texts.insert(texts.begin(), options.text);
  return texts;
}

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
  if (options.save_text.empty())
    return plan_calibration(calibration, options.output, inputs, options.force);
  calibration.more_keys.set(kSavedTextKey, checksum_of(std::as_bytes(std::span(own_text))));
  Plan plan = plan_calibration(calibration, options.output, inputs, options.force);
  plan.outputs.push_back(text_output(options.save_text, std::move(own_text)));
  plan.outputs.back().replace = options.force                       ? Replace::kAnyFile
                                : holds_earlier_saved_text(options) ? Replace::kWritableFile
                                                                    : Replace::kNothing;
  check_outputs(plan);
  return plan;
}

class Calibrator {
 public:
  Calibrator(const CalibrateOptions& options, const Model& model, const std::vector<Input>& inputs,
             const SavedState& state)
      : options_(options),
        model_(model),
        inputs_(inputs),
        state_(state),
        texts_(texts_of(options)),
        runner_(model, options.runner, Products::kBlas),
        course_(runner_, texts_, options),
        records_(records_within(runner_.inputs(), options)),
        fingerprint_(fingerprint()) {}

  Plan carry_out(CalibrationSummary& summary) {
    check_disk();
    std::vector<std::string> warnings;
    load_state(warnings);
    summary = {.text_tokens = course_.text_tokens(),
               .resumed_tokens = course_.tokens_before(saved_steps_),
               .unreached = unreached_weights(model_, runner_.inputs())};
    resumed_tokens_ = static_cast<double>(summary.resumed_tokens);
    try {
      collect();
      const std::string own_text =
          options_.save_text.empty() ? "" : records_of(own_text_, runner_.tokenizer());
      Plan plan = plan_calibration_outputs(options_, finish(summary), inputs_, own_text);
      std::ranges::move(warnings, std::back_inserter(plan.warnings));
      return plan;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kInterrupted || saved_steps_ == 0) throw;
      throw Error(error.code(), fmt::format("{}; the same command resumes from {}", error.what(),
                                            state_.path().string()));
    }
  }

 private:
  Fingerprint fingerprint() const {
    Fingerprinter fingerprinter;
    fingerprinter.add_content(build_id());
    for (const Input& input : inputs_)
      fingerprinter.add_numbers(input.stamp.inode, input.stamp.size, input.stamp.modified_ns);
    for (const Adapter& adapter : options_.source.adapters)
      fingerprinter.add_numbers(std::bit_cast<std::uint64_t>(adapter.scale));
    fingerprinter.add_text(options_.source.pre_tokenizer);
    fingerprinter.add_numbers(options_.width, options_.max_memory, bytes_of(records_));
    course_.add_to(fingerprinter);
    return fingerprinter.result();
  }

  /// A save takes the place of the last one only when it is whole, and the outputs, which are no
  /// larger, are written beside it.
  void check_disk() {
    std::uint64_t bytes = bytes_of(records_);
    for (const SharedInput& input : runner_.inputs())
      bytes += 2 * sizeof(double) * input.columns * input.matrices;
    const std::uint64_t needed = bytes + std::max(bytes, options_.spare_bytes);
    const std::uint64_t saved = FileStamp::of(state_.path()).value_or(FileStamp{}).size;
    Plan plan;
    Output& output = plan.outputs.emplace_back();
    output.name = state_.path();
    output.files.push_back({output.name, nullptr, needed - std::min(bytes, saved)});
    if (const auto lack = lack_of_space(plan)) throw Error(ErrorCode::kIo, *lack);
  }

  void load_state(std::vector<std::string>& warnings) {
    try {
      saved_steps_ = state_.load(fingerprint_, records_, own_text_);
    } catch (const Error&) {
      warnings.push_back(
          fmt::format("{} was damaged, so the calibration began anew", state_.path().string()));
      own_text_.clear();
      records_.clear();
      records_ = records_within(runner_.inputs(), options_);
    }
  }

  void save_state(std::size_t steps_done) {
    state_.save(fingerprint_, records_, own_text_, steps_done, runner_.threads());
    saved_steps_ = steps_done;
  }

  void collect() {
    using Clock = std::chrono::steady_clock;
    const std::chrono::duration<double> between_saves(
        std::max(kFewestSecondsPerSave,
                 kWorkPerSave * static_cast<double>(bytes_of(records_)) / kSavedBytesPerSecond));
    Clock::time_point saved = Clock::now();
    Collector collector(runner_, records_);
    for (std::size_t step = saved_steps_; step < course_.steps(); ++step) {
      const auto before = static_cast<double>(course_.tokens_before(step));
      const auto after = static_cast<double>(course_.tokens_before(step + 1));
      std::ranges::move(
          course_.take(step, collector,
                       [&](double share) { report(std::lerp(before, after, share)); }),
          std::back_inserter(own_text_));
      try {
        report(after);
      } catch (...) {
        save_state(step + 1);
        throw;
      }
      if (Clock::now() - saved < between_saves) continue;
      save_state(step + 1);
      saved = Clock::now();
    }
  }

  Calibration finish(CalibrationSummary& summary) {
    for (const Tokens& tokens : own_text_) summary.own_tokens += tokens.size();
    const std::uint64_t tokens = texts_.empty() ? summary.own_tokens : summary.text_tokens;
    Calibration calibration{
        .chunk_size = options_.context,
        .chunks = static_cast<std::uint32_t>(std::max<std::uint64_t>(tokens / options_.context, 1)),
        .model = record_model(model_)};
    for (const fs::path& text : texts_) calibration.datasets.push_back(text.filename().string());
    if (texts_.empty()) calibration.datasets = {"the model's own text"};
    calibration.inputs =
        conclude(runner_.inputs(), records_, runner_.threads(), summary, [&](double share) {
          report(static_cast<double>(course_.tokens_before(course_.steps())) +
                 share * kFactoringTokens);
        });
    return calibration;
  }

  void report(double tokens) const {
    const double total =
        static_cast<double>(course_.tokens_before(course_.steps())) + kFactoringTokens;
    if (options_.progress) options_.progress({tokens / total, resumed_tokens_ / total});
  }

  const CalibrateOptions& options_;
  const Model& model_;
  const std::vector<Input>& inputs_;
  const SavedState& state_;
  std::vector<fs::path> texts_;
  Runner runner_;
  Course course_;
  Records records_;
  Fingerprint fingerprint_;
  std::vector<Tokens> own_text_;
  std::size_t saved_steps_ = 0;
  double resumed_tokens_ = 0;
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

  const SavedState state(options.output, inputs, options.force);
  CalibrationSummary unwanted;
  Plan plan = Calibrator(options, runnable->model(), inputs, state)
                  .carry_out(options.summary != nullptr ? *options.summary : unwanted);
  std::ranges::copy(runnable->warnings(), std::back_inserter(plan.warnings));
  runnable.reset();
  if (options.write) options.write(plan);
  state.remove();
  return plan;
}

}  // namespace quantmill
