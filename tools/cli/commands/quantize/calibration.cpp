#include "commands/quantize/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <fstream>
#include <iterator>

#include "calibration_flags.h"
#include "console/console.h"
#include "flags.h"
#include "quantmill/os/file.h"
#include "quantmill/os/program.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/importance/stand_in.h"
#include "quantmill/tools/plan/calibration.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "runner_flags.h"
#include "view/calibration_view.h"

namespace quantmill::cli {
namespace {

/// A folder beside the first output, which lasts until the outputs are whole. It has the
/// calibration, unless that is kept elsewhere, and a receipt that says what a finished one is for.
class CalibrationFolder {
 public:
  CalibrationFolder(const Output& output, const Source& source, CalibrateOptions options)
      : path_(output.partial_folder().replace_extension(".quantmill-imatrix")),
        source_(source),
        options_(std::move(options)) {
    if (options_.output.empty()) {
      options_.output = own_imatrix();
      options_.force = true;
    }
  }
  CalibrationFolder(const CalibrationFolder&) = delete;
  CalibrationFolder& operator=(const CalibrationFolder&) = delete;

  /// Removes the folder if nothing is in it.
  ~CalibrationFolder() {
    std::error_code not_empty;
    if (std::filesystem::is_directory(path_, not_empty)) std::filesystem::remove(path_, not_empty);
  }

  const CalibrateOptions& options() const noexcept { return options_; }

  void make() const {
    if (!std::filesystem::is_directory(path_)) make_folder(path_);
  }

  bool has_finished_calibration() const {
    const auto is_file = [](const std::filesystem::path& text) {
      return std::filesystem::is_regular_file(text);
    };
    std::ifstream file(path_ / "receipt", std::ios::binary);
    return std::ranges::all_of(options_.more_texts, is_file) &&
           std::string(std::istreambuf_iterator(file), {}) == receipt();
  }

  /// One that is cut short only fails to match.
  void write_receipt() const { std::ofstream(path_ / "receipt", std::ios::binary) << receipt(); }

  /// Removes what earlier commands with other flags have left too, but never a kept calibration.
  void clear() const {
    std::error_code ignored;
    std::filesystem::remove(path_ / "receipt", ignored);
    if (options_.output != own_imatrix() &&
        std::filesystem::equivalent(folder_of(options_.output), path_, ignored)) {
      return;
    }
    const std::string prefix = own_imatrix().stem().string() + '.';
    for (const auto& entry : std::filesystem::directory_iterator(path_, ignored)) {
      if (entry.path().filename().string().starts_with(prefix))
        std::filesystem::remove_all(entry, ignored);
    }
  }

 private:
  /// The outputs record this file's name, so it is the same for all.
  std::filesystem::path own_imatrix() const { return path_ / "calibration.gguf"; }

  std::string receipt() const {
    std::vector<std::filesystem::path> files = options_.more_texts;
    files.insert(files.end(), {options_.output, feedback_path(options_.output)});
    Fingerprinter fingerprinter;
    fingerprinter.add_content(build_id());
    for (const std::vector<Input>& inputs : {source_.inputs, inputs_of(files)}) {
      for (const Input& input : inputs)
        fingerprinter.add_numbers(input.stamp.inode, input.stamp.size, input.stamp.modified_ns);
    }
    for (const Adapter& adapter : options_.source.adapters)
      fingerprinter.add_numbers(std::bit_cast<std::uint64_t>(adapter.scale));
    fingerprinter.add_text(options_.source.pre_tokenizer);
    fingerprinter.add_numbers(options_.context, options_.chunks, options_.width,
                              options_.max_memory, options_.text_only, options_.seed,
                              options_.losses);
    return std::string(as_text(fingerprinter.result()));
  }

  std::filesystem::path path_;
  const Source& source_;
  CalibrateOptions options_;
};

bool has_use_for_calibration(const Plan& plan) {
  return std::ranges::any_of(plan.outputs, [](const Output& output) {
    return std::ranges::any_of(output.tensors, [](const PlannedTensor& tensor) {
      return tensor.importance && !tensor.importance->guessed;
    });
  });
}

Plan plan_of(const Quantizing& quantizing) {
  return plan_quantize(quantizing.source, quantizing.targets, quantizing.options);
}

/// Plans with a stand-in for the calibration, and checks what else can be known beforehand.
Plan rehearse(const CalibrateOptions& calibration, Quantizing quantizing) {
  if (quantizing.source.kind == Source::Kind::kSafetensors) {
    throw Error(ErrorCode::kUnsupported,
                "--calibrate needs a GGUF model or a language model's folder");
  }
  if (calibration.text_only && calibration.more_texts.empty())
    throw Error(ErrorCode::kInvalidArgument, "--text-only needs --text");
  for (const std::filesystem::path& text : calibration.more_texts) {
    if (!std::filesystem::exists(text)) throw io_error(text, "open", ENOENT);
  }
  quantizing.options.imatrix.imatrices = {stand_in_imatrix(quantizing.source)};
  Plan plan = plan_of(quantizing);
  if (!calibration.output.empty()) {
    Plan all = plan_calibration({}, calibration.output, plan.inputs, calibration.force);
    std::ranges::copy(plan.outputs, std::back_inserter(all.outputs));
    check_outputs(all);
  }
  return plan;
}

void calibrate_into_folder(const Invocation& invocation, const CalibrationFolder& folder,
                           const Source& source, CalibrationSummary& summary) {
  CalibrateOptions options = folder.options();
  options.summary = &summary;
  options.write = [&](const Plan& plan) {
    for (const std::string& text : plan.warnings) {
      if (std::ranges::count(source.warnings, text) == 0) invocation.warn(text);
    }
    run(plan, {.threads = options.runner.threads});
    folder.write_receipt();
  };
  folder.make();
  calibrate_with_bar(invocation, options);
}

}  // namespace

void add_calibration_request(CLI::App& app, CalibrationRequest& request) {
  CLI::Option* wanted = app.add_flag("--calibrate", request.is_wanted,
                                     "Calibrate first, on the model's own text and any --text")
                            ->excludes("--imatrix");
  const std::size_t first = app.get_options().size();
  add_valued(app, "--text", "FILE", "Plain text or JSON Lines to calibrate on; repeatable",
             [&](const std::string& path) { request.options.more_texts.emplace_back(path); });
  add_valued(app, "--save-imatrix", "FILE", "Keep the calibration, for --imatrix",
             [&](const std::string& path) {
               if (path.empty())
                 throw Error(ErrorCode::kInvalidArgument, "--save-imatrix names no file");
               request.options.output = path;
             });
  add_calibration_flags(app, request.options);
  const std::vector<CLI::Option*> options = app.get_options();
  for (CLI::Option* option : std::span(options).subspan(first)) option->needs(wanted);
}

void require_calibrator(const Invocation& invocation) {
  if (invocation.means.meet_team) {
    throw Error(ErrorCode::kUnsupported,
                "--calibrate runs in one process; run `quantmill calibrate` first, and give its "
                "file to quantmill-mpi with --imatrix");
  }
  require_runner(invocation);
}

int calibrate_and_quantize(const Invocation& invocation, const CalibrationRequest& request,
                           Quantizing quantizing) {
  CalibrateOptions options = request.options;
  options.force = quantizing.run.force;
  options.runner.threads = quantizing.run.threads;
  std::ranges::copy(options.more_texts, std::back_inserter(quantizing.options.other_inputs));
  Plan rehearsal = rehearse(options, quantizing);
  if (options.output.empty() && !has_use_for_calibration(rehearsal)) {
    Plan plan = plan_of(quantizing);
    plan.warnings.emplace_back(
        "no tensor gets a type that uses importance, so nothing is calibrated");
    return execute(invocation, std::move(plan), quantizing.run, quantizing.report);
  }
  const bool has_budget = std::ranges::any_of(
      quantizing.targets, [](const Target& target) { return target.budget.has_value(); });
  if (quantizing.run.dry_run) {
    if (has_budget) {
      rehearsal.warnings.emplace_back(
          "a dry run does not calibrate, so the size target will choose other types than these");
    }
    return execute(invocation, std::move(rehearsal), quantizing.run, quantizing.report);
  }

  if (options.output.empty()) {
    options.spare_bytes = rehearsal.byte_size();
    options.losses &= has_budget;
  }
  const CalibrationFolder folder(rehearsal.outputs.front(), quantizing.source, options);
  CalibrationSummary summary;
  JsonAddition addition;
  if (!folder.has_finished_calibration()) {
    if (const auto lack = lack_of_space(rehearsal)) throw Error(ErrorCode::kIo, *lack);
    if (quantizing.report) quantizing.report(rehearsal);
    calibrate_into_folder(invocation, folder, quantizing.source, summary);
    if (!quantizing.run.json) print_calibration(invocation, summary);
    addition = calibration_json(invocation, summary);
  } else if (!quantizing.run.json && !console_mode().quiet) {
    fmt::print("Using the calibration of an earlier run.\n");
  }

  quantizing.options.imatrix.imatrices = {folder.options().output};
  try {
    execute(invocation, plan_of(quantizing), quantizing.run, quantizing.report, addition);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInterrupted) throw;
    throw Error(error.code(), fmt::format("{}; the calibration is kept in {} for the same command",
                                          error.what(), folder.options().output.string()));
  }
  folder.clear();
  return 0;
}

}  // namespace quantmill::cli
