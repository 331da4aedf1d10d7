#include "calibration/course.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>

#include "corpus/corpus.h"
#include "corpus/own_text.h"
#include "quantmill/os/program.h"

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
/// Feedback gains little from more of a text than this.
constexpr std::uint64_t kMostTextInLessons = 32768;
constexpr std::uint64_t kMostOpenings = 256;
constexpr std::uint64_t kTokensPerOpening = 32;

std::uint64_t own_tokens_for(std::uint64_t text_tokens, const CalibrateOptions& options) {
  if (text_tokens == 0)
    return options.chunks > 0 ? std::uint64_t{options.chunks} * options.context : kOwnTokens;
  if (options.imatrix_only) return 0;
  return options.text_only ? kJudgingTokens
                           : std::clamp(text_tokens / 2, kFewestOwnTokens, kOwnTokens);
}

/// Whether item `place` is among an evenly spread share of a list, which starts with the first.
bool is_in_share(std::size_t place, double share) {
  const auto before = static_cast<double>(place);
  return std::ceil((before + 1) * share) > std::ceil(before * share);
}

double share_within(std::uint64_t most, std::uint64_t all) {
  return all <= most ? 1 : static_cast<double>(most) / static_cast<double>(all);
}

/// The same tokens in sequences of `length`. A model with learnt positions takes other directions
/// at each, and feedback would push error into those of the positions that no lesson reached: in
/// GPT-2's attention, that tripled the loss past the end of the model's own text.
std::vector<Tokens> joined_to(std::size_t length, std::span<const Tokens> sequences,
                              std::optional<Token> opening) {
  std::vector<Tokens> joined;
  for (const Tokens& sequence : sequences) {
    for (const Token token : sequence) {
      if (joined.empty() || joined.back().size() >= length) {
        joined.push_back(opening && token != *opening ? Tokens{*opening} : Tokens());
      }
      joined.back().push_back(token);
    }
  }
  return joined;
}

/// Where no special token opens a text, any token may have to become the attention sink, and the
/// few that opened the lessons do not show how. These pairs of tokens from the lessons do.
std::vector<Lesson> openings_from(std::span<const Lesson> lessons, std::uint64_t count) {
  std::vector<Tokens> pairs;
  for (const Lesson& lesson : lessons) {
    for (std::size_t i = 1; lesson.for_fitting && i + 1 < lesson.tokens.size(); ++i)
      pairs.push_back({lesson.tokens[i], lesson.tokens[i + 1]});
  }
  const auto lot = [](const Tokens& pair) { return checksum_of(std::as_bytes(std::span(pair))); };
  std::ranges::sort(pairs, {}, lot);
  std::set<Token> seen;
  std::vector<Lesson> openings;
  for (Tokens& pair : pairs) {
    if (openings.size() < count && seen.insert(pair[0]).second)
      openings.push_back({.tokens = std::move(pair), .for_fitting = true});
  }
  return openings;
}

}  // namespace

std::vector<std::filesystem::path> texts_of(const CalibrateOptions& options) {
  std::vector<std::filesystem::path> texts = options.more_texts;
  if (!options.text.empty()) texts.insert(texts.begin(), options.text);
  return texts;
}

void add_calibration(const CalibrateOptions& options, std::span<const Input> inputs,
                     Fingerprinter& fingerprinter) {
  fingerprinter.add_content(build_id());
  for (const Input& input : inputs)
    fingerprinter.add_numbers(input.stamp.inode, input.stamp.size, input.stamp.modified_ns);
  for (const Adapter& adapter : options.source.adapters)
    fingerprinter.add_numbers(std::bit_cast<std::uint64_t>(adapter.scale));
  fingerprinter.add_text(options.source.pre_tokenizer);
  fingerprinter.add_numbers(options.width, options.max_memory, options.imatrix_only);
}

Course::Course(Runner& runner, const CalibrateOptions& options, bool has_lessons)
    : runner_(runner), options_(options) {
  std::vector<Tokens> sequences;
  if (const std::vector texts = texts_of(options); !texts.empty()) {
    sequences = read_sequences(runner, texts, options.context, options.chunks);
  } else if (options.text_only) {
    throw Error(ErrorCode::kInvalidArgument, "`text_only` needs a text");
  }
  for (const Tokens& tokens : sequences) text_tokens_ += tokens.size();
  const std::uint64_t own = own_tokens_for(text_tokens_, options);
  rounds_ = (own + kMostRoundTokens - 1) / kMostRoundTokens;
  round_tokens_ = rounds_ == 0 ? 0 : (own + rounds_ - 1) / rounds_;

  // Half of the memory is for the stream, which is at two stages at once.
  const std::uint64_t room = options.max_memory / 4 / Stages::bytes_per_token(runner);
  lesson_share_ = share_within(std::max<std::uint64_t>(room, 1), lesson_tokens());
  const double text_share = lesson_share_ * share_within(kMostTextInLessons, text_tokens_);
  std::uint64_t in_step = 0;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    // Stages reach no prediction layer.
    const bool is_summed_in_stages = has_lessons && is_in_share(i, text_share) &&
                                     sequences[i].size() <= Stages::kLongestSequence &&
                                     !runner.predicts();
    if (is_in_share(i, text_share))
      text_lessons_.push_back({sequences[i], is_summed_in_stages, true});
    if (is_summed_in_stages) continue;
    whole_tokens_ += sequences[i].size();
    in_step += sequences[i].size();
    whole_.push_back(std::move(sequences[i]));
    if (in_step < options.context) continue;
    cuts_.push_back(whole_.size());
    in_step = 0;
  }
  if (in_step > 0) cuts_.push_back(whole_.size());
}

std::uint64_t Course::tokens_before(std::size_t step) const {
  if (step <= rounds_) return step * round_tokens_;
  return own_tokens() + whole_tokens_ * cuts_[step - rounds_] / whole_.size();
}

std::uint64_t Course::lesson_tokens() const noexcept {
  const std::uint64_t wanted = own_tokens() + std::min(text_tokens_, kMostTextInLessons);
  return static_cast<std::uint64_t>(lesson_share_ * static_cast<double>(wanted));
}

void Course::add_to(Fingerprinter& fingerprinter) const {
  fingerprinter.add_numbers(options_.context, options_.seed, options_.text_only, rounds_,
                            round_tokens_, whole_.size());
  for (const Tokens& tokens : whole_) fingerprinter.add_content(std::as_bytes(std::span(tokens)));
  for (const Lesson& lesson : text_lessons_)
    fingerprinter.add_content(std::as_bytes(std::span(lesson.tokens)));
}

std::vector<Tokens> Course::take(std::size_t step, Observer* observer,
                                 const std::function<void(double)>& progress) const {
  if (step < rounds_) {
    return write_own_text(runner_,
                          {.seed = options_.seed,
                           .tokens = round_tokens_,
                           .first_sequence = static_cast<std::uint32_t>(step * kMostRoundTokens),
                           .conversations = kConversations,
                           .shortest = kShortestOwnText,
                           .longest = kLongestOwnText,
                           .progress = progress},
                          text_tokens_ == 0 ? observer : nullptr);
  }
  const std::size_t first = cuts_[step - rounds_];
  runner_.run(std::span(whole_).subspan(first, cuts_[step - rounds_ + 1] - first),
              static_cast<std::uint32_t>(first), observer);
  return {};
}

std::vector<Lesson> Course::lessons(std::span<const Tokens> own_text) const {
  std::vector<Tokens> own;
  for (std::size_t i = 0; i < own_text.size(); ++i) {
    if (is_in_share(i, lesson_share_)) own.push_back(own_text[i]);
  }
  if (runner_.has_learnt_positions()) {
    own = joined_to(std::min<std::size_t>(Stages::kLongestSequence, runner_.longest_context()), own,
                    runner_.tokenizer().opening());
  }
  std::vector<Lesson> all;
  all.reserve(own.size() + text_lessons_.size());
  for (Tokens& tokens : own) {
    all.push_back(
        {.tokens = std::move(tokens), .for_fitting = !options_.text_only, .for_holding_out = true});
  }
  all.insert(all.end(), text_lessons_.begin(), text_lessons_.end());
  if (!runner_.tokenizer().opening()) {
    std::ranges::move(
        openings_from(all, std::min(kMostOpenings, lesson_tokens() / kTokensPerOpening)),
        std::back_inserter(all));
  }
  return all;
}

}  // namespace quantmill
