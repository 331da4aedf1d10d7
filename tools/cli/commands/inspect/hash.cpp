// quantmill hash
#include <array>

#include "commands/commands.h"
#include "commands/inspect/hash_files.h"
#include "commands/inspect/inspected.h"
#include "console/console.h"
#include "flags.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/manifest.h"
#include "view/inspect/hash_json.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

/// In the order of the output.
constexpr std::array kHashKinds{HashKind::kXxh64, HashKind::kSha1, HashKind::kSha256,
                                HashKind::kUuid};

struct HashArguments {
  FileWords files;
  std::optional<std::string> manifest;
  std::array<bool, kHashKinds.size()> chosen{};
  bool all = false;
  bool whole_only = false;
  bool of_files = false;
  int threads = 0;

  std::vector<HashKind> kinds() const {
    std::vector<HashKind> result;
    for (std::size_t i = 0; i < kHashKinds.size(); ++i) {
      if (chosen[i] || (all && kHashKinds[i] != HashKind::kUuid)) result.push_back(kHashKinds[i]);
    }
    return result;
  }
};

void print_hashes(const Inspected& model, const HashArguments& arguments, Json& json) {
  std::vector<HashKind> kinds = arguments.kinds();
  if (kinds.empty()) kinds = {HashKind::kXxh64};
  const std::vector<TensorHash> hashes = with_bar("hash", [&](const ReadProgress& progress) {
    return hash_tensors(model.opened.model, kinds, !arguments.whole_only, arguments.threads,
                        progress);
  });
  if (console_mode().json) {
    json["hashes"] = hashes_json(hashes);
  } else {
    for (const TensorHash& hash : hashes) fmt::print("{}\n", hash.line(model.file));
  }
}

std::vector<ManifestLine> read_manifest(const std::string& path) {
  const Bytes text = map_file(path);
  try {
    return parse_manifest(as_text(text.span()));
  } catch (const Error& error) {
    throw error.within(path);
  }
}

std::string why_check_failed(const ManifestCheck& check) {
  if (const std::size_t count = check.count(HashVerdict::kMismatch); count > 0) {
    return fmt::format("mismatch with the manifest in {} of {} hashes", count, check.hashes.size());
  }
  if (check.missing.empty()) return "the manifest has none of the hashes that were asked for";
  return fmt::format("the model lacks {} of the manifest's tensors, the first being \"{}\"",
                     check.missing.size(), check.missing.front());
}

void check_hashes(const Invocation& invocation, const Inspected& model,
                  std::span<const ManifestLine> manifest, const HashArguments& arguments,
                  Json& json) {
  const ManifestCheck check = with_bar("hash", [&](const ReadProgress& progress) {
    try {
      return check_manifest(model.opened, manifest, arguments.kinds(), !arguments.whole_only,
                            arguments.threads, progress);
    } catch (const Error& error) {
      throw error.within(arguments.manifest.value_or(""));
    }
  });
  if (console_mode().json) {
    move_members(json, manifest_check_json(check));
  } else {
    for (const auto& [hash, verdict] : check.hashes) {
      if (!console_mode().quiet || verdict == HashVerdict::kMismatch)
        fmt::print("{}  -  {}\n", hash.line(model.file), verdict_name(verdict));
    }
  }
  if (!check.passed())
    throw Error(ErrorCode::kMalformed, why_check_failed(check)).within(model.file);
  if (check.uncovered > 0) {
    invocation.warn(fmt::format("{}the manifest does not cover {} of the {} tensors", model.place,
                                check.uncovered, model.opened.model.tensors().size()));
  }
}

void hash_whole_files(const Invocation& invocation, const std::vector<std::string>& paths,
                      const HashArguments& arguments) {
  const std::vector<HashKind> kinds = arguments.kinds();
  if (kinds.size() > 1 || (kinds.size() == 1 && kinds[0] == HashKind::kUuid))
    throw Error(ErrorCode::kInvalidArgument, "--files takes one of --sha256, --sha1 and --xxh64");
  const auto kind = kinds.empty() ? std::nullopt : std::optional(kinds[0]);
  if (arguments.manifest)
    return check_file_sums(invocation, *arguments.manifest, paths, kind, arguments.threads);
  print_file_sums(invocation, paths, kind.value_or(HashKind::kSha256), arguments.threads);
}

void run_hash(const Invocation& invocation, const HashArguments& arguments) {
  const std::vector<std::string> paths = arguments.files.paths(invocation);
  if (paths.empty() && !arguments.manifest)
    throw Error(ErrorCode::kInvalidArgument, "FILE is required; see --help");
  if (arguments.of_files || paths.empty()) return hash_whole_files(invocation, paths, arguments);
  std::vector<ManifestLine> manifest;
  if (arguments.manifest) manifest = read_manifest(*arguments.manifest);
  const auto inspect = [&](const Inspected& model, Json& json) {
    warn_of_faults(invocation, model.opened);
    arguments.manifest ? check_hashes(invocation, model, manifest, arguments, json)
                       : print_hashes(model, arguments, json);
  };
  inspect_models(invocation, paths, {inspect});
}

Action define_hash(CLI::App& app) {
  const auto arguments = std::make_shared<HashArguments>();
  arguments->files.add_to(app);
  app.add_flag("--files", arguments->of_files, "Hash whole files of any kind, as sha256sum does");
  constexpr std::array kHelp{"Use xxh64 (the default)", "Use SHA-1",
                             "Use SHA-256 (the default of --files)", "Give the whole model's UUID"};
  for (std::size_t i = 0; i < kHashKinds.size(); ++i) {
    app.add_flag(fmt::format("--{}", hash_name(kHashKinds[i])), arguments->chosen[i], kHelp[i]);
  }
  app.add_flag("--all", arguments->all, "Use xxh64, SHA-1 and SHA-256");
  app.add_flag("--no-layer", arguments->whole_only, "Leave out the line for each tensor");
  app.add_option("-c,--check", arguments->manifest,
                 "Compare with saved lines. Without FILE, check the files that they name")
      ->type_name("MANIFEST");
  add_threads_flag(app, arguments->threads);
  return [arguments](const Invocation& invocation) {
    run_hash(invocation, *arguments);
    return 0;
  };
}

}  // namespace

Command hash_command() {
  return {"hash", "Hash models' tensors or whole files, or check them against saved lines.",
          "  quantmill hash --sha256 model.gguf > model.manifest\n"
          "  quantmill hash --check model.manifest model.gguf\n"
          "  quantmill hash --files *.gguf > SHA256SUMS\n"
          "  quantmill hash --files --check SHA256SUMS",
          define_hash};
}

}  // namespace quantmill::cli
