// The checks of a plan's outputs: their folders, their names, and what has those names now.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "plan/outputs/earlier_model.h"
#include "plan/outputs/partial_folder.h"
#include "plan/outputs/same_bytes.h"
#include "quantmill/os/file.h"
#include "quantmill/tools/plan.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

using FileId = std::pair<std::uint64_t, std::uint64_t>;

FileId id_of(const FileStamp& stamp) { return {stamp.device, stamp.inode}; }

Error output_refusal(const fs::path& path, std::string_view cause) {
  return {ErrorCode::kRefused, fmt::format("{}: {}", path.string(), cause)};
}

void check_folder(const fs::path& folder) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) {
    throw Error(ErrorCode::kIo, fmt::format("{}: there is no such folder", folder.string()));
  }
  check_writable_folder(folder);
}

/// What `force` does not lift.
void check_output_name(const fs::path& path, Replace replace,
                       const std::map<FileId, const Input*>& inputs) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (status.type() == fs::file_type::not_found) return;
  if (error) throw io_error(path, "use this name", error.value());
  const bool takes_input = replace == Replace::kOwnInput || replace == Replace::kAnyFileOrInput;
  if (takes_input && fs::is_regular_file(path)) return;
  const auto stamp = FileStamp::of(path);
  if (const auto input = stamp ? inputs.find(id_of(*stamp)) : inputs.end(); input != inputs.end()) {
    throw output_refusal(
        path, "the output is the same file as the input " + input->second->path.string());
  }
  if (fs::is_directory(status)) throw output_refusal(path, "this is a folder, not a regular file");
  if (is_link(path)) {
    throw output_refusal(path, "this is a link, not a regular file; remove it or name its target");
  }
  if (!fs::is_regular_file(status)) throw output_refusal(path, "this is not a regular file");
}

std::optional<ReplacementObjection> objection_to_replacing(const Output& output,
                                                           std::span<const std::size_t> files) {
  if (files.empty()) return std::nullopt;
  if (output.replace == Replace::kNothing)
    return {{output.files[files[0]].path, "the file exists"}};
  if (output.replace == Replace::kSameKind) return other_kind_among(output, files);
  if (output.replace == Replace::kModel) return model_to_keep_among(output, files);
  return std::nullopt;
}

/// What `force` lifts.
void check_nothing_is_lost(const Output& output, bool is_written) {
  if (output.replace == Replace::kAnyFile || output.replace == Replace::kAnyFileOrInput) return;
  // A publication that was cut short has left a mix. The run undoes it, and then checks again.
  if (!is_written && FileStamp::of(publishing_file(output))) return;
  const auto refusal = [](const fs::path& path, std::string_view cause) {
    return output_refusal(
        path, fmt::format("{}{} `force` replaces it", cause, cause.ends_with('?') ? "" : ";"));
  };
  std::vector<std::size_t> taken;
  for (std::size_t i = 0; i < output.files.size(); ++i) {
    const fs::path& path = output.files[i].path;
    const auto stamp = FileStamp::of(path);
    if (!stamp || is_link(path)) continue;  // Only the link would go.
    if (is_read_only(path)) throw refusal(path, "the file is read-only");
    if (stamp->size > 0) taken.push_back(i);
  }
  const auto objection = objection_to_replacing(output, taken);
  if (objection && !(is_written ? equal_partial_files : seem_as_planned)(output, taken)) {
    throw refusal(objection->path, objection->cause);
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

void check_all_outputs(const Plan& plan, bool is_written) {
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
      check_output_name(file.path, output.replace, inputs);
      if (!names.insert(folder / file.path.filename()).second) {
        throw output_refusal(file.path, "two outputs have this name");
      }
    }
  }
  for (const Output& output : plan.outputs) check_nothing_is_lost(output, is_written);
}

}  // namespace

void check_outputs(const Plan& plan) { check_all_outputs(plan, false); }

void check_written_outputs(const Plan& plan) { check_all_outputs(plan, true); }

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
