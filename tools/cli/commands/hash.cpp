// quantmill hash
#include <array>

#include "commands/commands.h"
#include "commands/inspected.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/manifest.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

/// In the order of the output.
constexpr std::array kHashKinds{HashKind::kXxh64, HashKind::kSha1, HashKind::kSha256,
                                HashKind::kUuid};

struct HashArguments {
  std::string file;
  std::optional<std::string> manifest;
  std::array<bool, kHashKinds.size()> chosen{};
  bool all = false;
  bool whole_only = false;
  bool json = false;

  std::vector<HashKind> kinds() const {
    std::vector<HashKind> result;
    for (std::size_t i = 0; i < kHashKinds.size(); ++i) {
      if (chosen[i] || (all && kHashKinds[i] != HashKind::kUuid)) result.push_back(kHashKinds[i]);
    }
    return result;
  }
};

Json hash_json(const TensorHash& hash) {
  return {{"algorithm", hash_name(hash.kind)},
          {"tensor", hash.tensor ? Json(*hash.tensor) : Json()},
          {"hash", hash.hex}};
}

int print_hashes(const Model& model, const HashArguments& arguments) {
  std::vector<HashKind> kinds = arguments.kinds();
  if (kinds.empty()) kinds = {HashKind::kXxh64};
  Json list = Json::array();
  for (const TensorHash& hash : hash_tensors(model, kinds, !arguments.whole_only)) {
    if (arguments.json) {
      list.push_back(hash_json(hash));
    } else {
      fmt::print("{}\n", hash.line(arguments.file));
    }
  }
  if (arguments.json) print_json({{"file", arguments.file}, {"hashes", list}});
  return 0;
}

ManifestCheck check_against(const std::string& path, const OpenedModel& opened,
                            const HashArguments& arguments) {
  const Bytes text = map_file(path);
  try {
    const std::vector lines = parse_manifest(as_text(text.span()));
    return check_manifest(opened, lines, arguments.kinds(), !arguments.whole_only);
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

int check_hashes(const Invocation& invocation, const OpenedModel& opened,
                 const std::string& manifest, const HashArguments& arguments) {
  const ManifestCheck check = check_against(manifest, opened, arguments);
  Json list = Json::array();
  for (const auto& [hash, verdict] : check.hashes) {
    if (arguments.json) {
      list.push_back(hash_json(hash));
      list.back()["verdict"] = verdict_name(verdict);
    } else {
      fmt::print("{}  -  {}\n", hash.line(arguments.file), verdict_name(verdict));
    }
  }
  if (arguments.json) {
    print_json({{"file", arguments.file},
                {"ok", check.passed()},
                {"missing", check.missing},
                {"uncovered", check.uncovered},
                {"hashes", list}});
  }
  if (!check.passed()) {
    throw Error(ErrorCode::kMalformed, why_check_failed(check)).within(arguments.file);
  }
  if (check.uncovered > 0) {
    invocation.warn(fmt::format("the manifest does not cover {} of the {} tensors", check.uncovered,
                                opened.model.tensors().size()));
  }
  return 0;
}

Action define_hash(CLI::App& app) {
  const auto arguments = std::make_shared<HashArguments>();
  app.add_option("FILE", arguments->file, kInspectedHelp)->required();
  constexpr std::array kHelp{"Use xxh64 (the default)", "Use SHA-1", "Use SHA-256",
                             "Give the whole model's UUID"};
  for (std::size_t i = 0; i < kHashKinds.size(); ++i) {
    app.add_flag(fmt::format("--{}", hash_name(kHashKinds[i])), arguments->chosen[i], kHelp[i]);
  }
  app.add_flag("--all", arguments->all, "Use xxh64, SHA-1 and SHA-256");
  app.add_flag("--no-layer", arguments->whole_only, "Leave out the line for each tensor");
  app.add_option("-c,--check", arguments->manifest, "Compare with saved lines")
      ->type_name("MANIFEST");
  app.add_flag("--json", arguments->json, "Print one JSON object");
  return [arguments](const Invocation& invocation) {
    const OpenedModel opened = open_and_warn(invocation, arguments->file);
    const std::optional<std::string>& manifest = arguments->manifest;
    return manifest ? check_hashes(invocation, opened, *manifest, *arguments)
                    : print_hashes(opened.model, *arguments);
  };
}

}  // namespace

Command hash_command() {
  return {"hash", "Hash a model's tensors, or check them against a manifest.",
          "  quantmill hash --sha256 model.gguf > model.manifest\n"
          "  quantmill hash --check model.manifest model.gguf",
          define_hash};
}

}  // namespace quantmill::cli
