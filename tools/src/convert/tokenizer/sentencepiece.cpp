// SentencePiece's file, which is the protobuf message ModelProto.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>

#include "convert/tokenizer/stages.h"

namespace quantmill {
namespace {

/// XLM-RoBERTa's name for the file. It and its kin number the pieces in ways of their own.
constexpr std::string_view kRenumberedPieces = "sentencepiece.bpe.model";

struct SentencePiece {
  std::string text;
  float score = 0;
  TokenType type = TokenType::kNormal;
};

/// The fields that matter, with the schema's defaults.
struct SentencePieceModel {
  std::string_view file;
  std::vector<SentencePiece> pieces;
  std::int32_t model_type = 1;  ///< 1 is Unigram and 2 BPE.
  bool treat_whitespace_as_suffix = false;
  bool byte_fallback = false;
  std::string precompiled_charsmap;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespaces = true;
  bool escape_whitespaces = true;
};

constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t float_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}

SentencePiece parse_sentence_piece(protozero::pbf_reader in) {
  SentencePiece piece;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes_field(1):
        piece.text = in.get_string();
        break;
      case float_field(2):
        piece.score = in.get_float();
        break;
      case varint_field(3):
        // As in protobuf, a value that the enumeration lacks leaves the default.
        if (const auto type = in.get_enum(); type >= 1 && type <= 6) {
          piece.type = static_cast<TokenType>(type);
        }
        break;
      default:
        in.skip();
    }
  }
  return piece;
}

void parse_trainer_spec(protozero::pbf_reader in, SentencePieceModel& model) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case varint_field(3):
        model.model_type = in.get_enum();
        break;
      case varint_field(24):
        model.treat_whitespace_as_suffix = in.get_uint64() != 0;
        break;
      case varint_field(35):
        model.byte_fallback = in.get_uint64() != 0;
        break;
      default:
        in.skip();
    }
  }
}

void parse_normalizer_spec(protozero::pbf_reader in, SentencePieceModel& model) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes_field(2):
        model.precompiled_charsmap = in.get_string();
        break;
      case varint_field(3):
        model.add_dummy_prefix = in.get_uint64() != 0;
        break;
      case varint_field(4):
        model.remove_extra_whitespaces = in.get_uint64() != 0;
        break;
      case varint_field(5):
        model.escape_whitespaces = in.get_uint64() != 0;
        break;
      default:
        in.skip();
    }
  }
}

std::optional<SentencePieceModel> load_sentencepiece(Folder& folder) {
  constexpr std::array<std::string_view, 3> kNames{"tokenizer.model", "spiece.model",
                                                   kRenumberedPieces};
  const auto name = std::ranges::find_if(kNames, [&](auto file) { return folder.has(file); });
  if (name == kNames.end()) return std::nullopt;
  SentencePieceModel model;
  model.file = *name;
  const std::string bytes = folder.bytes(*name).value_or("");
  try {
    for (protozero::pbf_reader in(bytes); in.next();) {
      switch (in.tag_and_type()) {
        case bytes_field(1):
          model.pieces.push_back(parse_sentence_piece(in.get_message()));
          break;
        case bytes_field(2):
          parse_trainer_spec(in.get_message(), model);
          break;
        case bytes_field(3):
          parse_normalizer_spec(in.get_message(), model);
          break;
        default:
          in.skip();
      }
      if (model.pieces.size() > kMostTokens) {
        throw folder.error(ErrorCode::kLimit, *name,
                           fmt::format("a vocabulary may have {} tokens at most", kMostTokens));
      }
    }
  } catch (const protozero::exception&) {
    model.pieces.clear();
  }
  if (model.pieces.empty()) {
    throw folder.error(ErrorCode::kMalformed, *name, "this is not a whole SentencePiece model");
  }
  return model;
}

/// The first setting that llama.cpp cannot follow, or nothing.
std::string_view sentencepiece_obstacle(const SentencePieceModel& model) {
  if (model.model_type != 1 && model.model_type != 2) return "a model_type but BPE and Unigram";
  if (model.treat_whitespace_as_suffix) return "treat_whitespace_as_suffix";
  if (!model.escape_whitespaces) return "a model without escape_whitespaces";
  if (model.model_type == 1) return model.byte_fallback ? "Unigram with byte_fallback" : "";
  if (!model.byte_fallback) return "BPE without byte_fallback";
  if (!model.precompiled_charsmap.empty()) return "BPE with a normalization rule";
  return model.remove_extra_whitespaces ? "BPE with remove_extra_whitespaces" : "";
}

/// XLM-RoBERTa has <s>, <pad>, </s> and <unk> where the file has <unk>, <s> and </s>.
void renumber_for_xlm_roberta(std::vector<SentencePiece>& pieces) {
  std::rotate(pieces.begin(), pieces.begin() + 1, pieces.begin() + 3);
  pieces.insert(pieces.begin() + 1, {"<pad>", 0, TokenType::kControl});
  pieces.push_back({"<mask>", 0, TokenType::kControl});
}

}  // namespace

void set_unigram_keys(Vocabulary& vocabulary, const TokenizerFiles& files, bool space_prefix,
                      bool merges_spaces, std::string_view character_map) {
  if (merges_spaces && !space_prefix) {
    throw files.folder.error(ErrorCode::kUnsupported, vocabulary.file,
                             "llama.cpp cannot merge runs of spaces without a space prefix");
  }
  vocabulary.keys.set("tokenizer.ggml.add_space_prefix", space_prefix);
  vocabulary.keys.set("tokenizer.ggml.remove_extra_whitespaces", merges_spaces);
  if (character_map.empty()) return;
  // The size of a trie in four bytes, the trie, and the replacements.
  const std::vector<std::uint8_t> map(character_map.begin(), character_map.end());
  if (map.size() <= 4 ||
      map.size() - 4 <= (map[0] | map[1] << 8U | map[2] << 16U | std::uint32_t{map[3]} << 24U)) {
    throw files.folder.error(ErrorCode::kMalformed, vocabulary.file,
                             "precompiled_charsmap is cut short");
  }
  vocabulary.keys.set("tokenizer.ggml.precompiled_charsmap", Value::array(map));
}

std::optional<Vocabulary> read_sentencepiece(const TokenizerFiles& files) {
  auto model = load_sentencepiece(files.folder);
  if (!model) return std::nullopt;
  if (const std::string_view obstacle = sentencepiece_obstacle(*model); !obstacle.empty()) {
    throw files.folder.error(ErrorCode::kUnsupported, model->file,
                             fmt::format("llama.cpp cannot follow {}", obstacle));
  }
  if (files.class_name().starts_with("xlmroberta") && model->pieces.size() >= 3) {
    renumber_for_xlm_roberta(model->pieces);
  } else if (model->file == kRenumberedPieces) {
    throw files.folder.error(ErrorCode::kUnsupported, model->file,
                             "the model's token ids are not this file's; add tokenizer.json");
  }
  const bool unigram = model->model_type == 1;
  Vocabulary vocabulary(unigram ? TokenizerKind::kUnigram : TokenizerKind::kScoredBpe, model->file,
                        files.context.rows);
  for (std::size_t id = 0; id < model->pieces.size(); ++id) {
    const SentencePiece& piece = model->pieces[id];
    vocabulary.put(id, piece.text, piece.type, piece.score);
  }
  const bool prefix = files.settings["add_prefix_space"].value_or(model->add_dummy_prefix);
  if (unigram) {
    set_unigram_keys(vocabulary, files, prefix, model->remove_extra_whitespaces,
                     model->precompiled_charsmap);
  } else {
    vocabulary.keys.set("tokenizer.ggml.add_space_prefix", prefix);
  }
  return vocabulary;
}

bool take_sentencepiece_scores(Vocabulary& vocabulary, const TokenizerFiles& files) {
  std::optional<SentencePieceModel> model;
  try {
    model = load_sentencepiece(files.folder);
  } catch (const Error& error) {
    files.warnings.push_back(fmt::format("{}; tokenizer.json is used alone", error.what()));
  }
  if (!model || model->model_type != 2) return false;
  const std::vector<SentencePiece>& pieces = model->pieces;
  std::vector<std::size_t> ordinary;
  for (std::size_t id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.types[id] != TokenType::kNormal) continue;
    if (id >= pieces.size() || pieces[id].text != vocabulary.tokens[id]) return false;
    ordinary.push_back(id);
  }
  for (const std::size_t id : ordinary) {
    vocabulary.scores[id] = pieces[id].score;
    // Which tokens are cut out of a text is for tokenizer.json to say.
    if (pieces[id].type != TokenType::kUserDefined) vocabulary.types[id] = pieces[id].type;
  }
  return true;
}

}  // namespace quantmill
