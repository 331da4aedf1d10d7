// The steps of a run: claim the outputs, write, publish. In a team, rank 0 does the first and the
// last, and after each step all learn whether one has failed.
#include "quantmill/tools/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <exception>
#include <fstream>
#include <optional>

#include "plan/outputs/partial_folder.h"
#include "quantmill/quant/isa.h"
#include "quantmill/tools/source/source_reader.h"
#include "run/workers.h"
#include "run/workspace/workspace.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

class Alone final : public Team {
 public:
  std::size_t rank() const override { return 0; }
  std::size_t size() const override { return 1; }
  std::vector<std::string> gather(const std::string& message) override { return {message}; }
  std::unique_ptr<OpenFile> open(const std::filesystem::path& path) override {
    return std::make_unique<SystemFile>(path, SystemFile::Mode::kUpdate);
  }
};

/// Thrown in a member that stops because another has failed.
struct OtherMemberFailed {};

const Input* changed_input(const Plan& plan) {
  const auto input = std::ranges::find_if(plan.inputs, [](const Input& each) {
    return !each.path.empty() && FileStamp::of(each.path) != each.stamp;
  });
  return input == plan.inputs.end() ? nullptr : &*input;
}

class Run {
 public:
  Run(const Plan& plan, const RunOptions& options)
      : plan_(plan), options_(options), team_(options.team != nullptr ? *options.team : alone_) {}

  RunResult carry_out() {
    active_isa();  // A bad QUANTMILL_ISA is nobody's fault among the tensors.
    RunResult result;
    try {
      together([&] { check(); });
      compare_plans();
      together([&] { claim(); });
      together([&] { result = write(); });
      together([&] { publish(); });
    } catch (const Error& error) {
      // A changed input explains whatever else went wrong.
      const Input* changed = publishing_ ? nullptr : changed_input(plan_);
      if (changed != nullptr) throw changed_error(changed->path);
      if (error.code() == ErrorCode::kNotFinite || error.code() == ErrorCode::kValueTooLarge) throw;
      throw Error(error.code(), error.what() + keep_partial_files());
    } catch (...) {
      keep_partial_files();
      throw;
    }
    return result;
  }

 private:
  /// Does a step in every member, and throws in all if it throws in one.
  void together(const std::function<void()>& step) {
    std::exception_ptr own;
    std::string message;  // The error's code as one byte, then its text.
    try {
      step();
    } catch (const OtherMemberFailed&) {
      message.clear();
    } catch (const Error& error) {
      own = std::current_exception();
      message = static_cast<char>(error.code()) + std::string(error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      const int cause = error.code().default_error_condition().value();
      const Error same = io_error(error.path1(), "use it", cause);
      own = std::make_exception_ptr(same);
      message = static_cast<char>(same.code()) + std::string(same.what());
    } catch (...) {
      own = std::current_exception();
      message = static_cast<char>(ErrorCode::kInterrupted) + std::string("stopped");
    }
    if (own && writing_ && team_.size() > 1) std::ofstream{failure_file(plan_.outputs.front())};

    const std::vector<std::string> messages = team_.gather(message);
    if (own) std::rethrow_exception(own);
    for (std::size_t rank = 0; rank < messages.size(); ++rank) {
      if (messages[rank].empty()) continue;
      throw Error(static_cast<ErrorCode>(messages[rank][0]),
                  fmt::format("rank {}: {}", rank, messages[rank].substr(1)));
    }
  }

  void check() {
    if (plan_.outputs.empty()) throw Error(ErrorCode::kInvalidArgument, "the plan has no output");
    if (const Input* input = changed_input(plan_)) throw changed_error(input->path);
    check_outputs(plan_);
    for (const Output& output : plan_.outputs) {
      fingerprints_.push_back(fingerprint_of(plan_, output));
    }
  }

  void compare_plans() {
    const std::string own(reinterpret_cast<const char*>(fingerprints_.data()),
                          fingerprints_.size() * sizeof(Fingerprint));
    const std::vector<std::string> all = team_.gather(own);
    if (std::ranges::count(all, own) != std::ssize(all)) {
      throw Error(ErrorCode::kRefused,
                  "the ranks made different plans; all must run one build on the same files");
    }
  }

  void claim() {
    if (team_.rank() != 0) return;
    for (const Output& output : plan_.outputs) workspaces_.emplace_back(output);
    if (std::ranges::any_of(workspaces_, &Workspace::has_undone_publication)) check_outputs(plan_);
    if (const auto lack = lack_of_space(plan_)) throw Error(ErrorCode::kIo, *lack);
    // The other members would not know of a clone, and nobody would look at its values.
    const bool may_clone = team_.size() == 1 && !plan_.require_finite;
    for (std::size_t i = 0; i < workspaces_.size(); ++i) {
      report({});
      if (!workspaces_[i].prepare(fingerprints_[i], may_clone)) continue;
      if (!uncloned_) uncloned_ = plan_;
      std::vector<PlannedTensor>& tensors = uncloned_->outputs[i].tensors;
      for (const PlannedTensor& tensor : tensors) bytes_cloned_ += tensor.byte_size();
      tensors.clear();
    }
  }

  RunResult write() {
    using Clock = std::chrono::steady_clock;
    writing_ = true;
    Clock::time_point looked = Clock::now();
    const auto watch = [&](const Progress& progress) {
      report(progress);
      if (team_.size() == 1 || Clock::now() - looked < std::chrono::seconds(1)) return;
      looked = Clock::now();
      if (FileStamp::of(failure_file(plan_.outputs.front()))) throw OtherMemberFailed();
    };
    RunResult result = write_share(uncloned_ ? *uncloned_ : plan_, team_, options_.threads, watch);
    result.bytes_written += bytes_cloned_;
    return result;
  }

  void publish() {
    writing_ = false;
    if (team_.rank() != 0) return;
    for (Workspace& workspace : workspaces_) workspace.seal();
    report({1, resumed_});
    if (const Input* input = changed_input(plan_)) throw changed_error(input->path);
    check_written_outputs(plan_);
    publishing_ = true;
    for (Workspace& workspace : workspaces_) workspace.publish();
  }

  void report(const Progress& progress) {
    resumed_ = progress.resumed;
    if (options_.progress && !options_.progress(progress)) {
      throw Error(ErrorCode::kInterrupted, "interrupted");
    }
  }

  /// Returns the end of a message that says where they are.
  std::string keep_partial_files() {
    std::vector<std::string> folders;
    for (Workspace& workspace : workspaces_) {
      if (workspace.keep()) folders.push_back(workspace.folder().string());
    }
    if (folders.empty()) return {};
    return "; the same command resumes from the partial files in " + joined(folders, ", ");
  }

  const Plan& plan_;
  const RunOptions& options_;
  Alone alone_;
  Team& team_;
  std::vector<Fingerprint> fingerprints_;
  std::deque<Workspace> workspaces_;
  std::optional<Plan> uncloned_;  ///< What is left to write, if any output was cloned.
  std::uint64_t bytes_cloned_ = 0;
  double resumed_ = 0;
  bool writing_ = false;
  bool publishing_ = false;
};

}  // namespace

RunResult run(const Plan& plan, const RunOptions& options) {
  return Run(plan, options).carry_out();
}

}  // namespace quantmill
