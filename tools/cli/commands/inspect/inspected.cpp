#include "commands/inspect/inspected.h"

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <set>

#include "commands/path_words.h"
#include "flags.h"
#include "quantmill/tools/summary.h"

namespace quantmill::cli {

CLI::Option* FileWords::add_to(CLI::App& app) {
  allow_further_words(app);
  return app.add_option_function<std::string>(
      "FILE", [this](const std::string& path) { first_ = {path}; },
      "One or more. GGUF or safetensors: a file, shard, index or folder");
}

std::vector<std::string> FileWords::paths(const Invocation& invocation) const {
  std::vector<std::string> all = first_;
  std::ranges::move(further_words(invocation.command), std::back_inserter(all));
  return all;
}

OpenedModel open_and_warn(const Invocation& invocation, const std::string& path) {
  OpenedModel opened = open_to_inspect(path);
  warn_of_faults(invocation, opened);
  return opened;
}

void warn_of_faults(const Invocation& invocation, const OpenedModel& opened) {
  for (const std::string& line : opened.faults) invocation.warn(line);
  for (const std::string& line : opened.warnings) invocation.warn(line);
}

void inspect_models(const Invocation& invocation, const std::vector<std::string>& paths,
                    const Inspection& inspection) {
  const bool several = paths.size() > 1;
  std::set<std::filesystem::path> seen;
  Json models = Json::array();
  for (const std::string& path : paths) {
    if (seen.contains(entry_of(path))) continue;
    Json& result = models.emplace_back(Json{{"file", path}});
    try {
      const Inspected model{open_to_inspect(path, inspection.shard_only), path,
                            several ? path + ": " : ""};
      for (const ModelFile& file : files_of(model.opened.model)) seen.insert(entry_of(file.name));
      inspection.inspect(model, result);
    } catch (const Error& error) {
      // In a list, every error must say whose it is.
      const bool is_placed = !several || std::string_view(error.what()).starts_with(path);
      invocation.fail(is_placed ? error : error.within(path));
      if (inspection.note_failure) inspection.note_failure(error, result);
      if (several)
        result["error"] = error_json({error.code(), invocation.with_flags(error.what())});
    }
  }
  print_json(several ? Json{{"models", std::move(models)}} : std::move(models[0]));
}

}  // namespace quantmill::cli
