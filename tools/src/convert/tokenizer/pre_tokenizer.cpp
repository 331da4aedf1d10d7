// llama.cpp cuts a text into words by one of a fixed set of lists of expressions, which a file
// chooses by name. Any name with the right list will do, whichever model it is called after.
#include <fmt/core.h>

#include <algorithm>

#include "convert/tokenizer/merges.h"
#include "convert/tokenizer/stages.h"

namespace quantmill {
namespace {

constexpr std::string_view kNamePre =
    "; if it knows this splitting, name it with `override_kv` tokenizer.ggml.pre=str:NAME";

constexpr std::string_view kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// In an expression of the table, this stands for the middle of a very long class.
constexpr std::string_view kElided = "<...>";

struct PreTokenizer {
  std::string_view name;
  std::vector<std::string> expressions;  ///< Each cuts the words of the one before it.
  bool ignores_merges = false;
};

/// Where several fit, the first is taken.
std::vector<PreTokenizer> known_pre_tokenizers(std::string_view architecture) {
  const std::string gpt2(kGpt2Words);
  const std::string digit = R"(\p{N})";
  const std::string digits = R"(\p{N}{1,3})";
  const std::string suffix = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
  const std::string lead = R"([^\r\n\p{L}\p{N}]?)";
  const std::string signs = R"(| ?[^\s\p{L}\p{N}]+[\r\n]*)";
  const std::string signs_and_slash = R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*)";
  const std::string spaces = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const std::string words = suffix + '|' + lead + R"(\p{L}+|)";
  const auto cased_words = [&](const std::string& ending, const std::string& exception = "") {
    const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M})" + exception + ']';
    const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M})" + exception + ']';
    return fmt::format("{0}{1}*{2}+{3}|{0}{1}+{2}*{3}|", lead, upper, lower, ending);
  };
  const std::string llama3 = words + digits + signs + spaces;
  const std::string o200k = cased_words(suffix + '?') + digits + signs_and_slash + spaces;
  const std::string deepseek_cjk = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
  return {
      {"gpt-2", {gpt2}},
      {"smollm", {digit, gpt2}},
      {architecture.starts_with("glm4") ? "glm4" : "llama-bpe", {llama3}, true},
      {"dbrx", {llama3}},
      {"qwen2", {words + digit + signs + spaces}},
      {"qwen35",
       {suffix + '|' + lead + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + spaces}},
      {"gpt-4o", {o200k}},
      {"tekken", {cased_words("") + digit + signs_and_slash + spaces}, true},
      {"kimi-k2",
       {R"([\p{Han}]+|)" + cased_words(suffix + '?', R"(&&[^\p{Han}])") + digits + signs + spaces}},
      {"deepseek-v3",
       {digits, "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+",
        R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
        R"(| ?[\p{P}\p{S}]+[\r\n]*)" +
            spaces}},
      // DeepSeek V2. The second class lists all letters that have a case.
      {"deepseek-llm",
       {R"([\r\n])", "\\s?[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6<...>\U0001E900-\U0001E943]+",
        "\\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+", R"(\s+$)",
        deepseek_cjk, R"(\p{N}+)"}},
      {"deepseek-coder", {R"([\r\n])", R"(\s?\p{L}+)", R"(\s?\p{P}+)", deepseek_cjk, digit}},
      {"seed-coder", {words + R"(\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+)" + spaces}},
      {"bailingmoe",
       {R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*)"
        R"(|\s*[\r\n]|\s+(?!\S)|\s+)"}},
      {"minicpm5", {digits, words + R"(\p{N}+)" + signs + spaces}, true},  // Not in b9222.
  };
}

bool same_expression(std::string_view known, std::string_view found) {
  const std::size_t gap = known.find(kElided);
  if (gap == known.npos) return known == found;
  return found.starts_with(known.substr(0, gap)) &&
         found.ends_with(known.substr(gap + kElided.size()));
}

/// The expression by which a step cuts, if that is all that it does.
std::optional<std::string> expression_of_step(const Json& step) {
  if (step["type"].is("Digits")) {
    return step["individual_digits"].value_or(false) ? R"(\p{N})" : R"(\p{N}+)";
  }
  if (!step["type"].is("Split") || !regex_of(step)) return std::nullopt;
  const auto written = regex_of(step).as<std::string_view>();
  std::string expression;
  for (const char c : written) {
    expression += c == '\r' ? "\\r" : c == '\n' ? "\\n" : std::string(1, c);
  }
  // Keeping only the matches is the same, for the expressions that leave nothing between them.
  const bool keeps_matches = step["behavior"].is("Removed") && step["invert"].value_or(false) &&
                             expression.ends_with(R"(|\s+)");
  const bool isolates = !step["behavior"] || step["behavior"].is("Isolated");
  return isolates || keeps_matches ? std::optional(expression) : std::nullopt;
}

std::vector<std::string> expressions_of_tokenizer(const Json& tokenizer) {
  // llama.cpp applies none, but most text is in NFC already.
  for (const Json& step : steps_of(tokenizer["normalizer"])) {
    if (!step["type"].is("NFC")) throw unsupported_setting(step, kNamePre);
  }
  if (const Json step = tokenizer["piece_normalizer"]) throw unsupported_setting(step, kNamePre);
  const std::vector<Json> steps = steps_of(tokenizer["pre_tokenizer"]);
  std::vector<std::string> expressions;
  for (const Json& step : steps) {
    if (&step == &steps.back() && step["type"].is("ByteLevel") &&
        !step["add_prefix_space"].value_or(false)) {
      if (step["use_regex"].value_or(true)) expressions.emplace_back(kGpt2Words);
    } else if (auto expression = expression_of_step(step)) {
      expressions.push_back(std::move(*expression));
    } else {
      throw unsupported_setting(step, kNamePre);
    }
  }
  return expressions;
}

/// DeepSeek V2 ends by cutting numbers into digits, where llama.cpp keeps them whole. That is the
/// same as long as no token has two digits.
void keep_numbers_whole(std::vector<std::string>& expressions, const Vocabulary& vocabulary) {
  constexpr std::size_t kDeepSeekSteps = 6;
  if (expressions.size() != kDeepSeekSteps || expressions.back() != R"(\p{N})") return;
  const auto joins_digits = [](const std::string& merge) {
    const std::size_t space = merge.find(' ');
    return is_ascii_digit(merge[space - 1]) && is_ascii_digit(merge[space + 1]);
  };
  if (std::ranges::none_of(vocabulary.merges, joins_digits)) expressions.back() += '+';
}

/// The older files leave the splitting to the code of the tokenizer's class.
std::string pre_tokenizer_of_class(const Vocabulary& vocabulary, const TokenizerFiles& files) {
  if (const Json prefix = files.settings["add_prefix_space"]; prefix.value_or(false)) {
    throw unsupported_setting(prefix, kNamePre);
  }
  const std::string name = files.class_name();
  if (vocabulary.file == kTiktokenFile) {
    if (name.starts_with("tiktoken") || name.starts_with("kimi")) return "kimi-k2";
  } else if (name.starts_with("qwen")) {
    return name.starts_with("qwen35") ? "qwen35" : "qwen2";
  } else if (name.starts_with("gpt2") || name.starts_with("gptneox") ||
             name.starts_with("roberta")) {
    return "gpt-2";
  }
  throw files.folder.error(ErrorCode::kUnsupported, vocabulary.file,
                           fmt::format("without tokenizer.json, nothing tells llama.cpp how "
                                       "\"{:.100}\" cuts a text into words{}",
                                       name, kNamePre));
}

}  // namespace

std::string choose_pre_tokenizer(const Vocabulary& vocabulary, const TokenizerFiles& files) {
  if (!files.context.pre.empty()) return files.context.pre;
  if (!files.tokenizer) return pre_tokenizer_of_class(vocabulary, files);
  std::vector<std::string> expressions = expressions_of_tokenizer(files.tokenizer);
  keep_numbers_whole(expressions, vocabulary);
  std::string_view nearly;
  for (const PreTokenizer& known : known_pre_tokenizers(files.context.architecture)) {
    if (!std::ranges::equal(known.expressions, expressions, same_expression)) continue;
    if (known.ignores_merges == vocabulary.ignores_merges) return std::string(known.name);
    nearly = known.name;
  }
  if (nearly.empty()) throw unsupported_setting(files.tokenizer["pre_tokenizer"], kNamePre);
  if (const auto token = unmergeable_token(vocabulary)) {
    throw files.tokenizer["model"]["ignore_merges"].error(
        ErrorCode::kUnsupported,
        fmt::format(
            "is the opposite in llama.cpp's \"{0}\", which changes words such as \"{1:.100}\"; "
            "`override_kv` tokenizer.ggml.pre=str:{0} accepts that",
            nearly, *token));
  }
  return std::string(nearly);
}

}  // namespace quantmill
