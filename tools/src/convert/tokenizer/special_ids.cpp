// Which tokens start a text, end it, and end a reply.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "convert/tokenizer/stages.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

using TokenId = std::optional<std::uint32_t>;

/// The tokens that end a reply in each supported llama.cpp, whatever the keys say. "</s>" and
/// "<|end|>" do so only beside certain others.
constexpr std::array<std::string_view, 13> kStopsByText{
    "<|eot_id|>",           "<|eom_id|>",    "<|im_end|>", "<|endoftext|>",
    "<|end_of_text|>",      "<end_of_turn>", "<eos>",      "<turn|>",
    "<|return|>",           "<|call|>",      "[EOS]",      "[EOT]",
    "<｜end▁of▁sentence｜>"};

/// The texts that a class of Transformers takes where its files name none.
struct UsualTokens {
  std::string_view bos, eos, unk, sep, pad, mask;
};

UsualTokens usual_tokens(TokenizerKind kind, std::string_view class_name) {
  if (kind == TokenizerKind::kWordPiece)
    return {"[CLS]", "[SEP]", "[UNK]", "[SEP]", "[PAD]", "[MASK]"};
  if (contains(class_name, "roberta")) return {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<mask>"};
  if (contains(class_name, "gemma")) return {"<bos>", "<eos>", "<unk>", "", "<pad>", ""};
  if (kind == TokenizerKind::kByteLevel) return {"<|endoftext|>", "<|endoftext|>", "", "", "", ""};
  return {"<s>", "</s>", "<unk>", "", "", ""};
}

/// The tokens that a post-processor puts around a text.
struct Enclosure {
  Json step;
  std::vector<std::uint32_t> before, after;
  std::vector<std::uint32_t> between;  ///< Two texts.
};

Enclosure read_enclosure(const Json& post_processor) {
  Enclosure result;
  for (const Json& step : steps_of(post_processor)) {
    const Json type = step["type"];
    if (type.is("ByteLevel")) continue;
    if (result.step) throw unsupported_setting(post_processor);
    result.step = step;
    if (type.is("RobertaProcessing") || type.is("BertProcessing")) {
      const auto id_of = [&](std::string_view role) {
        if (step[role].size() != 2)
          throw step[role].error(ErrorCode::kMalformed, "must be a text and an id");
        return step[role].items()[1].as<std::uint32_t>();
      };
      result.before = {id_of("cls")};
      result.after = {id_of("sep")};
      result.between.assign(type.is("BertProcessing") ? 1 : 2, id_of("sep"));
      continue;
    }
    if (!type.is("TemplateProcessing")) throw unsupported_setting(step);
    // The runs of tokens before, between and after the texts.
    const auto runs_of = [&](std::string_view form) {
      std::vector<std::vector<std::uint32_t>> runs(1);
      constexpr std::size_t kLongest = 64;
      if (step[form].size() > kLongest) throw unsupported_setting(step[form]);
      for (const Json& item : step[form].items()) {
        if (item["Sequence"] || item["seq"]) {
          runs.emplace_back();
          continue;
        }
        const Json ids =
            item["ids"]
                ? item["ids"]
                : step["special_tokens"][item["SpecialToken"]["id"].as<std::string_view>()]["ids"];
        if (!ids) throw ids.error(ErrorCode::kMalformed, "is missing");
        for (const auto id : ids.to_vector<std::uint32_t>()) runs.back().push_back(id);
      }
      return runs;
    };
    const auto single = runs_of("single");
    if (single.size() != 2) throw unsupported_setting(step["single"]);
    result.before = single[0];
    result.after = single[1];
    if (const auto pair = runs_of("pair"); pair.size() == 3) result.between = pair[1];
  }
  return result;
}

class SpecialIds {
 public:
  SpecialIds(Vocabulary& vocabulary, const TokenizerFiles& files)
      : vocabulary_(vocabulary), files_(files), index_(vocabulary.tokens) {
    const UsualTokens usual = usual_tokens(vocabulary.kind, files.class_name());
    bos_ =
        resolve("bos", "cls",
                index_.find(files.context.bos) ? std::string_view(files.context.bos) : usual.bos);
    eos_ = resolve("eos", "sep", usual.eos);
    unk_ = resolve("unk", "unk", usual.unk);
    sep_ = resolve("sep", "sep", usual.sep);
    pad_ = resolve("pad", "pad", usual.pad);
    mask_ = resolve("mask", "mask", usual.mask);
    if (const TokenId own = unknown_of_model()) unk_ = own;
    eot_ = index_.find(files.context.eot);
    eom_ = index_.find(files.context.eom);
    for (const Json& file : {files.settings, files.special_map}) {
      for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
        if (!file[key].is_array()) continue;
        file[key].for_each_item([&](const Json& token) { marked(text_of(token)); });
      }
    }
  }

  /// Decides what llama.cpp puts around a text.
  void enclose(bool has_chat_template) {
    const Json post_processor = files_.tokenizer["post_processor"];
    const bool word_piece = vocabulary_.kind == TokenizerKind::kWordPiece;
    if (post_processor) {
      follow(read_enclosure(post_processor), has_chat_template);
    } else if (word_piece || contains(files_.class_name(), "roberta")) {
      if (const TokenId cls = named("cls")) bos_ = cls;
      if (sep_) eos_ = sep_;
      add_bos_ = add_eos_ = true;
      add_sep_ = !word_piece;
    } else {
      add_bos_ = files_.settings["add_bos_token"].value_or(vocabulary_.kind ==
                                                           TokenizerKind::kScoredBpe) &&
                 bos_;
      add_eos_ =
          files_.settings["add_eos_token"].value_or(files_.class_name().starts_with("t5")) && eos_;
    }
    if (vocabulary_.kind == TokenizerKind::kGemma4) add_bos_ = true;  // llama.cpp insists.
    if (word_piece) {
      if (!add_bos_ || !add_eos_) throw unsupported_setting(post_processor);
      sep_ = eos_;
    }
    // llama.cpp would abort without them, or take a token of its own choice.
    const bool needs_unk = word_piece || vocabulary_.kind == TokenizerKind::kUnigram;
    for (const auto& [lacking, role] : {std::pair(add_bos_ && !bos_, "that starts a text"),
                                        std::pair(add_eos_ && !eos_, "that ends a text"),
                                        std::pair(needs_unk && !unk_, "for unknown characters")}) {
      if (!lacking) continue;
      throw files_.folder.error(ErrorCode::kMalformed, vocabulary_.file,
                                fmt::format("the vocabulary has no token {}", role));
    }
  }

  /// Makes each token at which Transformers stops end a reply, as far as there are keys.
  void cover_stops() {
    std::vector<std::uint32_t> stops =
        valid_ids(files_.generation["eos_token_id"].or_else(files_.config("eos_token_id")));
    if (displaced_eos_) stops.insert(stops.begin(), *displaced_eos_);
    for (const std::uint32_t id : stops) {
      const std::string& text = vocabulary_.tokens[id];
      if (id == eos_ || id == eot_ || id == eom_) continue;
      if (eos_ && id != displaced_eos_ && std::ranges::count(kStopsByText, text) > 0) continue;
      TokenId& key = !eos_ ? eos_ : !eot_ ? eot_ : eom_;
      if (!key) {
        key = id;
      } else {
        files_.warnings.push_back(fmt::format(
            "GGUF has keys for three tokens that end a reply, and none is left for \"{:.100}\"",
            text));
      }
    }
    if (!eos_) {
      files_.warnings.emplace_back(
          "the folder names no eos_token, so llama.cpp guesses where a reply ends");
    }
  }

  void write(Metadata& metadata) const {
    for (const auto& [name, id] :
         {std::pair("bos", bos_), std::pair("eos", eos_), std::pair("eot", eot_),
          std::pair("eom", eom_), std::pair("unknown", unk_), std::pair("seperator", sep_),
          std::pair("padding", pad_), std::pair("mask", mask_)}) {
      if (id) metadata.set(fmt::format("tokenizer.ggml.{}_token_id", name), *id);
    }
    metadata.set("tokenizer.ggml.add_bos_token", add_bos_);
    metadata.set("tokenizer.ggml.add_eos_token", add_eos_);
    if (add_eos_) metadata.set("tokenizer.ggml.add_sep_token", add_sep_);
    if (const auto ids = valid_ids(files_.generation["suppress_tokens"]); !ids.empty()) {
      metadata.set("tokenizer.ggml.suppress_tokens",
                   Value::array(std::vector<std::int32_t>(ids.begin(), ids.end())));
    }
  }

 private:
  static std::string_view text_of(const Json& token) {
    return (token.is_object() ? token["content"] : token).value_or<std::string_view>("");
  }

  /// The id of a special token. tokenizer.json has marked these already; other formats have not.
  TokenId marked(std::string_view text) {
    const TokenId id = index_.find(text);
    if (id && !files_.tokenizer && vocabulary_.types[*id] != TokenType::kUnknown) {
      vocabulary_.types[*id] = TokenType::kControl;
    }
    return id;
  }

  TokenId named(std::string_view role) {
    const std::string key = fmt::format("{}_token", role);
    // Transformers reads the older file only if the newer one lacks the list of added tokens.
    const Json newer = files_.settings[key].or_else(files_.tokenizer["role_to_token"][key]);
    const Json older = files_.special_map[key];
    return marked(text_of(files_.settings["added_tokens_decoder"] ? newer.or_else(older)
                                                                  : older.or_else(newer)));
  }

  TokenId resolve(std::string_view role, std::string_view stand_in, std::string_view usual) {
    if (const TokenId id = named(role)) return id;
    const auto ids = valid_ids(files_.config(fmt::format("{}_token_id", role)));
    if (!ids.empty())
      return vocabulary_.tokens[ids[0]] == usual && !usual.empty() ? marked(usual) : ids[0];
    if (const TokenId id = named(stand_in)) return id;
    return marked(usual);
  }

  /// The token that the algorithm itself gives for what it cannot spell.
  TokenId unknown_of_model() const {
    const auto typed = std::ranges::find(vocabulary_.types, TokenType::kUnknown);
    if (typed == vocabulary_.types.end())
      return index_.find(text_of(files_.tokenizer["model"]["unk_token"]));
    return static_cast<std::uint32_t>(typed - vocabulary_.types.begin());
  }

  /// Of one id or a list. Configs also hold -1, and their class's default for another vocabulary.
  std::vector<std::uint32_t> valid_ids(const Json& field) const {
    std::vector<std::uint32_t> ids;
    for (const Json& item : field.is_array() ? field.items() : std::vector{field}) {
      const auto id = item.value_or<std::int64_t>(-1);
      if (id >= 0 && std::cmp_less(id, vocabulary_.size()))
        ids.push_back(static_cast<std::uint32_t>(id));
    }
    return ids;
  }

  void follow(const Enclosure& enclosure, bool has_chat_template) {
    if (enclosure.before.size() > 1 && enclosure.after.empty() && has_chat_template) {
      files_.warnings.push_back(fmt::format(
          "the tokenizer starts a text with {} tokens, and llama.cpp cannot; outside the chat "
          "template, put them in the prompt",
          enclosure.before.size()));
      return;
    }
    if (enclosure.before.size() > 1 || enclosure.after.size() > 1) {
      throw unsupported_setting(enclosure.step["single"]);
    }
    const auto checked = [&](std::uint32_t id) {
      if (id < vocabulary_.size()) return id;
      throw enclosure.step.error(ErrorCode::kMalformed,
                                 fmt::format("adds the token {}, which the embedding lacks", id));
    };
    add_bos_ = !enclosure.before.empty();
    add_eos_ = !enclosure.after.empty();
    add_sep_ = add_eos_ && enclosure.between.size() == 2;
    if (add_bos_) bos_ = checked(enclosure.before[0]);
    if (add_eos_) displaced_eos_ = std::exchange(eos_, checked(enclosure.after[0]));
    if (add_sep_) sep_ = checked(enclosure.between[1]);
  }

  Vocabulary& vocabulary_;
  const TokenizerFiles& files_;
  TextIndex index_;
  TokenId bos_, eos_, eot_, eom_, unk_, sep_, pad_, mask_, displaced_eos_;
  bool add_bos_ = false, add_eos_ = false, add_sep_ = false;
};

}  // namespace

void set_special_ids(Metadata& metadata, Vocabulary& vocabulary, const TokenizerFiles& files) {
  SpecialIds ids(vocabulary, files);
  ids.enclose(metadata.contains(kChatTemplateKey));
  ids.cover_stops();
  ids.write(metadata);
}

}  // namespace quantmill
