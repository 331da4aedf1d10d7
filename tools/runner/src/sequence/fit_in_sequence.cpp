// Fitting in sequence: a clean stream and a quantized one for each output go through the stages
// side by side. The clean one gives the moments, so the outputs share those and do not affect each
// other.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "calibration/collector.h"
#include "calibration/course.h"
#include "calibration/own_text_keys.h"
#include "linear_algebra.h"
#include "pieces.h"
#include "quantmill/calibrate/calibrate.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "runnable_model.h"
#include "sequence/fitted_tensor.h"

namespace quantmill {
namespace {

/// Of the regressions, in medians of the moments' diagonal.
constexpr double kCorrectionDamping = 0.5;

/// One output on its way through the stages.
struct Follower {
  std::size_t number = 0;
  std::map<std::string, PlannedTensor*, std::less<>>
      tensors;  ///< To be fitted, by the model's names.
  Stream stream = {};
  Replacements replacements = {};
};

/// Fits the followers' tensors of the walk's present stage.
class StageFitter {
 public:
  StageFitter(Walk& walk, const Model& model, const CalibrateOptions& options, Effort effort,
              Pieces& pieces, int threads)
      : walk_(walk),
        input_(walk.input()),
        effort_(effort),
        pieces_(pieces),
        threads_(share_blas(threads)),
        moments_(walk, options, threads) {
    const Shape& shape = model.at(input_.weights.front()).shape();
    outputs_ = shape.rows() / shape.matrices();
    // An embedding is looked up too, where it must stay what it is.
    may_move_ = role_of(input_.weights.front()) != Role::kEmbedding;
  }

  /// Returns whether an earlier run had done it.
  bool fit(std::span<Follower> followers, const std::function<void()>& poll) {
    std::vector<Share> shares;
    for (Follower& follower : followers) {
      Share share = {&follower};
      for (const std::string& name : input_.weights) {
        const auto found = follower.tensors.find(name);
        if (found != follower.tensors.end()) share.tensors.push_back({found->second});
      }
      if (!share.tensors.empty()) shares.push_back(std::move(share));
    }
    bool was_saved = true;
    for (std::size_t first = 0; first < input_.matrices; first += moments_.round_size()) {
      regressions_.clear();
      learnt_.clear();
      for (Share& share : shares) {
        poll();
        const std::string name =
            fmt::format("fitted-{}-{}-{}", share.follower->number, walk_.stage(), first);
        std::optional<Model> piece = pieces_.load(name);
        was_saved &= piece.has_value();
        if (!piece) piece = pieces_.save(name, fit_round(share, first), threads_);
        for (std::size_t i = 0; i < share.tensors.size(); ++i)
          share.tensors[i].rounds.push_back(stored(piece->tensors()[i]));
      }
    }
    for (const Share& share : shares) put_in_place(share);
    return was_saved;
  }

 private:
  struct Growing {
    PlannedTensor* tensor;
    std::vector<SourcePtr> rounds = {};
  };
  /// A follower's part in this stage.
  struct Share {
    Follower* follower;
    std::vector<Growing> tensors = {};
    std::optional<Drift> drift = {};
    std::optional<Correction> of_inputs = {};  ///< It holds for all rounds.
  };

  void learn(std::size_t first) {
    learnt_ = moments_.learn(first, std::min(moments_.round_size(), input_.matrices - first));
    if (!importance_) {
      ColumnSums sums(input_);
      moments_.for_each(0, input_.matrices, [&](std::size_t matrix, int /*threads*/) {
        sums.add(matrix, walk_.weigh(walk_.stream().rows[matrix]).fitted);
      });
      const SquareSums squares = sums.result();
      importance_ = Importance{Bytes::copy_of(std::as_bytes(std::span(squares.squares))),
                               squares.tokens, true};
    }
    if (!may_move_ || (input_.matrices > 1 && !Drift::aims_at_outcome(walk_, outputs_))) return;
    regressions_.resize(learnt_.size());
    moments_.for_each(0, learnt_.size(), [&](std::size_t place, int threads) {
      if (const std::optional<Moments>& own = learnt_[place].moments)
        regressions_[place].emplace(*own, kCorrectionDamping, threads);
    });
  }

  const Regression* regression_on_all_tokens() {
    if (input_.matrices == 1) return regressions_[0] ? &*regressions_[0] : nullptr;
    if (!shared_ && moments_.shared() != nullptr)
      shared_.emplace(*moments_.shared(), kCorrectionDamping, threads_);
    return shared_ ? &*shared_ : nullptr;
  }

  Correction correction_for(Share& share, std::size_t first) {
    if (!may_move_ || share.follower->replacements.empty()) return {};
    Drift& drift =
        share.drift ? *share.drift : share.drift.emplace(walk_, share.follower->stream, outputs_);
    if (Drift::aims_at_outcome(walk_, outputs_))
      return drift.of_outcome(regressions_, first, moments_);
    if (share.of_inputs) return *share.of_inputs;
    const Regression* regression = regression_on_all_tokens();
    return regression != nullptr ? drift.of_inputs(*regression, threads_) : Correction();
  }

  std::vector<NamedTensor> fit_round(Share& share, std::size_t first) {
    if (learnt_.empty()) learn(first);
    Correction correction = correction_for(share, first);
    std::vector<NamedTensor> results;
    for (const Growing& growing : share.tensors) {
      results.emplace_back(std::to_string(results.size()),
                           encode_round(*growing.tensor, {first, learnt_, importance_.value()},
                                        correction, effort_, threads_));
    }
    if (first + learnt_.size() == input_.matrices) {
      share.drift.reset();
      share.of_inputs.reset();
    } else if (!correction.of_inputs.empty()) {
      share.of_inputs = std::move(correction);
    }
    return results;
  }

  static void put_in_place(const Share& share) {
    for (const Growing& growing : share.tensors) {
      PlannedTensor& tensor = *growing.tensor;
      const SourcePtr fitted = reshape(concatenate(growing.rounds, 0), tensor.shape());
      tensor.source.values = fitted;
      share.follower->replacements[tensor.source.name] = [fitted](std::uint64_t first,
                                                                  std::span<float> rows) {
        SourceReader().read_values(*fitted, first * fitted->shape().row_length(), rows);
      };
    }
  }

  Walk& walk_;
  const SharedInput& input_;
  Effort effort_;
  Pieces& pieces_;
  int threads_;
  StageMoments moments_;
  std::size_t outputs_ = 0;
  bool may_move_ = true;
  std::optional<Importance> importance_;
  std::optional<Regression> shared_;
  // Of the present round.
  std::vector<LearntMatrix> learnt_;
  std::vector<std::optional<Regression>> regressions_;
};

std::vector<Follower> followers_of(Plan& plan, const Model& model) {
  std::vector<Follower> followers;
  for (Output& output : plan.outputs) {
    Follower follower = {followers.size(), {}};
    for (PlannedTensor& tensor : output.tensors) {
      if (gains_by_fitting(tensor, model)) follower.tensors.emplace(tensor.source.name, &tensor);
    }
    if (!follower.tensors.empty()) followers.push_back(std::move(follower));
  }
  return followers;
}

class SequenceFitter {
 public:
  SequenceFitter(Plan& plan, const SequenceOptions& options, const RunnableModel& runnable,
                 std::vector<Follower> followers)
      : plan_(plan),
        options_(options.calibration),
        model_(runnable.model()),
        followers_(std::move(followers)),
        runner_(model_, options_.runner, Products::kBlas),
        lessons_(lessons()),
        pieces_(options.folder, fingerprint(runnable)) {}

  void carry_out() {
    std::uint64_t bytes = 0;
    for (const Follower& follower : followers_) {
      for (const auto& [name, tensor] : follower.tensors) bytes += tensor->byte_size();
    }
    check_space_beside(pieces_.folder(), bytes - std::min(bytes, pieces_.bytes()));

    std::uint64_t tokens = 0;
    for (const Lesson& lesson : lessons_) tokens += lesson.tokens.size();
    // The clean stream is at two stages at once, and so is each other one for a moment.
    const std::uint64_t streams =
        options_.max_memory / 2 / (tokens * Stages::bytes_per_token(runner_));
    const std::size_t at_once = std::max<std::uint64_t>(streams, 3) - 2;
    for (std::size_t first = 0; first < followers_.size(); first += at_once)
      sweep(std::span(followers_).subspan(first, std::min(at_once, followers_.size() - first)));
    std::ranges::copy(pieces_.warnings(), std::back_inserter(plan_.warnings));
  }

  bool has_saved_work() const noexcept { return pieces_.has_some(); }

 private:
  std::vector<Lesson> lessons() {
    const Course course(runner_, options_, true);
    std::vector<Tokens> own_text;
    if (!has_legacy_name(options_.output)) {
      try {
        own_text = read_own_text_keys(Model::open_shard(options_.output).metadata(),
                                      runner_.tokenizer().size());
      } catch (const Error& error) {
        if (error.code() != ErrorCode::kWrongFormat) throw error.within(options_.output.string());
      }
    }
    const std::size_t rounds = own_text.empty() ? course.rounds() : 0;
    for (std::size_t round = 0; round < rounds; ++round) {
      std::ranges::move(course.take(round, nullptr, [&](double /*share*/) { report(); }),
                        std::back_inserter(own_text));
    }
    return course.lessons(own_text);
  }

  Fingerprint fingerprint(const RunnableModel& runnable) const {
    Fingerprinter fingerprinter;
    add_calibration(options_, runnable.inputs(), fingerprinter);
    fingerprinter.add_numbers(plan_.effort, options_.text_only);
    for (const Lesson& lesson : lessons_)
      fingerprinter.add_content(std::as_bytes(std::span(lesson.tokens)));
    for (const Follower& follower : followers_) {
      for (const auto& [name, tensor] : follower.tensors) {
        fingerprinter.add_text(name);
        fingerprinter.add_numbers(follower.number, tensor->type);
      }
    }
    return fingerprinter.result();
  }

  void sweep(std::span<Follower> followers) {
    Walk walk(runner_, lessons_, [&] { report(); });
    const double share = static_cast<double>(followers.size()) /
                         static_cast<double>(followers_.size() * walk.stages().size());
    while (walk.next()) {
      for (Follower& follower : followers) {
        follower.stream = follower.replacements.empty()
                              ? walk.stream()
                              : walk.stages().advance(follower.stream, walk.stage(),
                                                      {.replacements = &follower.replacements});
      }
      const bool was_saved =
          StageFitter(walk, model_, options_, plan_.effort, pieces_, runner_.threads())
              .fit(followers, [&] { report(); });
      progress_.done += share;
      if (was_saved) progress_.resumed += share;
    }
    for (Follower& follower : followers) follower.stream = {};
  }

  void report() const {
    if (options_.progress) options_.progress(progress_);
  }

  Plan& plan_;
  const CalibrateOptions& options_;
  const Model& model_;
  std::vector<Follower> followers_;
  Progress progress_;
  Runner runner_;
  std::vector<Lesson> lessons_;
  Pieces pieces_;
};

void fit_outputs(Plan& plan, const SequenceOptions& options) {
  const CalibrateOptions& calibration = options.calibration;
  const auto while_converting = [&](const Progress& /*of_conversion*/) {
    if (calibration.progress) calibration.progress({});
    return true;
  };
  const RunnableModel runnable(calibration.model, calibration.source,
                               {calibration.runner.threads, while_converting});
  std::vector<Follower> followers = followers_of(plan, runnable.model());
  if (followers.empty()) return;
  SequenceFitter fitter(plan, options, runnable, std::move(followers));
  try {
    fitter.carry_out();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kInterrupted || !fitter.has_saved_work()) throw;
    throw Error(error.code(), fmt::format("{}; the same command resumes from {}", error.what(),
                                          options.folder.string()));
  }
}

}  // namespace

void fit_in_sequence(Plan plan, const SequenceOptions& options) {
  check_outputs(plan);
  fit_outputs(plan, options);
  options.write(plan);
  plan = {};
  Pieces::remove(options.folder);
}

}  // namespace quantmill
