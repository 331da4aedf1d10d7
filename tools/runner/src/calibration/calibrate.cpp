#include "quantmill/calibrate/calibrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cmath>
#include <set>

#include "calibration/course.h"
#include "calibration/records.h"
#include "calibration/saved_state.h"
#include "corpus/records.h"
#include "model/keys.h"
#include "plan/text_output.h"
#include "quantmill/tools/model/roles.h"
#include "runner/runnable_model.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// Factoring takes about as long as this many tokens.
constexpr double kFactoringTokens = 1500;
/// What a save is taken to cost, so that saving can be kept to a twentieth of the time.
constexpr double kSavedBytesPerSecond = 500e6;
constexpr double kWorkPerSave = 20;
constexpr double kFewestSecondsPerSave = 2;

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

class Calibrator {
 public:
  Calibrator(const CalibrateOptions& options, const Model& model, std::vector<Input> inputs)
      : options_(options),
        model_(model),
        inputs_(std::move(inputs)),
        texts_(texts_of(options)),
        runner_(model, options.runner, Products::kBlas),
        course_(runner_, texts_, options),
        records_(records_within(runner_.inputs(), options)),
        state_(options.output, fingerprint()) {}

  Plan carry_out(CalibrationSummary& summary) {
    check_disk();
    const std::size_t first_step = state_.load(records_, own_text_);
    summary = {.text_tokens = course_.text_tokens(),
               .resumed_tokens = course_.tokens_before(first_step),
               .unreached = unreached_weights(model_, runner_.inputs())};
    resumed_tokens_ = static_cast<double>(summary.resumed_tokens);
    collect(first_step);
    for (const Tokens& tokens : own_text_) summary.own_tokens += tokens.size();

    const std::uint64_t tokens = texts_.empty() ? summary.own_tokens : summary.text_tokens;
    Calibration calibration{.chunk_size = options_.context,
                            .chunks = static_cast<std::uint32_t>(
                                std::max<std::uint64_t>(tokens / options_.context, 1))};
    for (const fs::path& text : texts_) calibration.datasets.push_back(text.filename().string());
    if (texts_.empty()) calibration.datasets = {"the model's own text"};
    calibration.inputs =
        conclude(runner_.inputs(), records_, runner_.threads(), summary, [&](double share) {
          report(static_cast<double>(course_.tokens_before(course_.steps())) +
                 share * kFactoringTokens);
        });
    Plan plan =
        plan_outputs(options_, calibration, inputs_,
                     options_.save_text.empty() ? "" : records_of(own_text_, runner_.tokenizer()));
    state_.remove();
    return plan;
  }

  static Plan plan_outputs(const CalibrateOptions& options, const Calibration& calibration,
                           const std::vector<Input>& inputs, const std::string& own_text) {
    Plan plan = plan_calibration(calibration, options.output, inputs, options.force);
    if (options.save_text.empty()) return plan;
    plan.outputs.push_back(text_output(options.save_text, own_text));
    plan.outputs.back().replace = options.force ? Replace::kAnyFile : Replace::kNothing;
    check_outputs(plan);
    return plan;
  }

 private:
  Fingerprint fingerprint() const {
    Fingerprinter fingerprinter;
    for (const Input& input : inputs_)
      fingerprinter.add_numbers(input.stamp.inode, input.stamp.size, input.stamp.modified_ns);
    for (const Adapter& adapter : options_.source.adapters)
      fingerprinter.add_numbers(std::bit_cast<std::uint64_t>(adapter.scale));
    fingerprinter.add_numbers(options_.width, options_.max_memory, bytes_of(records_));
    course_.add_to(fingerprinter);
    return fingerprinter.result();
  }

  /// A save takes the place of the last one only when it is whole. The companion is smaller.
  void check_disk() const {
    Plan plan;
    Output& output = plan.outputs.emplace_back();
    output.name = state_.path();
    const std::uint64_t saved = FileStamp::of(state_.path()).value_or(FileStamp{}).size;
    const std::uint64_t needed = 2 * bytes_of(records_);
    output.files.push_back({output.name, nullptr, needed - std::min(needed, saved)});
    if (const auto lack = lack_of_space(plan)) throw Error(ErrorCode::kIo, *lack);
  }

  void collect(std::size_t first_step) {
    using Clock = std::chrono::steady_clock;
    const std::chrono::duration<double> between_saves(
        std::max(kFewestSecondsPerSave,
                 kWorkPerSave * static_cast<double>(bytes_of(records_)) / kSavedBytesPerSecond));
    Clock::time_point saved = Clock::now();
    Collector collector(runner_, records_);
    for (std::size_t step = first_step; step < course_.steps(); ++step) {
      const auto before = static_cast<double>(course_.tokens_before(step));
      const auto after = static_cast<double>(course_.tokens_before(step + 1));
      std::ranges::move(
          course_.take(step, collector,
                       [&](double share) { report(std::lerp(before, after, share)); }),
          std::back_inserter(own_text_));
      try {
        report(after);
      } catch (...) {
        state_.save(records_, own_text_, step + 1, runner_.threads());
        throw;
      }
      if (Clock::now() - saved < between_saves || step + 1 == course_.steps()) continue;
      state_.save(records_, own_text_, step + 1, runner_.threads());
      saved = Clock::now();
    }
  }

  void report(double tokens) const {
    const double total =
        static_cast<double>(course_.tokens_before(course_.steps())) + kFactoringTokens;
    if (options_.progress) options_.progress({tokens / total, resumed_tokens_ / total});
  }

  const CalibrateOptions& options_;
  const Model& model_;
  std::vector<Input> inputs_;
  std::vector<fs::path> texts_;
  Runner runner_;
  Course course_;
  Records records_;
  SavedState state_;
  std::vector<Tokens> own_text_;
  double resumed_tokens_ = 0;
};

}  // namespace

Plan calibrate(const CalibrateOptions& options) {
  std::vector<Input> inputs = inputs_of(texts_of(options));
  std::ranges::move(inputs_of({&options.model, 1}), std::back_inserter(inputs));
  Calibrator::plan_outputs(options, {}, inputs, {});
  const RunnableModel runnable(options.model, options.source, {.threads = options.runner.threads});
  inputs.insert(inputs.end(), runnable.inputs().begin(), runnable.inputs().end());
  Calibrator::plan_outputs(options, {}, inputs, {});

  CalibrationSummary unwanted;
  Plan plan = Calibrator(options, runnable.model(), inputs)
                  .carry_out(options.summary != nullptr ? *options.summary : unwanted);
  plan.warnings.insert(plan.warnings.end(), runnable.warnings().begin(), runnable.warnings().end());
  return plan;
}

}  // namespace quantmill
