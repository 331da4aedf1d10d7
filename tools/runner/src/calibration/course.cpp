#include "calibration/course.h"

#include <algorithm>

#include "corpus/corpus.h"
#include "corpus/own_text.h"

namespace quantmill {
namespace {

/// What the model writes if there is no text. Beside one it writes half as much as that has,
/// between these two.
constexpr std::uint64_t kOwnTokens = 16384;
constexpr std::uint64_t kFewestOwnTokens = 4096;
/// Enough to hold some out for every matrix.
constexpr std::uint64_t kJudgingTokens = 1024;
/// On SmolLM2-135M these lost 6% less on prose, and as little on code, as half conversations of
/// 96 to 160 tokens.
constexpr double kConversations = 0.2;
constexpr std::uint32_t kShortestOwnText = 144;
constexpr std::uint32_t kLongestOwnText = 240;
/// About one sequence in each slot.
constexpr std::uint64_t kMostRoundTokens = 12288;

std::uint64_t own_tokens_for(std::uint64_t text_tokens, const CalibrateOptions& options) {
  if (text_tokens == 0)
    return options.chunks > 0 ? std::uint64_t{options.chunks} * options.context : kOwnTokens;
  return options.text_only ? kJudgingTokens
                           : std::clamp(text_tokens / 2, kFewestOwnTokens, kOwnTokens);
}

}  // namespace

Course::Course(Runner& runner, std::span<const std::filesystem::path> texts,
               const CalibrateOptions& options)
    : runner_(runner), options_(options) {
  if (!texts.empty()) {
    sequences_ = read_sequences(runner, texts, options.context, options.chunks);
  } else if (options.text_only) {
    throw Error(ErrorCode::kInvalidArgument, "`text_only` needs a text");
  }
  std::uint64_t in_step = 0;
  for (std::size_t i = 0; i < sequences_.size(); ++i) {
    text_tokens_ += sequences_[i].size();
    in_step += sequences_[i].size();
    if (in_step < options.context && i + 1 < sequences_.size()) continue;
    cuts_.push_back(i + 1);
    in_step = 0;
  }
  const std::uint64_t own = own_tokens_for(text_tokens_, options);
  rounds_ = (own + kMostRoundTokens - 1) / kMostRoundTokens;
  round_tokens_ = (own + rounds_ - 1) / rounds_;
}

std::uint64_t Course::tokens_before(std::size_t step) const {
  if (step <= rounds_) return step * round_tokens_;
  return own_tokens() + text_tokens_ * cuts_[step - rounds_] / sequences_.size();
}

void Course::add_to(Fingerprinter& fingerprinter) const {
  fingerprinter.add_numbers(options_.context, options_.seed, options_.text_only, rounds_,
                            round_tokens_);
  for (const Tokens& tokens : sequences_)
    fingerprinter.add_content(std::as_bytes(std::span(tokens)));
}

std::vector<Tokens> Course::take(std::size_t step, Collector& collector,
                                 const std::function<void(double)>& progress) const {
  std::vector<Tokens> written;
  if (step < rounds_) {
    OwnTextOptions own{.seed = options_.seed,
                       .tokens = round_tokens_,
                       .first_sequence = static_cast<std::uint32_t>(step * kMostRoundTokens),
                       .conversations = kConversations,
                       .shortest = kShortestOwnText,
                       .longest = kLongestOwnText,
                       .progress = progress};
    collector.begin(
        {.imatrix = sequences_.empty(), .moments = !options_.text_only, .holding_out = true},
        (own.shortest + own.longest) / 2.0);
    written = write_own_text(runner_, own, &collector);
  } else {
    const std::size_t first = cuts_[step - rounds_];
    collector.begin({.imatrix = true, .moments = true},
                    static_cast<double>(text_tokens_) / static_cast<double>(sequences_.size()));
    runner_.run(std::span(sequences_).subspan(first, cuts_[step - rounds_ + 1] - first),
                static_cast<std::uint32_t>(first), &collector);
  }
  collector.finish();
  return written;
}

}  // namespace quantmill
