#include "plan/outputs/partial_folder.h"

#include <fmt/core.h>

#include <span>
#include <string>
#include <string_view>

#include "quantmill/os/paths.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

std::filesystem::path Output::partial_folder() const {
  std::string stem = name.filename().string();
  std::string ending = ".quantmill-partial";
  if (stem.size() + ending.size() > kLongestFileName) {
    // Long names often differ only in their ends, so a hash stands for what is cut.
    ending = fmt::format("-{:016x}{}", checksum_of(std::as_bytes(std::span(stem))), ending);
    std::size_t size = kLongestFileName - ending.size();
    while (size > 0 && (stem[size] & 0xC0) == 0x80) --size;  // Some file systems insist on UTF-8.
    stem.resize(size);
  }
  return name.parent_path() / (stem + ending);
}

std::filesystem::path partial_file(const Output& output, std::size_t file) {
  return output.partial_folder() / fmt::format("new-{:05}", file + 1);
}

std::filesystem::path displaced_file(const Output& output, std::size_t file) {
  return output.partial_folder() / fmt::format("old-{:05}", file + 1);
}

std::filesystem::path journal_file(const Output& output) {
  return output.partial_folder() / "journal";
}

std::filesystem::path publishing_file(const Output& output) {
  return output.partial_folder() / "publishing";
}

std::filesystem::path failure_file(const Output& output) {
  return output.partial_folder() / "failed";
}

}  // namespace quantmill
