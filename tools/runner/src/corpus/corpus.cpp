#include "corpus/corpus.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <list>
#include <string>
#include <utility>

#include "corpus/records.h"
#include "corpus/text_stream.h"

namespace quantmill {
namespace {

constexpr std::size_t kLargestWholeFile = std::size_t{16} << 20;
/// libllama counts a text's bytes in 32 bits.
constexpr std::size_t kLargestPart = std::size_t{1} << 30;
/// The last tokens of a text's beginning may change once more of it is known.
constexpr std::size_t kUnsettledTokens = 256;

/// One file, a chunk at a time.
class CorpusFile {
 public:
  /// `share` is the number of chunks that it is likely to be asked for, or 0 for all.
  CorpusFile(const std::filesystem::path& path, const ModelTokenizer& tokenizer,
             std::size_t context, std::size_t share, bool is_alone)
      : stream_(path),
        tokenizer_(tokenizer),
        context_(context),
        share_(share),
        is_alone_(is_alone) {
    read_more();
    has_records_ = holds_records(path, text_);
    while (share == 0 && read_more()) {
    }
  }

  /// Adds a chunk's worth of sequences, or what is left. False if that is nothing.
  bool give(std::vector<Tokens>& sequences) {
    const std::size_t before = sequences.size();
    has_records_ ? give_records(sequences) : give_chunk(sequences);
    if (sequences.size() == before && turns_ == 0) {
      throw Error(ErrorCode::kInvalidArgument,
                  has_records_ || !is_alone_
                      ? fmt::format("{}: there is no text in it", name())
                      : fmt::format("{}: its {} tokens do not fill one chunk of {}; give more text "
                                    "or shorter chunks",
                                    name(), tokens_.size(), context_));
    }
    ++turns_;
    return sequences.size() > before;
  }

 private:
  std::string name() const { return stream_.path().string(); }

  bool read_more() {
    has_ended_ = has_ended_ || !stream_.append_to(text_);
    if (text_.size() > (share_ == 0 ? kLargestWholeFile : kLargestPart)) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("{}: {}", name(),
                              share_ == 0 ? "a text may have 16 MiB at most, unless `chunks` says "
                                            "how much of it to use"
                                          : "at most 1 GiB of a text can be used"));
    }
    return !has_ended_;
  }

  /// Up to `count` of the tokens that are left, as a sequence.
  Tokens cut(std::size_t count) {
    const auto part = std::span(tokens_).subspan(used_, std::min(count, tokens_.size() - used_));
    used_ += part.size();
    Tokens sequence(part.begin(), part.end());
    sequence.front() = tokenizer_.opening().value_or(sequence.front());
    return sequence;
  }

  // No place in a text is a safe cut for every tokenizer, so a longer beginning is tokenized anew.
  void give_chunk(std::vector<Tokens>& sequences) {
    while (!is_all_tokenized_ && tokens_.size() < used_ + context_ + kUnsettledTokens) {
      const std::size_t bytes =
          tokens_.empty() ? 5 * (share_ * context_ + kUnsettledTokens) : 2 * text_.size();
      while (read_more() && text_.size() < bytes) {
      }
      is_all_tokenized_ = has_ended_;
      if (has_ended_ && text_.ends_with('\n')) text_.pop_back();  // As llama.cpp's tools do.
      tokens_ = tokenizer_.tokenize(text_);
    }
    const bool is_short = !is_alone_ && used_ == 0 && tokens_.size() > 1 && !text_.empty();
    if (used_ + context_ <= tokens_.size() || is_short) sequences.push_back(cut(context_));
  }

  bool next_record() {
    std::size_t end = text_.find('\n', line_start_);
    while (end == text_.npos && !has_ended_) {
      text_.erase(0, std::exchange(line_start_, 0));
      const std::size_t searched = text_.size();
      read_more();
      end = text_.find('\n', searched);
    }
    if (line_start_ >= text_.size()) return false;
    const auto line = std::string_view(text_).substr(line_start_, end - line_start_);
    line_start_ += line.size() + 1;
    ++line_;
    tokens_.clear();
    used_ = 0;
    if (line.find_first_not_of(" \t") == line.npos) return true;
    try {
      const std::string text = text_of_record(line, tokenizer_);
      if (!text.empty()) tokens_ = tokenizer_.tokenize(text);
    } catch (const Error& error) {
      throw error.within(fmt::format("{}: line {}", name(), line_));
    }
    return true;
  }

  void give_records(std::vector<Tokens>& sequences) {
    while (given_ < (turns_ + 1) * context_) {
      if (used_ + 2 <= tokens_.size()) {
        given_ += sequences.emplace_back(cut(context_)).size();
      } else if (!next_record()) {
        return;
      }
    }
  }

  TextStream stream_;
  const ModelTokenizer& tokenizer_;
  std::size_t context_;
  std::size_t share_;
  bool is_alone_;
  bool has_records_ = false;
  std::size_t turns_ = 0;

  std::string text_;
  bool has_ended_ = false;
  Tokens tokens_;  ///< Of the text so far, or of the present record.
  std::size_t used_ = 0;
  bool is_all_tokenized_ = false;

  std::size_t line_start_ = 0;
  std::size_t line_ = 0;
  std::size_t given_ = 0;
};

}  // namespace

std::vector<Tokens> read_sequences(const Runner& runner,
                                   std::span<const std::filesystem::path> files,
                                   std::uint32_t context, std::uint32_t most_chunks) {
  runner.check_context(context);
  std::list<CorpusFile> open;
  for (const std::filesystem::path& path : files) {
    open.emplace_back(path, runner.tokenizer(), context,
                      (most_chunks + files.size() - 1) / files.size(), files.size() == 1);
  }
  std::uint64_t room = most_chunks == 0 ? std::numeric_limits<std::uint64_t>::max()
                                        : std::uint64_t{most_chunks} * context;
  std::vector<Tokens> sequences;
  for (auto file = open.begin(); room > 1 && !open.empty();) {
    std::vector<Tokens> given;
    file = file->give(given) ? std::next(file) : open.erase(file);
    if (file == open.end()) file = open.begin();
    for (Tokens& sequence : given) {
      if (room < 2) break;
      if (sequence.size() > room) sequence.resize(room);
      room -= sequence.size();
      sequences.push_back(std::move(sequence));
    }
  }
  return sequences;
}

}  // namespace quantmill
