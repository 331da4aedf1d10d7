#include "convert/hub.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "convert/folder/folder.h"

namespace quantmill {
namespace {

constexpr std::string_view kHubNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

bool is_hub_word(std::string_view word) {
  return !word.empty() && word.front() != '.' && word.front() != '-' &&
         word.find_first_not_of(kHubNameLetters) == word.npos;
}

/// The ORG/NAME that a missing path stands for, or nothing if it is more likely a mistyped path.
std::string_view hub_name_in(std::string_view text) {
  constexpr std::array kAddresses{"https://huggingface.co/", "huggingface.co/", "hf://"};
  const auto* address =
      std::ranges::find_if(kAddresses, [&](const char* start) { return text.starts_with(start); });
  const bool is_address = address != kAddresses.end();
  if (is_address) text.remove_prefix(std::string_view(*address).size());
  const std::size_t slash = text.find('/');
  if (slash == text.npos) return {};
  if (is_address) text = text.substr(0, text.find('/', slash + 1));
  const std::string_view owner = text.substr(0, slash);
  if (!is_hub_word(owner) || !is_hub_word(text.substr(slash + 1))) return {};
  constexpr std::array kFiles{".gguf", ".safetensors", ".sft", ".json", ".bin"};
  const bool is_file =
      std::ranges::any_of(kFiles, [&](const char* end) { return text.ends_with(end); });
  return is_address || !(is_file || Folder(".").has(owner)) ? text : "";
}

std::filesystem::path current_snapshot(Folder& cache) {
  const std::vector<std::string> snapshots = cache.list("snapshots");
  std::string revision = cache.text("refs/main").value_or("");
  revision.erase(revision.find_last_not_of(" \n") + 1);
  if (revision.empty() && snapshots.size() == 1) revision = snapshots.front();
  if (std::ranges::count(snapshots, revision) == 0) {
    throw cache.error(ErrorCode::kNotFound, "refs/main",
                      "it names no snapshot; give one of the folders in snapshots");
  }
  return cache.path() / "snapshots" / revision;
}

}  // namespace

std::filesystem::path local_model_path(const std::filesystem::path& path) {
  std::error_code ignored;  // Opening the path reports the cause.
  if (std::filesystem::is_directory(path, ignored)) {
    Folder folder(path);
    const bool is_cache = folder.has("snapshots") && !folder.has("config.json") &&
                          (folder.has("refs") || folder.has("blobs"));
    return is_cache ? current_snapshot(folder) : path;
  }
  if (std::filesystem::exists(path, ignored)) {
    if (path.filename() != "config.json") return path;
    return path.has_parent_path() ? path.parent_path() : ".";
  }
  const std::string text = path.string();
  if (const std::string_view name = hub_name_in(text); !name.empty()) {
    throw Error(ErrorCode::kIo,
                fmt::format("{}: no such file or folder; for the model on huggingface.co, run "
                            "\"hf download {}\" and give the folder that it prints",
                            text, name));
  }
  return path;
}

std::optional<std::string> cached_model_id(const std::filesystem::path& folder) {
  constexpr std::string_view kCached = "models--";
  const bool is_snapshot = folder.parent_path().filename() == "snapshots";
  std::string id = (is_snapshot ? folder.parent_path().parent_path() : folder).filename().string();
  if (!id.starts_with(kCached)) return std::nullopt;
  id.erase(0, kCached.size());
  if (const std::size_t dashes = id.find("--"); dashes != id.npos) id.replace(dashes, 2, "/");
  return id;
}

}  // namespace quantmill
