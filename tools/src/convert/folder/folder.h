// The small files of a model's folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "convert/folder/json.h"
#include "quantmill/tensor/bytes.h"
#include "quantmill/tensor/error.h"

namespace quantmill {

/// A folder as Transformers, PEFT or the Hub's cache leave it. A name is a path inside it, and may
/// be a link to anywhere. The readers return nothing for a file that is not there. They name the
/// file in each error: kIo, also for a broken link; kLimit; and kWrongFormat for the pointer that
/// Git leaves without LFS.
class Folder {
 public:
  /// Of bytes and JSON. The largest tokenizer.json in use has a quarter of that.
  static constexpr std::uint64_t kLargestFile = 128 << 20;

  explicit Folder(std::filesystem::path path) : path_(std::move(path)) {}

  const std::filesystem::path& path() const noexcept { return path_; }
  bool has(std::string_view name) const;
  /// The sorted names in a subfolder, or in this one. None if there is no such folder.
  std::vector<std::string> list(std::string_view subfolder = {}) const;

  std::optional<std::string> bytes(std::string_view name);
  /// As read_text_file(): up to 16 MiB, without a byte-order mark and with LF line ends.
  std::optional<std::string> text(std::string_view name);
  /// As Json::parse(). It is parsed anew on each call.
  Json json(std::string_view name);

  /// The files that were read, each once.
  const std::vector<std::filesystem::path>& inputs() const noexcept { return inputs_; }

  /// As in "model/merges.txt: `message`". Without a name it is about the folder.
  Error error(ErrorCode code, std::string_view name, std::string_view message) const;

 private:
  /// Maps a file that is there, checks it and notes it as an input.
  Bytes open(std::string_view name);

  std::filesystem::path path_;
  std::vector<std::filesystem::path> inputs_;
};

}  // namespace quantmill
