// The tokenizer files and the card of a folder. A line "=== NAME" starts each file.
#include "convert/tokenizer/tokenizer.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>

#include "convert/model_card.h"
#include "fuzz.h"

namespace quantmill::fuzz {
namespace {

constexpr std::array<std::string_view, 15> kFolderFiles{"README.md",
                                                        "added_tokens.json",
                                                        "chat_template.jinja",
                                                        "chat_template.json",
                                                        "config.json",
                                                        "generation_config.json",
                                                        "merges.txt",
                                                        "sentencepiece.bpe.model",
                                                        "special_tokens_map.json",
                                                        "tiktoken.model",
                                                        "tokenizer.json",
                                                        "tokenizer.model",
                                                        "tokenizer_config.json",
                                                        "vocab.json",
                                                        "vocab.txt"};

/// The files of one input, on the disk for as long as this lives.
class UnpackedFolder {
 public:
  explicit UnpackedFolder(std::string_view text) {
    expect(::mkdtemp(path_.data()) != nullptr, "there is a folder for temporary files");
    constexpr std::string_view kMark = "\n=== ";
    for (std::size_t at = text.find(kMark); at != text.npos; at = text.find(kMark)) {
      text.remove_prefix(at + kMark.size());
      const std::string_view file = text.substr(0, text.find(kMark));
      const std::string_view name = file.substr(0, file.find('\n'));
      if (name == file || std::ranges::count(kFolderFiles, name) == 0) continue;
      std::ofstream(path() / name, std::ios::binary) << file.substr(name.size() + 1);
    }
  }
  UnpackedFolder(const UnpackedFolder&) = delete;
  UnpackedFolder& operator=(const UnpackedFolder&) = delete;
  ~UnpackedFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "quantmill-fuzz-XXXXXX";
};

void check_tokenizer_keys(const Metadata& metadata, std::size_t rows) {
  const auto tokens = metadata.at("tokenizer.ggml.tokens").to_vector<std::string>();
  const std::set<std::string> distinct(tokens.begin(), tokens.end());
  expect(tokens.size() == rows && distinct.size() == rows && !distinct.contains(""),
         "each row has a token of its own");
  for (const auto& [key, value] : metadata) {
    if (!key.starts_with("tokenizer.ggml.") || !key.ends_with("_token_id")) continue;
    expect(value.as<std::uint32_t>() < rows, "a special token has a row");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const UnpackedFolder files(text_of(data, size));
  Folder folder(files.path());
  TokenizerContext context;
  context.config = folder.json("config.json");
  context.architecture = context.config["model_type"].value_or<std::string>("llama");
  context.rows = context.config["vocab_size"].value_or<std::uint32_t>(16) % 300;
  Metadata metadata;
  std::vector<std::string> warnings;
  if (!folder.has("README.md")) {
    add_tokenizer(metadata, folder, context, warnings);
    check_tokenizer_keys(metadata, context.rows);
  }
  add_general_keys(metadata, folder, context.config, size, warnings);
  return 0;
} catch (const Error&) {
  return 0;
}

}  // namespace quantmill::fuzz
