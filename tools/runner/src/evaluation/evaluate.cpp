#include "quantmill/calibrate/evaluate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "corpus/corpus.h"
#include "corpus/own_text.h"
#include "evaluation/judge.h"
#include "runnable_model.h"

namespace quantmill {
namespace {

constexpr std::uint32_t kOwnChunks = 32;

void check_vocabulary(const Model& base, const Model& file, const std::filesystem::path& path) {
  const Value* expected = base.metadata().find("tokenizer.ggml.tokens");
  const Value* found = file.metadata().find("tokenizer.ggml.tokens");
  if (expected == nullptr || (found != nullptr && *found == *expected)) return;
  std::string difference =
      fmt::format("it has {} tokens, not {}", found ? found->size() : 0, expected->size());
  for (std::size_t i = 0; found && found->size() == expected->size() && i < found->size(); ++i) {
    if (found->string_at(i) == expected->string_at(i)) continue;
    difference = fmt::format("token {} is {}, not {}", i, (*found)[i].to_string(),
                             (*expected)[i].to_string());
    break;
  }
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("{}: its vocabulary is not the base's: {}", path.string(), difference));
}

FileLoss checked_file(const Model& base, const std::filesystem::path& path) {
  const Model model = Model::open(path);
  check_vocabulary(base, model, path);
  FileLoss file = {.path = path};
  for (const Input& shard : inputs_of(model)) file.bytes += std::filesystem::file_size(shard.path);
  return file;
}

std::vector<Tokens> own_sequences(const Model& base, const EvaluateOptions& options,
                                  std::function<void(double)> progress) {
  Runner runner(base, options.runner, Products::kOwn);
  runner.check_context(std::min(options.context, runner.longest_context()));
  OwnTextOptions own = {
      .seed = options.seed,
      .tokens = std::uint64_t{options.chunks > 0 ? options.chunks : kOwnChunks} * options.context,
      .is_for_evaluation = true,
      .progress = std::move(progress)};
  own.longest = std::min(own.longest, options.context);
  return write_own_text(runner, own, nullptr);
}

Estimate perplexity_of(const Scores& scores, std::span<const std::uint32_t> counts) {
  Estimate estimate = mean_over_sequences(scores.surprise, counts);
  estimate.value = std::exp(estimate.value);
  if (estimate.error) *estimate.error *= estimate.value;
  return estimate;
}

void summarize_scores(std::span<const Scores> scores, std::span<const std::uint32_t> counts,
                      Evaluation& result) {
  for (std::size_t i = 0; i < scores.size(); ++i) {
    FileLoss& file = result.files[i];
    file.kld = mean_over_sequences(scores[i].kld, counts);
    file.kld_p99 = scores[i].klds.at(0.99);
    file.same_top = mean_over_sequences(scores[i].same_top, counts);
    file.perplexity = perplexity_of(scores[i], counts);
    for (std::size_t other = 0; other < i; ++other) {
      std::vector<double> gaps(counts.size());
      std::ranges::transform(scores[i].kld, scores[other].kld, gaps.begin(), std::minus());
      result.differences.push_back({i, other, mean_over_sequences(gaps, counts)});
    }
  }
}

}  // namespace

Evaluation evaluate(const EvaluateOptions& options) {
  // Writing a text takes about as long as two passes over it.
  const double writing = options.texts.empty() ? 2 : 0;
  const double passes = writing + 1 + static_cast<double>(options.files.size());
  const auto report = [&](double passes_done) {
    if (options.progress) options.progress({passes_done / passes});
  };
  const auto converting = [&](const Progress& /*progress*/) {
    report(0);
    return true;
  };
  const RunnableModel base(options.base, options.source, {options.runner.threads, converting});
  Evaluation result = {.warnings = base.warnings()};
  for (const std::filesystem::path& path : options.files) {
    result.files.push_back(checked_file(base.model(), path));
  }

  std::vector<Tokens> sequences;
  if (options.texts.empty()) {
    sequences = own_sequences(base.model(), options, [&](double done) { report(done * writing); });
  }
  // One model is loaded at a time, so that a GPU need hold no more than the base.
  std::optional<Runner> runner(std::in_place, base.model(), options.runner, Products::kOwnRounded);
  if (!options.texts.empty()) {
    sequences = read_sequences(*runner, options.texts, options.context, options.chunks);
  }
  std::uint64_t scored = 0;
  Judge judge(std::move(sequences), runner->tokenizer().size(), options.max_memory,
              [&](std::size_t tokens) {
                scored += tokens;
                report(writing + static_cast<double>(scored) / static_cast<double>(result.tokens));
              });
  result.sequences = judge.counts().size();
  result.tokens = judge.tokens();

  Scores base_scores(result.sequences);
  std::vector<Scores> scores(options.files.size(), base_scores);
  while (judge.advance()) {
    if (!runner) runner.emplace(base.model(), options.runner, Products::kOwnRounded);
    judge.learn(*runner, base_scores);
    runner.reset();
    for (std::size_t i = 0; i < scores.size(); ++i) {
      const Model model = Model::open(options.files[i]);
      Runner judged(model, options.runner, Products::kOwnRounded);
      judge.compare(judged, scores[i]);
    }
  }
  result.base_perplexity = perplexity_of(base_scores, judge.counts());
  summarize_scores(scores, judge.counts(), result);
  return result;
}

}  // namespace quantmill
