#include "quantmill/tools/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "quantmill/os/file.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

using FileId = std::pair<std::uint64_t, std::uint64_t>;

FileId id_of(const FileStamp& stamp) { return {stamp.device, stamp.inode}; }

Error output_refusal(const fs::path& path, std::string_view cause) {
  return {ErrorCode::kRefused, fmt::format("{}: {}", path.string(), cause)};
}

/// Whether the files that have the output's names hold tensors, and no quantized one.
bool holds_float_model(const Output& output) {
  bool has_tensors = false;
  for (const PlannedFile& file : output.files) {
    if (!fs::exists(file.path)) continue;
    if (file.path.extension() == ".safetensors") return true;
    try {
      const Model model = Model::open_shard(file.path);
      if (std::ranges::any_of(model.tensors(), is_quantized, &NamedTensor::type)) return false;
      has_tensors |= !model.tensors().empty();
    } catch (const Error&) {
      continue;  // Not a model, or the remains of another tool's failed run.
    }
  }
  return has_tensors;
}

void check_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) {
    throw Error(ErrorCode::kIo, fmt::format("{}: there is no such folder", folder.string()));
  }
  check_writable_folder(folder);
}

void check_replaceable(const fs::path& path, Replace replace,
                       const std::map<FileId, const Input*>& inputs) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (status.type() == fs::file_type::not_found) return;
  if (error) throw io_error(path, "use this name", error.value());
  if (replace == Replace::kOwnInput && fs::is_regular_file(path)) return;
  const auto stamp = FileStamp::of(path);
  if (const auto input = stamp ? inputs.find(id_of(*stamp)) : inputs.end(); input != inputs.end()) {
    throw output_refusal(
        path, "the output is the same file as the input " + input->second->path.string());
  }
  if (fs::is_directory(status)) throw output_refusal(path, "this is a folder, not a regular file");
  if (fs::is_symlink(status)) {
    throw output_refusal(path, "this is a link, not a regular file; remove it or name its target");
  }
  if (!fs::is_regular_file(status)) throw output_refusal(path, "this is not a regular file");
  if (replace == Replace::kNothing) {
    throw output_refusal(path, "the file exists; `force` replaces it");
  }
}

/// The partial folder is emptied, so no input may lie in it.
void check_partial_folder(const fs::path& folder, const std::map<FileId, const Input*>& inputs) {
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const auto stamp = FileStamp::of(entry);
    if (stamp && inputs.contains(id_of(*stamp))) {
      throw output_refusal(entry, "an input lies among the output's partial files");
    }
  }
}

}  // namespace

std::uint64_t Output::byte_size() const noexcept {
  std::uint64_t total = 0;
  for (const PlannedFile& file : files) total += file.bytes;
  return total;
}

std::uint64_t Plan::byte_size() const noexcept {
  std::uint64_t total = 0;
  for (const Output& output : outputs) total += output.byte_size();
  return total;
}

void check_outputs(const Plan& plan) {
  std::map<FileId, const Input*> inputs;
  for (const Input& input : plan.inputs) inputs.emplace(id_of(input.stamp), &input);

  std::set<fs::path> names;
  for (const Output& output : plan.outputs) {
    if (output.files.empty() || output.files[0].path.empty()) {
      throw Error(ErrorCode::kInvalidArgument, "the output has no name");
    }
    check_folder(folder_of(output.name));
    check_partial_folder(output.partial_folder(), inputs);
    const fs::path folder = fs::canonical(folder_of(output.name));
    for (const PlannedFile& file : output.files) {
      check_replaceable(file.path, output.replace, inputs);
      if (!names.insert(folder / file.path.filename()).second) {
        throw output_refusal(file.path, "two outputs have this name");
      }
    }
    if (output.replace == Replace::kAllButFloatModel &&
        std::ranges::any_of(output.tensors, is_quantized, &PlannedTensor::type) &&
        holds_float_model(output)) {
      throw output_refusal(output.files[0].path,
                           "a quantized model would replace this float model; are the arguments "
                           "swapped? `force` replaces it");
    }
  }
}

std::optional<std::string> lack_of_space(const Plan& plan) {
  std::map<std::uint64_t, std::uint64_t> needed_by_device;
  for (const Output& output : plan.outputs) {
    const fs::path folder = folder_of(output.name);
    std::error_code error;
    const fs::space_info space = fs::space(folder, error);
    const auto stamp = FileStamp::of(folder);
    if (error || !stamp || space.capacity == 0) continue;  // The file system does not say.

    std::uint64_t& needed = needed_by_device[stamp->device];
    std::uint64_t claimed = 0;
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(output.partial_folder(), absent)) {
      claimed += allocated_bytes(entry);
    }
    needed += output.byte_size() - std::min(output.byte_size(), claimed);
    if (needed > space.available) {
      return fmt::format("{}: too little disk space: {} are needed and {} are free",
                         folder.string(), format_size(needed), format_size(space.available));
    }
  }
  return std::nullopt;
}

}  // namespace quantmill
