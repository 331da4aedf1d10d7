#include "corpus/own_text.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <string>

#include "corpus/prompts.h"
#include "quantmill/quant/parallel.h"
#include "runner/vector_math.h"

namespace quantmill {
namespace {

/// A sequence under way.
struct Draft {
  std::uint32_t number = 0;
  std::size_t length = 0;  ///< Where it ends.
  Tokens tokens;           ///< Those of a prompt are here before they are run.
  std::uint32_t done = 0;
  bool is_conversation = false;
  /// The standard fixes this generator's numbers, but not those of its distributions.
  std::mt19937_64 random;
};

/// Decides how sequences begin, and how they go on.
class Author {
 public:
  Author(const ModelTokenizer& tokenizer, const OwnTextOptions& options)
      : tokenizer_(tokenizer), options_(options), prompts_(prompts_for(options.is_for_evaluation)) {
    std::mt19937_64 random = generator(~std::uint32_t{0});
    for (std::size_t i = 1; i < prompts_.size(); ++i) {
      std::swap(prompts_[i], prompts_[random() % (i + 1)]);
    }
    can_chat_ = !next_turn("?").empty();
  }

  Draft begin(std::uint32_t number) const {
    Draft draft = {.number = number, .tokens = {}, .random = generator(number)};
    const auto conversations_before = [&](double sequences) {
      return static_cast<std::size_t>(sequences * options_.conversations);
    };
    const std::size_t turn = conversations_before(number);
    draft.is_conversation = can_chat_ && conversations_before(number + 1.0) > turn;
    if (draft.is_conversation) {
      std::vector<ChatMessage> messages;
      if (draft.random() % 3 == 0) messages.push_back({"system", system_prompt(draft.random())});
      messages.push_back({"user", prompts_[turn % prompts_.size()]});
      draft.tokens = tokenizer_.tokenize_part(tokenizer_.format(messages, true).value_or(""));
    }
    if (draft.tokens.empty()) draft.tokens = {ordinary_token(draft.random)};
    if (const auto first = tokenizer_.opening(); first && draft.tokens.front() != *first) {
      draft.tokens.insert(draft.tokens.begin(), *first);
    }
    return draft;
  }

  /// Takes the token that the model chose.
  void extend(Draft& draft, Token token) const {
    if (!tokenizer_.ends_text(token)) {
      draft.tokens.push_back(token);
    } else if (draft.is_conversation) {
      const Tokens turn = next_turn(prompts_[draft.random() % prompts_.size()]);
      draft.tokens.insert(draft.tokens.end(), turn.begin(), turn.end());
    } else {
      draft.tokens.push_back(token);
      draft.length = draft.tokens.size();
    }
  }

 private:
  std::mt19937_64 generator(std::uint32_t number) const {
    std::seed_seq seeds = {static_cast<std::uint32_t>(options_.seed),
                           static_cast<std::uint32_t>(options_.seed >> 32), number,
                           options_.is_for_evaluation ? 1U : 0U};
    return std::mt19937_64(seeds);
  }

  Token ordinary_token(std::mt19937_64& random) const {
    Token token = 0;
    for (int tries = 0; tries < 1000; ++tries) {
      token = static_cast<Token>(random() % tokenizer_.size());
      if (tokenizer_.is_ordinary(token)) break;
    }
    return token;
  }

  /// All that the template puts between the last word of an answer and the first of the next.
  Tokens next_turn(const char* prompt) const {
    const std::string answer = "@answer@";
    const std::vector<ChatMessage> messages = {
        {"user", "?"}, {"assistant", answer}, {"user", prompt}};
    const std::string text = tokenizer_.format(messages, true).value_or("");
    const std::size_t at = text.find(answer);
    return at == text.npos ? Tokens() : tokenizer_.tokenize_part(text.substr(at + answer.size()));
  }

  const ModelTokenizer& tokenizer_;
  const OwnTextOptions& options_;
  std::vector<const char*> prompts_;
  bool can_chat_ = false;
};

/// A length within the bounds, which leaves no stump of the steps that are `left`.
std::size_t planned_length(std::size_t shortest, std::size_t longest, std::size_t left,
                           std::mt19937_64& random) {
  if (left <= longest) return left;
  const std::size_t most = std::clamp(left - shortest, shortest, longest);
  return shortest + random() % (most - shortest + 1);
}

}  // namespace

std::vector<Tokens> write_own_text(Runner& runner, const OwnTextOptions& options,
                                   Observer* observer) {
  const std::size_t longest = std::min(options.longest, runner.longest_context());
  const std::size_t shortest = std::min<std::size_t>(options.shortest, longest);
  const std::size_t slots =
      std::clamp<std::size_t>((options.tokens + longest - 1) / longest, 1, options.side_by_side);
  const std::size_t steps = (options.tokens + slots - 1) / slots;
  if (observer) runner.inputs();
  runner.open_slots(slots, longest);

  const Author author(runner.tokenizer(), options);
  std::vector<Tokens> sequences;
  std::vector<Draft> drafts(slots);
  const auto draft_at = [&](TokenPlace place) -> Draft& {
    return *std::ranges::find(drafts, place.sequence, &Draft::number);
  };
  const auto choose = [&](const LogitsSink::Row& row) {
    const Softmax softmax = softmax_of(row.logits, options.temperature);
    if (!std::isfinite(softmax.sum)) throw runner.not_finite();
    const double share = static_cast<double>(draft_at(row.place).random() >> 11) * 0x1p-53;
    return static_cast<Token>(draw_token(row.logits, softmax, options.temperature, share));
  };
  const LogitsSink sink = {
      .wants =
          [&](TokenPlace place) {
            const Draft& draft = draft_at(place);
            return draft.done == draft.tokens.size() && draft.done < draft.length;
          },
      .take =
          [&](std::span<const LogitsSink::Row> rows) {
            Tokens chosen(rows.size());
            parallel_for(rows.size(), runner.threads(),
                         [&](std::uint64_t i) { chosen[i] = choose(rows[i]); });
            for (std::size_t i = 0; i < rows.size(); ++i) {
              author.extend(draft_at(rows[i].place), chosen[i]);
            }
          }};

  for (std::size_t step = 0; step < steps; ++step) {
    if (options.progress) options.progress(static_cast<double>(step) / static_cast<double>(steps));
    std::vector<Runner::Step> batch;
    for (Draft& draft : drafts) {
      if (draft.done == draft.length) {
        draft = author.begin(options.first_sequence + sequences.size());
        draft.length = planned_length(shortest, longest, steps - step, draft.random);
        sequences.emplace_back();
      }
      const Token token = draft.tokens[draft.done];
      sequences[draft.number - options.first_sequence].push_back(token);
      batch.push_back({token, {draft.number, draft.done++}});
    }
    runner.step(batch, observer, sink);
  }
  return sequences;
}

}  // namespace quantmill
